package read

import (
	"bufio"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
)

// compile returns a .mo file.
func compile(order binary.AppendByteOrder, header string, messages ...catalogueMessage) string {
	messages = append([]catalogueMessage{{"", header}}, messages...)
	n := len(messages)
	words, texts := []int{moMagic, 0, n, 28, 28 + 8*n, 0, 0}, ""
	for side := range 2 {
		for _, m := range messages {
			text := [2]string{m.original, m.translation}[side]
			words, texts = append(words, len(text), 28+16*n+len(texts)), texts+text+"\x00"
		}
	}
	var file []byte
	for _, word := range words {
		file = order.AppendUint32(file, uint32(word))
	}
	return string(file) + texts
}

var chineseMessages = []catalogueMessage{
	{"menu\x04Open", "打开"},
	{"One file\x00%d files", "%d 个文件"},
	{"  -v    say\n   more\n", "  -v    详细\n"},
	{"UTF-8", "UTF-8"},
}

func TestCatalogues(t *testing.T) {
	const header = "Language: zh_CN\nContent-Type: text/plain; charset="
	want := []Pair{{Source: "打开", Target: "Open"}, {Source: "%d 个文件", Target: "%d files"}, {Source: "-v 详细", Target: "-v say more"}}
	inGBK := slices.Clone(chineseMessages)
	for i := range inGBK {
		inGBK[i].translation = encoded(simplifiedchinese.GBK, inGBK[i].translation)
	}
	for name, content := range map[string]string{
		"a.mo":    compile(binary.LittleEndian, header+"UTF-8\n", chineseMessages...),
		"a.MO.gz": gzipped(compile(binary.BigEndian, header+"CHARSET\n", chineseMessages...)),
		"a":       compile(binary.LittleEndian, header+"GB2312\n", inGBK...),
	} {
		if reports := (files{name: content}).want(t, "zh", "en", want); reports[0].Dropped[Untranslated] != 1 {
			t.Errorf("%s: got %v", name, reports)
		}
	}
	german := files{"a.mo": compile(binary.BigEndian, "Language: de\n", catalogueMessage{"a day\x00days", "ein Tag\x00Tage"})}
	german.want(t, "en", "de", []Pair{{Source: "a day", Target: "ein Tag"}, {Source: "days", Target: "Tage"}})
	files{"fr/a.mo": german["a.mo"]}.want(t, "fr", "en", []Pair{{Source: "ein Tag", Target: "a day"}, {Source: "Tage", Target: "days"}})
	_, _, err := german.read(t, "zh", "en")
	wantError(t, err, "language is de, not zh")
	_, _, err = german.read(t, "de", "fr")
	wantError(t, err, "must be en")
	_, _, err = files{"a.mo": compile(binary.LittleEndian, header+"runes\n")}.read(t, "zh", "en")
	wantError(t, err, `charset "runes"`)
	_, _, err = files{"a.mo": "一\tOne\n"}.read(t, "zh", "en")
	wantError(t, err, "a.mo: the gettext catalogue is damaged")
}

func TestEveryTruncatedCatalogueIsRefused(t *testing.T) {
	sound := compile(binary.LittleEndian, "", chineseMessages...)
	for size := range len(sound) {
		_, err := parseCatalogue(sound[:size])
		wantError(t, err, "damaged")
	}
}

func fileOf(content string) *file {
	return &file{Reader: bufio.NewReaderSize(strings.NewReader(content), headBytes)}
}

// fuzzReader checks that a reader gives only pairs that keep the promises of Pair.
func fuzzReader(f *testing.F, read func(Corpus, *file, *collector) error, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		out := &collector{visit: func(p Pair) error {
			for _, text := range []string{p.Source, p.Target} {
				if text == "" || text != trim(text) || !isText(text) || strings.Contains(text, "\n") {
					t.Errorf("got the pair %#v", p)
				}
			}
			return nil
		}}
		out.ctx, out.cancel = context.WithCancel(t.Context())
		defer out.cancel()
		_ = read(Corpus{from: "zh", to: "en"}, fileOf(content), out)
	})
}

func FuzzCatalogue(f *testing.F) {
	fuzzReader(f, Corpus.readCatalogue, compile(binary.LittleEndian, "Content-Type: charset=GBK", chineseMessages...),
		compile(binary.BigEndian, "Language: zh", chineseMessages...))
}

func FuzzTable(f *testing.F) {
	fuzzReader(f, Corpus.readTable, "sep=;\n一;One\n", "id,zh,en\n1, \"一\n,\",One\n", "zh\ten\n一\tOne\n", "1\t\"a\n\"\"b\"\t二\n")
}
