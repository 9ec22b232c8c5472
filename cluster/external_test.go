package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// selfSigned returns a server's TLS settings, and the files that a client needs for them.
func selfSigned(t *testing.T) (*tls.Config, ExternalNATS) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	encoded := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	certificate := writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded})))
	key := writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})))
	security := must(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: certificate, KeyFile: key, CaFile: certificate, Verify: true}))
	return security, ExternalNATS{CA: certificate, Cert: certificate, Key: key}
}

func startExternal(t *testing.T, options *server.Options) string {
	options.Host, options.Port, options.NoSigs, options.NoLog = "127.0.0.1", server.RANDOM_PORT, true, true
	e, err := startEmbedded(t.Context(), options, &logger{recent: map[string]time.Time{}})
	check(t, err)
	t.Cleanup(e.close)
	return e.server.Addr().String()
}

func TestAnExternalNATSCarriesEverythingAndKeepsClustersApart(t *testing.T) {
	t.Parallel()
	security, external := selfSigned(t)
	address := startExternal(t, &server.Options{TLSConfig: security, Username: "chorus", Password: "hunter2", MaxPayload: 100_001})
	c := config(newKeyFile(t))
	c.NATS = external
	c.NATS.URL = "tls://chorus:hunter2@" + address
	stranger := c
	stranger.Key = newKeyFile(t)

	a := start(t, c)
	c.Join = []string{a.Address()}
	b := start(t, c)
	awaitMesh(t, a, b)
	if a.embedded != nil {
		t.Error("the node has started a server of its own")
	}
	exchange(t, a, b, maxChunk)
	b.Share(readPattern)
	pullPattern(t, connect(t, c.File), b.ID(), 0, 1<<20)

	other := start(t, stranger)
	ours, theirs := listen(t, b, "news"), listen(t, other, "news")
	a.Send(scores("a.b", "all.news", 1, 1))
	a.Send(scores("a.b", other.ID()+".news", 2, 1))
	a.Send(scores("a.b", "all.news", 3, 1))
	receive(t, ours)
	receive(t, ours)
	other.Send(scores("a.b", "all.news", 4, 1))
	if got := receive(t, theirs).Call; got != 4 {
		t.Errorf("the other cluster heard message %d", got)
	}

	_, err := Start(t.Context(), config(c.Key, a.Address()))
	wantError(t, err, "only one of them uses an external NATS")

	for url, want := range map[string]string{
		"tls://chorus:hunter3@" + address:                              "Authorization",
		"tls://chorus:hunter%zz@" + address:                            "percent-encoded",
		"tls://hunter:12/hunter@" + address:                            "percent-encoded",
		"tls://chorus:12,hunter@" + address:                            "percent-encoded",
		"tls://chorus:hunter2@127.0.0.1:1":                             "127.0.0.1:1: connection refused",
		"nats://chorus:hunter2@" + startExternal(t, &server.Options{}): "secure connection not available",
	} {
		c.NATS.URL = url
		_, err := Start(t.Context(), c)
		if wantError(t, err, want); strings.Contains(err.Error(), "hunter") {
			t.Errorf("the password shows in: %v", err)
		}
	}
	stranger.NATS.CA = ""
	_, err = Connect(t.Context(), stranger.File)
	wantError(t, err, "unknown authority", "nats-ca")
}

func TestAnExternalNATSTakesACredentialsFile(t *testing.T) {
	t.Parallel()
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	accounts := &server.MemAccResolver{}
	check(t, accounts.Store(must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator))))
	credentials := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))

	security, external := selfSigned(t)
	c := config(newKeyFile(t))
	c.NATS = external
	c.NATS.URL = startExternal(t, &server.Options{TLSConfig: security, TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts})
	_, err := Start(t.Context(), c)
	wantError(t, err, "Authorization")
	c.NATS.Creds = writeFile(t, "user.creds", string(credentials))
	n := start(t, c)
	awaitEcho(t, connect(t, c.File), n.ID())
}
