package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"chorus/bench/harness"
	"chorus/internal/corpus/read"
)

const (
	// Fewer pairs from catalogues would teach too little.
	enoughPairs = 15000

	downloadTimeout = 2 * time.Minute
	maxDownload     = 64 << 20
	tatoebaFile     = "cmn.txt"
)

// findPairs takes the user's file, the system's message catalogues or Tatoeba.
func (d *demo) findPairs(ctx context.Context) ([]read.Pair, error) {
	if d.data != "" {
		return readPairs(ctx, d.data)
	}
	pairs, err := readPairs(ctx, d.catalogues)
	if len(pairs) >= enoughPairs {
		log.Printf("learning from %d messages of this system's programs, in %s", len(pairs), d.catalogues)
		return pairs, nil
	}
	if err == nil {
		err = fmt.Errorf("%s has only %d pairs", d.catalogues, len(pairs))
	}
	log.Printf("no catalogues to learn from (%v)", err)
	log.Printf("downloading %s: sentences by the contributors of tatoeba.org, CC BY 2.0 FR", d.url)
	if err := download(ctx, d.url, d.path(tatoebaFile)); err != nil {
		return nil, fmt.Errorf("%w\nFetch %s in a browser, unzip it, and run: make demo DATA=%s\n(any file of Chinese-English pairs with a tab between them will do)",
			err, d.url, tatoebaFile)
	}
	return readPairs(ctx, d.path(tatoebaFile))
}

func readPairs(ctx context.Context, path string) ([]read.Pair, error) {
	pairs, err := harness.ReadPairs(ctx, path)
	return usable(pairs), err
}

func download(ctx context.Context, url, path string) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header = http.Header{"User-Agent": {"chorus-demo"}, "Accept": {"*/*"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %d", response.StatusCode)
	}
	archive, err := readLimited(response.Body)
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	file, err := files.Open(tatoebaFile)
	if err != nil {
		return err
	}
	text, err := readLimited(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func readLimited(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxDownload+1))
	if len(content) > maxDownload {
		return nil, fmt.Errorf("the download is larger than %d MiB", maxDownload>>20)
	}
	return content, err
}
