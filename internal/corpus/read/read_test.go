package read

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

// Model-written sentences in Chinese, English and German.
var sentences = [][3]string{
	{"你好。", "Hello.", "Hallo."},
	{"“请坐，”她说。", `"Sit down," she said.`, "„Setz dich“, sagte sie."},
	{"河水从老磨坊旁边流过，一直流进大海。", "The river runs past the old mill, all the way to the sea.", "Der Fluss fließt an der alten Mühle vorbei, bis ins Meer."},
	{"门开着。", "The door is open.", "Die Tür ist offen."},
	{"“不。”", `"No."`, "„Nein.“"},
	{"我们明天早上坐第一班火车回家。", "We are taking the first train home tomorrow morning.", "Wir fahren morgen früh mit dem ersten Zug nach Hause."},
	{"谢谢！", "Thanks!", "Danke!"},
	{"这些苹果还没有熟。", "These apples are not ripe yet.", "Diese Äpfel sind noch nicht reif."},
	{"英语", "English", "Englisch"},
	{"她把钥匙忘在了办公室的桌子上。", "She left her keys on the desk in the office.", "Sie hat ihre Schlüssel im Büro auf dem Tisch vergessen."},
	{"下雨了。", "It is raining.", "Es regnet."},
	{"桥的那边有一家小书店。", "There is a small bookshop across the bridge.", "Hinter der Brücke ist ein kleiner Buchladen."},
}

const zh, en, de = 0, 1, 2

func pairsOf(source, target int) (pairs []Pair) {
	for _, s := range sentences {
		pairs = append(pairs, Pair{Source: s[source], Target: s[target]})
	}
	return pairs
}

// rowsOf fills in a row for each sentence: ZH, EN and DE are its texts, and # its number.
func rowsOf(row string) string { return rowsWith(row, func(text string) string { return text }) }

func rowsWith(row string, form func(string) string) string {
	var text strings.Builder
	for i, s := range sentences {
		text.WriteString(strings.NewReplacer("ZH", form(s[zh]), "EN", form(s[en]), "DE", form(s[de]), "#", fmt.Sprint(i)).Replace(row))
	}
	return text.String()
}

func quoteAll(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

func quoteIfNeeded(text string) string {
	if strings.ContainsAny(text, `",`) {
		return quoteAll(text)
	}
	return text
}

func encoded(e encoding.Encoding, text string) string {
	text, _ = encoding.ReplaceUnsupported(e.NewEncoder()).String(text)
	return text
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

type files map[string]string

// create writes the files into a new current folder, and returns their names in order.
func (f files) create(t *testing.T) []string {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range f {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return slices.Sorted(maps.Keys(f))
}

func (f files) read(t *testing.T, from, to string) ([]Pair, []Report, error) {
	t.Helper()
	return load(t, Input{Files: f.create(t), From: from, To: to})
}

// load is Pairs without the line numbers.
func load(t *testing.T, input Input) ([]Pair, []Report, error) {
	t.Helper()
	pairs, reports, err := Pairs(t.Context(), input)
	for i := range pairs {
		pairs[i].Line = 0
	}
	return pairs, reports, err
}

func (f files) want(t *testing.T, from, to string, want []Pair) []Report {
	t.Helper()
	got, reports, err := f.read(t, from, to)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %.200v, %v", got, err)
	}
	return reports
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for _, source := range []struct {
		tag, cell, name string
		column          int
	}{{"zh-CN", "ZH", "Chinese (Simplified)", zh}, {"de", "DE", "Deutsch", de}} {
		rows := func(row string) string { return rowsOf(strings.ReplaceAll(row, "XX", source.cell)) }
		clean := rows("XX\tEN\n")
		tables := map[string]string{
			"clean":               clean,
			"gzip":                gzipped(clean),
			"windows":             "\ufeff" + rows("XX\tEN\r\n"),
			"utf-16":              encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), rows("XX\tEN\r\n")),
			"empty rows":          strings.Repeat("\n", 2000) + rows(" XX \tEN\t\n\t\t\n \n"),
			"title":               "My corpus\t\n\nExported\t2024-05-01\n" + clean,
			"header":              "Corpus\nSource text\tTranslation\n" + clean,
			"named columns":       "en_text\tnote\t" + source.name + "\n" + rows("EN\tseen by #\tXX\n"),
			"old mac":             rows("XX\tEN\r"),
			"commas":              rowsWith(source.cell+",EN\r\n", quoteIfNeeded),
			"semicolons":          "Corpus, first part;\n;;\n" + rowsWith("#;"+source.cell+";EN;0,5\n", quoteIfNeeded),
			"title like a header": source.name + ", English\n" + rowsWith(source.cell+";EN\n", quoteAll),
			"bare semicolons":     source.name + ";en\n" + strings.ReplaceAll(rows("XX;EN\n"), `"No."`, `"""No."""`),
			"typed commas":        "Corpus\n\nEnglish, " + source.name + "\n" + rowsWith("EN, "+source.cell+" \n", quoteIfNeeded),
			"sep line":            "sep=|\n" + rowsWith(source.cell+"|EN\n", quoteAll),
			"broken cell":         strings.Replace(rowsWith(source.cell+",EN\n", quoteAll), "mill, all", "mill,\r\nall", 1),
			"language columns":    "src_lang,tgt_lang,src_text,tgt_text\n" + rowsWith("xx,en,"+source.cell+",EN\n", quoteIfNeeded),
			"id columns":          "en_id\ten\t" + source.tag + "\n" + rows("#\tEN\tXX\n"),
			"language and role":   "English\tTranslation\n" + rows("EN\tXX\n"),
			"two joined":          "src\ttgt\n" + strings.Replace(clean, "\n", "\nsrc\ttgt\n", 1),
			"ids":                 rows("#\ts-#\tXX\tEN\n"),
			"labels":              rows("daily life\tXX\tEN\tCC-BY 2.0, sentence #\n"),
			"all quoted":          rowsWith("#\t"+source.cell+"\tEN\n", quoteAll),
			"some quoted":         strings.Replace(rowsWith(source.cell+"\tEN\n", quoteIfNeeded), "mill, all", "mill,\nall", 1),
		}
		if source.column == zh {
			tables["as downloaded"] = rows("EN\tXX\tCC-BY 2.0, sentence #\n")
			tables["unknown header"] = "Left\tRight\n" + clean
			tables["chinese header"] = "英文句子\t中文句子\n" + rows("EN\tXX\n")
			tables["roles exchanged"] = "source\ttarget\n" + rows("EN\tXX\n")
			tables["three languages"] = "zh\tde\ten\n" + rows("XX\tDE\tEN\n")
		}
		for name, content := range tables {
			t.Run(source.cell+" "+name, func(t *testing.T) {
				files{"a.TSV": content}.want(t, source.tag, "en", pairsOf(source.column, en))
			})
		}
	}
	files{"a.tsv": rowsOf("ZH\tEN\n")}.want(t, "en", "zh", pairsOf(en, zh))
}

func TestQuotationMarksThatAreText(t *testing.T) {
	for _, pairs := range [][]Pair{
		{{Source: "一", Target: `"One`}, {Source: "二", Target: "Two"}, {Source: "三", Target: `Three"`}},
		{{Source: `"一`, Target: `One"`}, {Source: "二", Target: "Two"}},
		{{Source: "一", Target: `"One."`}, {Source: "二", Target: "Two"}},
		append(slices.Repeat([]Pair{{Source: "一", Target: "One"}}, 1500), Pair{Source: `"二"`, Target: `"Two"`}),
	} {
		var text strings.Builder
		for _, p := range pairs {
			text.WriteString(p.Source + "\t" + p.Target + "\n")
		}
		files{"a.tsv": text.String()}.want(t, "zh", "en", pairs)
	}
}

func TestQuotingThatFirstShowsLate(t *testing.T) {
	want := append(slices.Repeat([]Pair{{Source: "一", Target: "One"}}, 1500), Pair{Source: "二", Target: `Say "two"`})
	files{"a.tsv": strings.Repeat("一\tOne\n", 1500) + "二\t" + quoteAll(`Say "two"`)}.want(t, "zh", "en", want)
}

func TestBadRowsAreCounted(t *testing.T) {
	content := "zh\ten\n" + rowsOf("ZH\tEN\n") + "alone\n\n一\t\n\xff\tOne\n一\t二\tOne two\n"
	reports := files{"a.tsv": content}.want(t, "zh", "en", pairsOf(zh, en))
	want := map[string]int64{Heading: 1, NoTab: 1, EmptyRow: 1, EmptySide: 1, NotUTF8: 1, ExtraTab: 1}
	if !maps.Equal(reports[0].Dropped, want) || reports[0].Pairs != int64(len(sentences)) {
		t.Errorf("got %+v", reports[0])
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	clean, chinese, english := rowsOf("ZH\tEN\n"), rowsOf("ZH\n"), rowsOf("EN\n")
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	for _, c := range []struct {
		from, want string
		files
	}{
		{"zh", "a holds no sentence pairs", files{"a": "zh\ten\n"}},
		{"zh", `"a\x1b[2J" holds no`, files{"a\x1b[2J": ""}},
		{"de", "commas or by semicolons", files{"a": "ja,yes;doch\nnein,no;nie\n"}},
		{"zh", "differing numbers of columns", files{"a.csv": rowsOf("ZH,EN\nZH,Well, EN\nZH,So, EN\n")}},
		{"de", "one side of a corpus", files{"a": rowsOf("DE\n")}},
		{"de", "most lines have no tab, comma", files{"a.csv": rowsOf("DE\n")}},
		{"zh", "only column 2 holds text", files{"a.csv": "id,Chinese\n" + rowsOf("#,ZH\n")}},
		{"de", "all hold text", files{"a": rowsOf("DE\tEN\tEN\n")}},
		{"de", "header names en, fr", files{"a": "en\tfr\n" + rowsOf("EN\tDE\n")}},
		{"zh", "--encoding", files{"a.csv": encoded(simplifiedchinese.GBK, rowsOf("ZH;EN\n"))}},
		{"zh", "save a spreadsheet as .xlsx", files{"a.ods": zipped("content.xml", "<document/>")}},
		{"zh", "chorus align", files{"a": "%PDF-1.7"}},
		{"zh", "not UTF-8", files{"a": encoded(simplifiedchinese.GBK, clean)}},
		{"de", "not UTF-8", files{"a": encoded(charmap.Windows1252, rowsOf("DE\tEN\n")+strings.Repeat("ja\tyes\n", 20))}},
		{"de", "not UTF-8", files{"a": encoded(utf16, strings.Repeat("nein\tnever\n", 20))}},
		{"zh", "gzip file is damaged", files{"a.gz": gzipped(clean)[:200]}},
		{"zh", `"empty side"`, files{"a": clean + rowsOf("ZH\t\nZH\t\n")}},
		{"zh", "no text in the script of zh", files{"a": rowsOf("DE\tEN\n")}},
		{"zh", "add a header row", files{"a": rowsOf("ZH\tDE\tEN\n")}},
		{"zh", "line 13 is longer", files{"a": clean + strings.Repeat("x", MaxLineBytes+1)}},
		{"zh", "one side of a corpus", files{"a.zh": chinese}},
		{"zh", "a.zh has 2,400 lines but a.en has 12: the two", files{"a.zh": strings.Repeat(chinese, 200), "a.en": english}},
		{"zh", "a.zh has 12 lines but a.en has 13", files{"a.zh": chinese, "a.en": english + "More."}},
		{"zh", "exchange the files", files{"a.zh": english, "a.en": chinese}},
		{"zh", "each side must be one column", files{"a.zh.tsv": clean, "a.en.tsv": clean}},
		{"zh", "more than two files", files{"a.zh-CN": chinese, "a.zh-TW": chinese, "a.en": english}},
	} {
		_, _, err := c.read(t, c.from, "en")
		wantError(t, err, c.want)
	}
}

func TestTwoFilesThatDifferInATag(t *testing.T) {
	for _, names := range [][2]string{
		{"train.zh", "train.en.gz"}, {"a.zh-en.zh", "a.zh-en.en"}, {"a.ZH_cn.TXT", "a.eng.txt"}, {"zh/a.txt", "en/a.txt"}, {"a_zh-Hans", "a_en"},
	} {
		files{names[0]: rowsOf("ZH\r\n"), names[1]: gzipped(rowsOf("EN\n"))}.want(t, "zh", "en", pairsOf(zh, en))
	}
	files{"de-fr.tsv": "ja\toui\n", "fr-de.tsv": "nein\tnon\n"}.want(t, "de", "fr", []Pair{{Source: "ja", Target: "oui"}, {Source: "nein", Target: "non"}})
}

func TestStrayCharactersShiftNothing(t *testing.T) {
	files{"left": "一\r二\n\n三\x00\n四", "right": "one\u2028two\nlost\nthree\tthree\nfour\n"}.create(t)
	got, reports, err := load(t, Input{Source: "left", Target: "right", From: "zh", To: "en"})
	want := []Pair{{Source: "一\r二", Target: "one\u2028two"}, {Source: "三\x00", Target: "three\tthree"}, {Source: "四", Target: "four"}}
	if err != nil || !slices.Equal(got, want) || reports[0].Dropped[EmptySide] != 1 {
		t.Errorf("got %v, %v, %v", got, reports, err)
	}
}

func TestAFolderStandsForItsCorpora(t *testing.T) {
	files{
		"d/a.TSV.gz": gzipped("一\tOne\n"), "d/b.en": "Two\n", "d/b.zh": "二\n", "d/c.txt": "Three\t三\n", "d/empty.tsv": "",
		"d/README.txt": "About these files.\n", "d/.a.tsv": "\xff", "d/run.sh": "\texit\n", "d/inner/notes.md": "Notes\n",
	}.create(t)
	if err := os.Symlink("c.txt", "d/link.txt"); err != nil {
		t.Fatal(err)
	}
	got, _, err := load(t, Input{Files: []string{"d"}, From: "zh", To: "en"})
	if want := []Pair{{Source: "一", Target: "One"}, {Source: "二", Target: "Two"}, {Source: "三", Target: "Three"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = Find(Input{Files: []string{"d/inner"}, From: "zh", To: "en"})
	wantError(t, err, "has no .tsv, .csv")
	files{"d/empty.tsv": "", "d/void.csv": ""}.create(t)
	_, _, err = load(t, Input{Files: []string{"d"}, From: "zh", To: "en"})
	wantError(t, err, "d holds no sentence pairs")
}
