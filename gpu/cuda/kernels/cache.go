//go:build cuda

package kernels

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// Compiling takes seconds, so images are kept in the user's cache folder. A file holds a
// gob and its checksum. One that cannot be read or written only costs that time again.

// cacheFile is "" if the user has no cache folder.
func cacheFile(key string) string {
	folder, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(folder, "chorus", "kernels", fmt.Sprintf("%x", xxh3.HashString128(key).Bytes()))
}

func readCache(file string) (image Image, found bool) {
	data, err := os.ReadFile(file)
	end := len(data) - 8
	if err != nil || end < 0 || xxh3.Hash(data[:end]) != binary.LittleEndian.Uint64(data[end:]) {
		return Image{}, false
	}
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&image)
	return image, err == nil
}

func writeCache(file string, image Image) {
	var data bytes.Buffer
	isCubin := strings.HasPrefix(image.Code, elf.ELFMAG) // the stand-in's images are not
	if file != "" && isCubin && gob.NewEncoder(&data).Encode(image) == nil && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, binary.LittleEndian.AppendUint64(data.Bytes(), xxh3.Hash(data.Bytes())), 0o600)
	}
}
