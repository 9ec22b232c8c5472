package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"

	"chorus/internal/disk"
	"chorus/internal/private"
)

const privateKeyFile = "admin.key"

// PrivateFile is the cluster file that Invite writes in a folder.
func PrivateFile(dir string) string { return filepath.Join(dir, "admin.yaml") }

// startPrivate starts a cluster of one that lets clients in on loopback, with a key of
// its own. It has neither gossip nor routes, so no node can join it.
func (n *Node) startPrivate(ctx context.Context) error {
	secret := newSecret()
	key, err := newKey(secret)
	if err != nil {
		return err
	}
	options, loopback := aloneOptions(), netip.AddrFrom4([4]byte{127, 0, 0, 1})
	options.DontListen, options.Host, options.Port = false, loopback.String(), server.RANDOM_PORT
	if err := admitClients(options, key, loopback); err != nil {
		return err
	}
	if n.embedded, err = startEmbedded(ctx, options, n.log); err == nil {
		n.privateKey = keyText(secret)
	}
	return err
}

// Invite writes the key and the cluster file of a Private node into a folder, in place
// of any that are there. Only their owner can read them.
func (n *Node) Invite(dir string) (withdraw func(), _ error) {
	if n.privateKey == "" {
		return func() {}, errors.New("there is no port on loopback to listen on")
	}
	address := n.embedded.server.Addr().(*net.TCPAddr)
	file := fmt.Sprintf("key: %s\njoin: %s:%d\n", privateKeyFile, address.IP, address.Port-clientPortOffset)
	keyPath := filepath.Join(dir, privateKeyFile)
	withdraw = func() {
		if text, _ := os.ReadFile(keyPath); string(text) == n.privateKey { // otherwise a later process wrote them
			_ = errors.Join(os.Remove(PrivateFile(dir)), os.Remove(keyPath)) // a key that is left behind is useless
		}
	}
	if err := writeSecret(keyPath, []byte(n.privateKey)); err != nil {
		return withdraw, err
	}
	return withdraw, writeSecret(PrivateFile(dir), []byte(file))
}

// writeSecret replaces a file all at once by one of mode 0600.
func writeSecret(path string, text []byte) error {
	return disk.WriteFile(path, private.OwnerOnly, disk.Bytes(text))
}

// IsPrivateTo reports whether a file names nothing but a folder's own key and one
// node on loopback.
func (f File) IsPrivateTo(dir string) bool {
	key, keyErr := filepath.Abs(f.Key)
	own, ownErr := filepath.Abs(filepath.Join(dir, privateKeyFile))
	if keyErr != nil || ownErr != nil || key != own || len(f.Join) != 1 || f.NATS != (ExternalNATS{}) {
		return false
	}
	address, err := netip.ParseAddrPort(f.Join[0])
	return err == nil && address.Addr().IsLoopback()
}
