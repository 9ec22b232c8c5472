package read

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
)

// tarred takes names and contents in turn.
func tarred(entries ...string) string {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for entry := range slices.Chunk(entries, 2) {
		_ = archive.WriteHeader(&tar.Header{Name: entry[0], Size: int64(len(entry[1]))})
		_, _ = archive.Write([]byte(entry[1]))
	}
	_ = archive.Close()
	return out.String()
}

// workbookOf takes each sheet as rows with tabs.
func workbookOf(sheets ...string) string {
	book := excelize.NewFile()
	for i, text := range sheets {
		_, _ = book.NewSheet(fmt.Sprint("Part", i))
		for number, line := range strings.Split(text, "\n") {
			for column, text := range strings.Split(line, "\t") {
				if cell, _ := excelize.CoordinatesToCellName(column+1, number+1); text != "" {
					_ = book.SetCellStr(fmt.Sprint("Part", i), cell, strings.ReplaceAll(text, "¶", "\n"))
				}
			}
		}
	}
	out, _ := book.WriteToBuffer()
	return out.String()
}

func parquetOf[Row any](row func(s [3]string) Row) string {
	var rows []Row
	for _, s := range sentences {
		rows = append(rows, row(s))
	}
	var out bytes.Buffer
	_ = parquet.Write(&out, rows, parquet.MaxRowsPerRowGroup(5))
	return out.String()
}

func TestBinaryFormatsAndTarGiveTheSamePairs(t *testing.T) {
	type sides struct {
		EN string `parquet:"en,optional"`
		ZH string `parquet:"zh,optional,zstd"`
	}
	type nested struct {
		ID          int64 `parquet:"id"`
		Translation sides `parquet:"translation"`
	}
	type mapped struct {
		Translation map[string]string `parquet:"translation"`
	}
	type nullable struct {
		Translation map[string]*string `parquet:"translation,optional"`
	}
	huggingFace := parquetOf(func(s [3]string) nested { return nested{1, sides{s[en], s[zh]}} })
	workbook := workbookOf("\n\tExport\n\n\tNo\tEnglish\t中文\n" + strings.Replace(rowsOf("\t#\tEN\tZH\n"), "mill, all", "mill,¶all", 1))
	for name, content := range map[string]string{
		"a.parquet": huggingFace, "unnamed": huggingFace, "a.parquet.gz": gzipped(huggingFace),
		"flat.parquet":  parquetOf(func(s [3]string) sides { return sides{s[en], s[zh]} }),
		"map.parquet":   parquetOf(func(s [3]string) mapped { return mapped{map[string]string{"en": s[en], "zh": s[zh]}} }),
		"nulls.parquet": parquetOf(func(s [3]string) nullable { return nullable{map[string]*string{"de": nil, "en": &s[en], "zh": &s[zh]}} }),
		"a.XLSX":        workbook, "bare.xlsx": workbookOf(rowsOf("ZH\tEN\n")), "a.zip": zipped("a.xlsx", workbook),
		"a.tar": tarred("corpus", rowsOf("ZH\tEN\n")), "a.tar.xz": inXZ(tarred("README", "Hello", "x/a.parquet", huggingFace)),
		"a.tgz": gzipped(tarred("./zh/a.txt", rowsOf("ZH\n"), "./._a.tsv", "\x00", "./de/a.de", "Ja", "./en/a.txt.gz", gzipped(rowsOf("EN\n")))),
	} {
		t.Run(name, func(t *testing.T) {
			files{name: content}.want(t, "zh", "en", pairsOf(zh, en))
			_, _, err := files{name: content[:min(len(content)*2/3, 700)]}.read(t, "zh", "en")
			wantError(t, err, "damaged or cut short")
		})
	}
}

func TestLanguagesMayVaryByRecord(t *testing.T) {
	type lists struct {
		Language    []string `parquet:"language,list"`
		Translation []string `parquet:"translation,list"`
	}
	type row struct {
		Translation lists `parquet:"translation"`
	}
	var number int
	files{"a.parquet": parquetOf(func(s [3]string) row {
		if number++; number%4 == 0 {
			return row{lists{[]string{"de", "en", "zh"}, []string{"Ja", s[en], s[zh]}}}
		}
		return row{lists{[]string{"en", "zh"}, []string{s[en], s[zh]}}}
	})}.want(t, "zh", "en", pairsOf(zh, en))
	files{"a.jsonl": `{"language": ["de", "en", "en"], "translation": ["Ja", "Yes", "Yeah"]}`}.wantOutcomes(t, "de", "en", "Ja = Yes")
}

func TestSoundInParquetIsNotRead(t *testing.T) {
	type audio struct {
		Bytes []byte `parquet:"bytes"`
	}
	type row struct {
		ZH    string `parquet:"zh"`
		Audio audio  `parquet:"audio"`
		EN    string `parquet:"en,optional"`
	}
	sound := bytes.Repeat([]byte("RIFF"), 8<<10)
	content := parquetOf(func(s [3]string) row { return row{s[zh], audio{sound}, s[en]} })
	// Pages that were read would fail their checksums.
	files{"a.parquet": strings.ReplaceAll(content, string(sound), strings.ToLower(string(sound)))}.want(t, "zh", "en", pairsOf(zh, en))
}

func TestBzip2(t *testing.T) {
	packed, _ := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWcg+y4AAAAFHgAAwABAAICIACAAgACIYAhgHUnLhdyRThQkMg+y4AA==")
	files{"a.tsv.bz2": string(packed) + string(packed)}.wantOutcomes(t, "de", "en", "Ja = Yes", "Ja = Yes")
	_, _, err := files{"a.tsv.bz2": string(packed[:30])}.read(t, "de", "en")
	wantError(t, err, "bzip2 file is damaged")
}

func TestEachSheetIsATable(t *testing.T) {
	files{"a.xlsx": workbookOf("Author\tThe team", "de\ten\nJa\tYes\t\tchecked\nNein\t#N/A", "", "English\tGerman\nDoor\tTür", "en\tfr\nYes\tOui")}.
		wantOutcomes(t, "de", "en", OtherSheet, Heading, "Ja = Yes", EmptySide, Heading, "Tür = Door", OtherSheet, OtherSheet)
	for want, content := range map[string]string{"sheet Part0: it has one column": workbookOf("Ja\nNein"), "no Excel workbook": "Ja\tYes\n"} {
		_, _, err := files{"a.xlsx": content}.read(t, "de", "en")
		wantError(t, err, want)
	}
}

func TestADamagedWorkbookGivesAllItsPairsOrNone(t *testing.T) {
	sound, refused := workbookOf(rowsOf("ZH\tEN\n")), 0
	for at := 10; at < len(sound); at += 41 {
		got, _, err := files{"a.xlsx": sound[:at] + string([]byte{^sound[at]}) + sound[at+1:]}.read(t, "zh", "en")
		if refused += count(err != nil); err == nil && !slices.Equal(got, pairsOf(zh, en)) {
			t.Errorf("with byte %d damaged: got %v", at, got)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestFoldersAccountForEveryFile(t *testing.T) {
	row := func(text string) string { return "一\t" + text + "\n" }
	mo := func(text string) string { return "msgid \"" + text + "\"\nmsgstr \"一\"\n" }
	files{
		"d/a.tsv": row("top"), "d/x/y/b.tsv": row("inner"), "d/x/c.tgz": gzipped(tarred("c.tsv", row("packed"))), "d/test.dat": row("unknown"),
		"d/l/zh_CN/LC_MESSAGES/a.po": mo("locale"), "d/l/de/LC_MESSAGES/a.po": mo("German"), "d/README.md": "About\n", "d/.git/a.tsv": row("hidden"),
		"d/s.zh": "一\n", "d/s.en": "sides\n", "d/s.fr": "un\n", "d/s.ids": "a/1.xml\tb/1.xml\n",
		"d/run/terms/1": "", "d/run/metrics.jsonl": "{}\n{}\n", "far/a.tsv": row("linked"),
	}.create(t)
	for link, target := range map[string]string{"d/x/loop": "..", "d/z": "../far"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	var notices []string
	input := Input{Files: []string{"d"}, From: "zh", To: "en", Notice: func(text string) { notices = append(notices, text) }}
	for _, want := range []string{"top locale sides packed inner linked ", "top locale sides packed inner linked unknown "} {
		pairs, _, err := load(t, input)
		var got string
		for _, p := range pairs {
			got += p.Target + " "
		}
		if input.Whole = true; err != nil || got != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if want := "d: passed over README.md, l/de/LC_MESSAGES/a.po, s.fr, s.ids, test.dat"; len(notices) != 2 || notices[0] != want {
		t.Errorf("got %q", notices)
	}
	for name, content := range map[string]string{"test.src": "一\n二\n", "test.txt": "One\nTwo\n", "t-src.zh.sgm": "<srcset>", "test.json": `{"rows": []}`} {
		files{"d/a.tsv": row("top"), "d/x/" + name: content}.create(t)
		_, err := Find(input)
		wantError(t, err, "would not be kept out of training: x/"+name)
	}
}

func TestLinksInArchivesAreReadOrNamed(t *testing.T) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range [][2]string{{"a.en", "One\n"}, {"a.zh", "一\n"}, {"b.zh", "壹\n"}} {
		_ = archive.WriteHeader(&tar.Header{Name: entry[0], Size: 4})
		_, _ = archive.Write([]byte(entry[1]))
	}
	_ = archive.WriteHeader(&tar.Header{Name: "b.en", Typeflag: tar.TypeLink, Linkname: "./a.en"})
	_ = archive.WriteHeader(&tar.Header{Name: "c.tsv", Typeflag: tar.TypeSymlink, Linkname: "../c.tsv"})
	_ = archive.Close()
	var zipOut bytes.Buffer
	zipArchive, link := zip.NewWriter(&zipOut), &zip.FileHeader{Name: "c.tsv"}
	link.SetMode(os.ModeSymlink)
	_, _ = zipArchive.CreateHeader(link)
	table, _ := zipArchive.Create("a.tsv")
	_, _ = table.Write([]byte("一\tOne\n壹\tOne\n"))
	_ = zipArchive.Close()

	for name, content := range map[string]string{"a.tar": out.String(), "a.zip": zipOut.String()} {
		var notice string
		input := Input{Files: files{name: content}.create(t), From: "zh", To: "en", Notice: func(text string) { notice = text }}
		if pairs, _, err := load(t, input); err != nil || len(pairs) != 2 || pairs[1].Target != "One" || notice != name+": passed over c.tsv" {
			t.Errorf("got %v, %q, %v", pairs, notice, err)
		}
		input.Whole = true
		_, err := Find(input)
		wantError(t, err, "would not be kept out of training: c.tsv")
	}
}

func TestALoneFileIsNotTakenForAnotherLanguage(t *testing.T) {
	files{"d/a.tsv": "一\tOne\n", "d/b.id": "二\tTwo\n", "d/c.de": "Drei\n", "d/c.fr": "Trois\n"}.create(t)
	if pairs, _, err := load(t, Input{Files: []string{"d"}, From: "zh", To: "en", Whole: true}); err != nil || len(pairs) != 2 {
		t.Errorf("got %v, %v", pairs, err)
	}
}

func TestAFileThatChangesIsAnError(t *testing.T) {
	const copies = 3000 // more than is read ahead
	for name, f := range map[string]files{
		"table": {"a.tsv": strings.Repeat(rowsOf("ZH\tEN\n"), copies)}, "gzip": {"a.gz": strings.Repeat(gzipped(rowsOf("ZH\tEN\n")), copies)},
		"sides": {"a.zh": strings.Repeat(rowsOf("ZH\n"), copies), "a.en": strings.Repeat(rowsOf("EN\n"), copies)},
	} {
		for _, early := range []bool{true, false} {
			corpora, err := Find(Input{Files: f.create(t), From: "zh", To: "en"})
			if err != nil {
				t.Fatal(name, err)
			}
			left := slices.Collect(maps.Keys(f))
			shrink := func(Pair) (err error) {
				for ; len(left) > 0 && err == nil; left = left[1:] {
					err = os.Truncate(left[0], int64(len(f[left[0]])/3*2))
				}
				return err
			}
			if early {
				_ = shrink(Pair{})
			}
			_, err = corpora[0].Each(t.Context(), shrink, nil)
			wantError(t, err, "changed while it was read")
		}
	}
}

func TestCRLineEndsInEveryFormat(t *testing.T) {
	cr := strings.NewReplacer("\n", "\r").Replace
	for _, f := range []files{
		{"a": cr(samplePO)}, {"a": cr(sampleJSON)}, {"a": cr(sampleTMX)}, {"a.json": cr(strings.ReplaceAll(sampleJSON, "{", "{\n"))},
		{"a.zh": rowsOf("ZH\r"), "a.en": rowsOf("EN\r\n")}, {"a.zh": rowsOf("ZH\r\r\n"), "a.en": strings.Replace(rowsOf("EN\r"), "\r", "\r\n", 1)},
		{"a.csv": strings.ReplaceAll(rowsWith("ZH,EN\r", quoteAll), " the ", "\nthe ")},
	} {
		f.want(t, "zh", "en", pairsOf(zh, en))
	}
	files{"a.tsv": "Ja\tYes\rNein\tNo"}.wantOutcomes(t, "de", "en", "Ja = Yes", "Nein = No")
	files{"a.de.srt": cr(srtOf(at(1, 2, "Ja"))), "a.en.srt": srtOf(at(1, 2, "Yes"))}.wantOutcomes(t, "de", "en", "Ja = Yes")
	if got, err := Text("a", strings.NewReader("One\r\rTwo\r")); err != nil || !slices.Equal(got, []string{"One", "", "Two"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestATestSetInsideAFolderIsNotTrainedOn(t *testing.T) {
	const row = "一\tOne\n"
	find := func(paths ...string) []Corpus {
		corpora, err := Find(Input{Files: paths, From: "zh", To: "en"})
		if err != nil {
			t.Fatal(err)
		}
		return corpora
	}
	for name, part := range map[string]string{
		"d/test/a.tsv": "d/test", "d/x/Dev/test/a.tsv": "d/x/Dev", "d/valid.tsv": "d/valid.tsv", "d/test-00000-of-00001.tsv": "d/test-00000-of-00001.tsv",
	} {
		files{"d/train.tsv": row, name: row}.create(t)
		wantError(t, CheckHeldOut(find("d/"), nil), part+" is named like a test")
		if err := errors.Join(CheckHeldOut(find("d"), find("./"+part)), CheckHeldOut(find("d/train.tsv", name), nil)); err != nil {
			t.Error(err)
		}
	}
	files{"a.zip": zipped("train/a.tsv", row, "test/a.tsv", row)}.create(t)
	wantError(t, CheckHeldOut(find("./a.zip"), nil), "a.zip/test is named")
	files{"d/train.zip": zipped("a.tsv", row), "d/test/a.zip": zipped("a.tsv", row, "b.tsv", row), "d/dev/a.tar": tarred("a.tsv", row)}.create(t)
	wantError(t, CheckHeldOut(find("d"), find("d/train.zip", "d/test")), "d/dev is named")
	if err := CheckHeldOut(find("d"), find("./d/test", "d/dev/a.tar")); err != nil {
		t.Error(err)
	}
	files{"test/latest/a.tsv": row, "test/dev-guide.tsv": row, "test/test.po": "msgid \"One\"\nmsgstr \"一\"\n"}.create(t)
	if err := CheckHeldOut(find("test"), nil); err != nil {
		t.Error(err)
	}
}
