package read

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/simplifiedchinese"
)

// zipped takes names and contents in turn.
func zipped(entries ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for entry := range slices.Chunk(entries, 2) {
		w, _ := archive.Create(entry[0])
		_, _ = io.WriteString(w, entry[1])
	}
	_ = archive.Close()
	return out.String()
}

func inZstd(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(text), nil))
}

func inXZ(text string) string {
	var out bytes.Buffer
	w, _ := xz.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestCompressedFilesAreWholeOrRefused(t *testing.T) {
	clean := rowsOf("ZH\tEN\n")
	for name, content := range map[string]string{
		"a.tsv.gz": gzipped(clean[:50]) + gzipped(clean[50:]), "a.zst": inZstd(clean[:50]) + inZstd(clean[50:]), "a.jsonl.xz": inXZ(sampleJSON),
		"a.tmx.gz": gzipped(sampleTMX), "one.zip": zipped("corpus", clean),
		"sides.zip": zipped("README", "Hello", "x/a.en-zh.en", rowsOf("EN\n"), "x/a.en-zh.zh.gz", gzipped(rowsOf("ZH\n")),
			"__MACOSX/x/._a.en-zh.en", "\x00", "x/a.en-zh.xml", "<cesAlign/>", "info.json", `{"name": "a"}`),
	} {
		t.Run(name, func(t *testing.T) {
			files{name: content}.want(t, "zh", "en", pairsOf(zh, en))
			for _, size := range []int{9, len(content) / 2, len(content) - 1} {
				_, _, err := files{name: content[:size]}.read(t, "zh", "en")
				wantError(t, err, "file is damaged or cut short")
			}
		})
	}
}

func TestEntryNamesAreOnlyLabels(t *testing.T) {
	reports := files{"d/a.zip": zipped("../b\x1b.tsv", rowsOf("ZH\tEN\n"))}.want(t, "zh", "en", pairsOf(zh, en))
	here, _ := os.ReadDir(".")
	inside, _ := os.ReadDir("d")
	if len(here) != 1 || len(inside) != 1 || reports[0].Name != `"d/a.zip/../b\x1b.tsv"` {
		t.Errorf("got %v, %v and the name %s", here, inside, reports[0].Name)
	}
}

func TestExpansionIsLimited(t *testing.T) {
	text := strings.Repeat(strings.Repeat("a", 1<<16)+"\t一\n", 3*freeBytes>>16)
	packed := inZstd(text)
	for name, content := range map[string]string{"a.zst": packed, "a.zip": zipped("a.tsv", text), "b.zip": zipped("a.tsv.zst", packed)} {
		_, _, err := files{name: content}.read(t, "zh", "en")
		wantError(t, err, "expands past the limit")
	}
	_, _, err := files{"a.zst": "\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"}.read(t, "zh", "en") // a frame with a window of 1 GiB
	wantError(t, err, "window is larger than the limit")
}

func TestAGivenEncoding(t *testing.T) {
	for name, content := range map[string]string{
		"a.csv": encoded(simplifiedchinese.GB18030, rowsWith("ZH,EN\n", quoteAll)), "marked.tsv": "\ufeff" + rowsOf("ZH\tEN\n"),
		"utf8.tsv": rowsOf("ZH\tEN\n"), "utf8.tmx": sampleTMX,
		"a.tmx": encoded(simplifiedchinese.GB18030, sampleTMX), "a.po": encoded(simplifiedchinese.GB18030, samplePO),
	} {
		got, _, err := load(t, Input{Files: files{name: content}.create(t), From: "zh", To: "en", Encoding: "GB18030"})
		if err != nil || !slices.Equal(got, pairsOf(zh, en)) {
			t.Errorf("%s: got %.200v, %v", name, got, err)
		}
	}
	_, err := Find(Input{Encoding: "runes"})
	wantError(t, err, `--encoding is "runes"`)
}

func TestStdin(t *testing.T) {
	defer func(old *os.File) { os.Stdin = old }(os.Stdin)
	pipe := func() *os.File {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		os.Stdin = r
		t.Cleanup(func() { _, _ = w.Close(), r.Close() })
		return w
	}
	input, w := Input{Files: []string{"-"}, From: "zh", To: "en"}, pipe()
	_, _ = w.WriteString(gzipped(sampleTMX))
	_ = w.Close()
	if got, reports, err := load(t, input); err != nil || !slices.Equal(got, pairsOf(zh, en)) || reports[0].Name != "stdin" {
		t.Errorf("got %.200v, %v", got, err)
	}

	w = pipe()
	ctx, cancel := context.WithCancel(t.Context())
	go func() { // more than a pipe holds, so the reader has begun, and then waits
		_, _ = w.WriteString(strings.Repeat("一\tOne\n", 1<<15))
		cancel()
	}()
	if _, _, err := Pairs(ctx, input); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
	_, err := Find(Input{Files: []string{"-", "-"}})
	wantError(t, err, "only once")
}

func TestStampFollowsTheFiles(t *testing.T) {
	stamp := func(path string) (string, bool) {
		corpora, err := Find(Input{Files: []string{path}, From: "zh", To: "en"})
		if err != nil {
			t.Fatal(err)
		}
		return corpora[0].Stamp()
	}
	files{"a.zip": zipped("a.tsv", "一\tOne\n")}.create(t)
	first, ok := stamp("a.zip")
	again, _ := stamp("a.zip")
	files{"a.zip": zipped("a.tsv", "一\tOne\n二\tTwo\n")}.create(t)
	changed, _ := stamp("a.zip")
	if _, piped := stamp("-"); !ok || piped || first != again || first == changed {
		t.Errorf("got %q, %q, %q, %v, %v", first, again, changed, ok, piped)
	}
}

func TestCheckCountsOnlyLosses(t *testing.T) {
	report := Report{Name: "a", Pairs: 10, Dropped: map[string]int64{EmptyRow: 100, EmptySide: 2}}
	report.RejectN("duplicate", 3)
	report.RejectN("odd", 5)
	more := map[string]string{"odd": "make it even"}
	wantError(t, report.Check(0.5, more), `a loses 7 of its 12 rows, mainly for the reason "odd": make it even`)
	if err := errors.Join(report.Check(0.6, more), report.Check(0.5, nil)); err != nil {
		t.Error(err)
	}
}

func BenchmarkEach(b *testing.B) {
	const copies = 10_000
	for name, content := range map[string]string{
		"tsv": strings.Repeat(rowsOf("ZH\tEN\n"), copies), "csv": strings.Repeat(rowsWith("ZH,EN\n", quoteIfNeeded), copies),
		"jsonl": strings.Repeat(rowsWith(`{"translation": {"en": EN, "zh": ZH}}`+"\n", jsonText), copies),
		"tmx":   tmxOf(strings.Repeat(rowsOf(tu("en", "EN", "zh", "ZH")), copies)),
	} {
		b.Run(name, func(b *testing.B) {
			corpus := Corpus{source: location{path: b.TempDir() + "/a." + name}, from: "zh", to: "en"}
			if err := os.WriteFile(corpus.source.path, []byte(content), 0o666); err != nil {
				b.Fatal(err)
			}
			var pairs int64
			for b.Loop() {
				report, err := corpus.Each(b.Context(), func(Pair) error { return nil }, nil)
				if err != nil {
					b.Fatal(err)
				}
				pairs += report.Pairs
			}
			b.ReportMetric(float64(pairs)/b.Elapsed().Seconds(), "pairs/s")
		})
	}
}

func TestAVisitorsErrorStopsEveryFormat(t *testing.T) {
	full := errors.New("full")
	for _, f := range []files{
		{"a.tsv": rowsOf("ZH\tEN\n")}, {"a.jsonl": sampleJSON}, {"a.tmx": sampleTMX}, {"a.xlf": sampleXLIFF}, {"a.po": samplePO},
		{"a.xlsx": workbookOf(rowsOf("ZH\tEN\n"))}, {"a.zh": rowsOf("ZH\n"), "a.en": rowsOf("EN\n")},
	} {
		corpora, err := Find(Input{Files: f.create(t), From: "zh", To: "en"})
		if err != nil {
			t.Fatal(err)
		}
		visits := 0
		if _, err = corpora[0].Each(t.Context(), func(Pair) error { visits++; return full }, nil); !errors.Is(err, full) || visits != 1 {
			t.Errorf("%s: got %v after %d visits", corpora[0].Name(), err, visits)
		}
	}
}
