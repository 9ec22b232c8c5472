// Package disktest has a disk that tests can fail at any call.
package disktest

import (
	"errors"

	"chorus/internal/disk"
	"chorus/internal/private"
)

// An FS asks before each call whether to fail it. It only pretends to sync.
type FS struct {
	NoExchange bool
	Before     func(call, path string) error
}

func (d *FS) do(call, path string, act func() error) error {
	if d.Before != nil {
		if err := d.Before(call, path); err != nil {
			return err
		}
	}
	return act()
}

func nothing() error { return nil }

// Open is the call "open".
func (d *FS) Open(path string, flags int, denied private.Denied) (disk.File, error) {
	var file disk.File
	err := d.do("open", path, func() (err error) { file, err = disk.System.Open(path, flags, denied); return err })
	return testFile{file, d, path}, err
}

// Mkdir is the call "mkdir".
func (d *FS) Mkdir(path string) error {
	return d.do("mkdir", path, func() error { return disk.System.Mkdir(path) })
}

// Rename is the call "rename".
func (d *FS) Rename(from, to string) error {
	return d.do("rename", from, func() error { return disk.System.Rename(from, to) })
}

// Exchange is the call "exchange".
func (d *FS) Exchange(a, b string) error {
	if d.NoExchange {
		return errors.ErrUnsupported
	}
	return d.do("exchange", a, func() error { return disk.System.Exchange(a, b) })
}

// RemoveAll is the call "remove".
func (d *FS) RemoveAll(path string) error {
	return d.do("remove", path, func() error { return disk.System.RemoveAll(path) })
}

// SyncDir is the call "sync".
func (d *FS) SyncDir(path string) error { return d.do("sync", path, nothing) }

type testFile struct {
	disk.File
	disk *FS
	path string
}

func (f testFile) Sync() error { return f.disk.do("sync", f.path, nothing) }

// Write leaves half of the data behind when it fails.
func (f testFile) Write(data []byte) (int, error) {
	if err := f.disk.do("write", f.path, nothing); err != nil {
		n, _ := f.File.Write(data[:len(data)/2])
		return n, err
	}
	return f.File.Write(data)
}
