package cluster

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileSize = 1 << 20
	fileKeys    = "key, join, nats, nats-creds, nats-ca, nats-cert and nats-key"
)

// A File says how to reach a cluster.
type File struct {
	// Key is the path of the key file.
	Key string
	// Join holds the gossip addresses of some nodes, as HOST or HOST:PORT.
	Join []string
	NATS ExternalNATS
}

// ExternalNATS is a NATS cluster to use in place of the embedded servers.
type ExternalNATS struct {
	// URL may hold several, with commas between them, and credentials.
	URL string
	// These are paths: of a credentials file, the servers' authority, and a client
	// certificate with its key.
	Creds, CA, Cert, Key string
}

// ReadFile reads a cluster file. Paths in it are relative to the file.
func ReadFile(path string) (File, error) {
	text, err := readText(path, maxFileSize+1)
	if err != nil {
		return File{}, fmt.Errorf("cannot read the cluster file: %w", err)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return File{}, err
	}
	f, err := parseFile(text, folder)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// parseFile quotes no value in its errors, since one may be a password.
func parseFile(text, folder string) (File, error) {
	switch {
	case len(text) > maxFileSize:
		return File{}, errors.New("this is over 1 MiB, and so no cluster file")
	case strings.HasPrefix(text, keyPrefix):
		return File{}, errors.New("this is a key: give the cluster file, whose line \"key:\" names it")
	case strings.Contains(text, keyPrefix):
		return File{}, errKeyAsPath
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return File{}, fmt.Errorf("%w (an IPv6 address in brackets needs quotes)", err)
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return File{}, errors.New("a cluster file has lines like \"key: cluster.key\" and \"join: HOST:PORT\"")
	}

	var f File
	paths := map[string]*string{"key": &f.Key, "nats-creds": &f.NATS.Creds, "nats-ca": &f.NATS.CA, "nats-cert": &f.NATS.Cert, "nats-key": &f.NATS.Key}
	seen := map[string]bool{}
	for entries := document.Content[0].Content; len(entries) > 0; entries = entries[2:] {
		name, value, line := strings.ReplaceAll(strings.ToLower(entries[0].Value), "_", "-"), entries[1], entries[0].Line
		if seen[name] {
			return File{}, fmt.Errorf("line %d: %s is given twice: keep one", line, name)
		}
		seen[name] = true
		switch path := paths[name]; {
		case path != nil:
			if value.Decode(path) != nil {
				return File{}, fmt.Errorf("line %d: %s must be one path", line, name)
			}
			if *path != "" && !filepath.IsAbs(*path) {
				*path = filepath.Join(folder, *path)
			}
		case name == "join" || name == "nats":
			addresses, ok := decodeAddresses(value)
			if !ok {
				return File{}, fmt.Errorf("line %d: %s must be an address or a list of them (an IPv6 address in brackets needs quotes)", line, name)
			}
			if name == "join" {
				f.Join = addresses
			} else {
				f.NATS.URL = strings.Join(addresses, ",")
			}
		default:
			return File{}, fmt.Errorf("line %d: unknown key %q: the keys are %s", line, entries[0].Value, fileKeys)
		}
	}
	return f, nil
}

// decodeAddresses takes a list, or one line with commas or spaces between them.
func decodeAddresses(value *yaml.Node) (addresses []string, ok bool) {
	items := make([]string, 1)
	if value.Decode(&items[0]) != nil && value.Decode(&items) != nil {
		return nil, false
	}
	return append(addresses, splitList(strings.Join(items, ","))...), true
}

func splitList(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// readKey reads the key, once the rest is known to make sense.
func (f File) readKey() (*Key, error) {
	switch external := f.NATS; {
	case f.Key == "":
		return nil, errors.New("a cluster needs a key: name the key file that its nodes share")
	case external.URL == "" && external != ExternalNATS{}:
		return nil, errors.New("nats-creds, nats-ca, nats-cert and nats-key are for an external NATS: give its URL as nats, or leave them out")
	case (external.Cert == "") != (external.Key == ""):
		return nil, errors.New("nats-cert and nats-key go together: give both")
	}
	return ReadKey(f.Key)
}
