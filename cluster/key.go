package cluster

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"chorus/internal/disk"
)

// A key file is one line: keyPrefix, and the secret in hexadecimal.
const (
	keyPrefix  = "chorus-key-1:"
	secretSize = 32

	// certificateName is in every certificate. Holding the key is what proves a
	// peer, whatever its host is called.
	certificateName = "chorus"
	byteOrderMark   = "\uFEFF"
)

// ErrOpenKey marks a key file that others can read.
var ErrOpenKey = errors.New("open to other users")

var errKeyAsPath = errors.New("the key itself was given in place of a path: keep it in a file of mode 0600, and name that file")

// A Key lets its holder into a cluster. Its secrets are held in closures, where
// no formatting verb can reach them.
type Key struct {
	derive func(purpose string) []byte
	// ClientTLS lets any NATS client into a node with this key. The nodes use it too.
	ClientTLS func() *tls.Config
}

// CreateKey writes a new key that only its owner can read. If the file exists it
// is left alone, and the error is fs.ErrExist.
func CreateKey(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot create the key: %w", err)
	}
	_, err = file.WriteString(keyText(newSecret()))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("cannot write the key: %w", errors.Join(err, os.Remove(path)))
	}
	return nil
}

func newSecret() []byte {
	secret := make([]byte, secretSize)
	_, _ = rand.Read(secret) // never fails
	return secret
}

func keyText(secret []byte) string { return fmt.Sprintf("%s%x\n", keyPrefix, secret) }

// ReadKey reads a key that CreateKey wrote.
func ReadKey(path string) (*Key, error) {
	if strings.Contains(path, keyPrefix) {
		return nil, errKeyAsPath
	}
	const advice = "copy the key file from a node of the cluster, keeping its mode of 0600"
	text, err := readText(path, 1<<10)
	info, statErr := os.Stat(path)
	if err := cmp.Or(err, statErr); err != nil {
		return nil, fmt.Errorf("cannot read the key: %w: %s", err, advice)
	}
	digits, found := strings.CutPrefix(strings.TrimSpace(text), keyPrefix)
	secret, err := hex.DecodeString(digits)
	if !found || err != nil || len(secret) != secretSize {
		return nil, fmt.Errorf("%s is not a Chorus key: %s", path, advice)
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return nil, fmt.Errorf("the key %s is %w (mode %04o): run chmod 600 on it", path, ErrOpenKey, mode)
	}
	return newKey(secret)
}

func readText(path string, limit int64) (string, error) {
	data, err := disk.ReadStart(path, limit)
	return strings.TrimPrefix(string(data), byteOrderMark), err
}

func newKey(secret []byte) (*Key, error) {
	derive := func(purpose string) []byte {
		// HKDF fails only for lengths far beyond this one.
		derived, _ := hkdf.Key(sha256.New, secret, nil, "chorus "+purpose, secretSize)
		return derived
	}
	authority, certificate, err := issue((&Key{derive: derive}).signer())
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate from the key: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)
	return &Key{derive: derive, ClientTLS: func() *tls.Config {
		return &tls.Config{
			MinVersion:   tls.VersionTLS13,
			Certificates: []tls.Certificate{certificate},
			ServerName:   certificateName,
			RootCAs:      trusted,
			ClientCAs:    trusted,
			ClientAuth:   tls.RequireAndVerifyClientCert,
		}
	}}, nil
}

// issue makes the authority's certificate, and a fresh one that it has signed.
// They are always valid, so that a wrong clock locks nobody out.
func issue(signer ed25519.PrivateKey, addresses ...net.IP) (*x509.Certificate, tls.Certificate, error) {
	from, until := time.Unix(0, 0), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Chorus cluster"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	if err != nil {
		return nil, tls.Certificate{}, err
	}
	authority, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, tls.Certificate{}, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, tls.Certificate{}, err
	}
	encoded, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: certificateName}, DNSNames: []string{certificateName}, IPAddresses: addresses, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, public, signer)
	return authority, tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: private}, err
}

func (k *Key) signer() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k.derive("authority")) }

func (k *Key) gossipKey() []byte { return k.derive("gossip") }

// subjectPrefix keeps apart the clusters that share an external NATS.
func (k *Key) subjectPrefix() string { return hex.EncodeToString(k.derive("subjects")[:8]) + "." }

// The files that WriteCredentials makes.
const (
	AuthorityFile   = "ca.pem"
	CertificateFile = "cert.pem"
	PrivateKeyFile  = "key.pem"
)

// WriteCredentials writes what any NATS client needs to get into the nodes' own servers.
func (f File) WriteCredentials(dir string) error {
	key, err := f.readKey()
	if err != nil {
		return err
	}
	authority, certificate, err := issue(key.signer())
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	write := func(name, kind string, content []byte) error {
		return writeSecret(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
	}
	return errors.Join(
		write(AuthorityFile, "CERTIFICATE", authority.Raw),
		write(CertificateFile, "CERTIFICATE", certificate.Certificate[0]),
		write(PrivateKeyFile, "PRIVATE KEY", private))
}
