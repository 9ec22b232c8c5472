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
	"chorus/bench/must"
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
func (d *demo) findPairs() []read.Pair {
	if d.data != "" {
		return must.Get(readPairs(d.data))
	}
	pairs, err := readPairs(d.catalogues)
	if len(pairs) >= enoughPairs {
		log.Printf("learning from %d messages of this system's programs, in %s", len(pairs), d.catalogues)
		return pairs
	}
	if err == nil {
		err = fmt.Errorf("%s has only %d pairs", d.catalogues, len(pairs))
	}
	log.Printf("no catalogues to learn from (%v)", err)
	log.Printf("downloading %s: sentences by the contributors of tatoeba.org, CC BY 2.0 FR", d.url)
	if err := must.Catch(func() { download(d.url, d.path(tatoebaFile)) }); err != nil {
		must.Failf("%w\nFetch %s in a browser, unzip it, and run: make demo DATA=%s\n(any file of Chinese-English pairs with a tab between them will do)",
			err, d.url, tatoebaFile)
	}
	return must.Get(readPairs(d.path(tatoebaFile)))
}

func readPairs(path string) ([]read.Pair, error) {
	pairs, err := harness.ReadPairs(context.Background(), path)
	return usable(pairs), err
}

func download(url, path string) {
	request := must.Get(http.NewRequest(http.MethodGet, url, nil))
	request.Header = http.Header{"User-Agent": {"chorus-demo"}, "Accept": {"*/*"}}
	client := http.Client{Timeout: downloadTimeout}
	response := must.Get(client.Do(request))
	if response.StatusCode != http.StatusOK {
		must.Failf("the server answered %d", response.StatusCode)
	}
	archive := readLimited(response.Body)
	files := must.Get(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))
	must.Do(os.WriteFile(path, readLimited(must.Get(files.Open(tatoebaFile))), 0o600))
}

// readLimited reads to the end, and closes.
func readLimited(r io.ReadCloser) []byte {
	content, err := io.ReadAll(io.LimitReader(r, maxDownload+1))
	must.Do(errors.Join(err, r.Close()))
	if len(content) > maxDownload {
		must.Failf("the download is larger than %d MiB", maxDownload>>20)
	}
	return content
}
