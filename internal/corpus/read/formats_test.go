package read

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

func jsonText(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func tmxOf(units string) string {
	return `<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx version="1.4"><header/><body>` + "\n" + units + "</body></tmx>"
}

// tu takes tags and texts in turn.
func tu(parts ...string) string {
	unit := "<tu><note>A note</note>"
	for pair := range slices.Chunk(parts, 2) {
		unit += `<tuv xml:lang="` + pair[0] + `"><seg>` + pair[1] + "</seg></tuv>"
	}
	return unit + "</tu>\n"
}

func sgmOf(set, segments string) string {
	return "<" + set + ` setid="test">` + "\n" + `<doc sysid="ref" docid="news.1">` + "\n<p>\n" + segments + "</p>\n</doc>\n</" + set + ">\n"
}

var (
	sampleTMX   = tmxOf(rowsOf(tu("En-us", "EN", "de", "DE", "zh-Hans", "ZH")))
	sampleJSON  = rowsWith(`{"id": #, "translation": {"de": DE, "en": EN, "zh_CN": ZH}}`+"\n", jsonText)
	samplePO    = "# A title\n#, fuzzy\nmsgid \"\"\nmsgstr \"Language: zh_CN\\n\"\n\"Content-Type: text/plain; charset=UTF-8\\n\"\n\n" + rowsWith("msgid \"\"\nEN\nmsgstr ZH\n\n", jsonText)
	sampleXLIFF = `<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en" target-language="zh-CN"><body><group>` +
		rowsOf(`<trans-unit id="#"><source>EN</source><target><mrk mtype="seg">ZH</mrk></target><alt-trans><target>别的</target></alt-trans></trans-unit>`) +
		`<trans-unit><source>Later</source></trans-unit></group></body></file></xliff>`
	sampleXLIFF2 = `<xliff version="2.0" srcLang="zh" trgLang="en"><file><unit><mtc:matches><mtc:match><source>一</source><target>One</target></mtc:match></mtc:matches>` +
		rowsOf(`<segment><source>ZH</source><target><pc id="1">EN</pc><ph id="2"/></target></segment><ignorable><source> </source></ignorable>`) + `</unit></file></xliff>`
)

func TestEveryFormatGivesTheSamePairs(t *testing.T) {
	inGBK := func(text string) string {
		return encoded(simplifiedchinese.GB18030, strings.Replace(text, "UTF-8", "GB18030", 1))
	}
	for name, content := range map[string]string{
		"a.tmx": sampleTMX, "gbk.tmx": inGBK(sampleTMX), "old.tmx": strings.ReplaceAll(sampleTMX, "xml:lang", "lang"),
		"wide.tmx": encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.Replace(sampleTMX, "UTF-8", "UTF-16", 1)),
		"a.xlf":    sampleXLIFF, "b.xliff": sampleXLIFF2, "open.xlf": strings.Replace(sampleXLIFF, `target-language="zh-CN"`, "", 1),
		"a.po": samplePO, "gbk.po": inGBK(samplePO), "windows.po": "\ufeff" + strings.ReplaceAll(samplePO, "\n", "\r\n"),
		"a.jsonl":       "\ufeff\n" + sampleJSON,
		"array.json":    "[\n" + strings.ReplaceAll(strings.TrimSpace(sampleJSON), "\n", ",\n") + "]\n",
		"indented.json": strings.ReplaceAll(sampleJSON, "{", "{\n  "),
		"roles.jsonl":   rowsWith(`{"source": "web", "text": ZH, "translation": EN}`+"\n", jsonText),
		"nested.jsonl":  rowsWith(`{"source": {"text": ZH}, "target": {"text": EN}}`+"\n", jsonText),
		"scripts.jsonl": rowsWith(`{"a": EN, "b": ZH, "n": #}`+"\n", jsonText),
	} {
		t.Run(name, func(t *testing.T) {
			files{name: content}.want(t, "zh", "en", pairsOf(zh, en))
			files{"unnamed": content}.want(t, "en", "zh", pairsOf(en, zh))
		})
	}
	files{"unnamed": rowsWith("[DE, EN]\n", jsonText)}.want(t, "de", "en", pairsOf(de, en))
}

func TestCompetingVariantsAskForAChoice(t *testing.T) {
	for name, f := range map[string]files{
		"one unit":  {"a.tmx": tmxOf(tu("zh-TW", "門", "zh-CN", "门", "en", "Door"))},
		"two units": {"a.tmx": tmxOf(tu("zh-Hant", "門", "en", "Door") + tu("zh-Hans", "门", "en", "Door"))},
		"fields":    {"a.jsonl": `{"translation": {"en": "Door", "zh_TW": "門", "zh_CN": "门"}}`},
		"tags":      {"a.csv": "zh-TW,zh-CN,en\n門,门,Door\n"},
		"names":     {"a.tsv": "繁體中文\tChinese (Simplified)\tEnglish\n門\t门\tDoor\n"},
		"sides":     {"d/a.zh-TW": "門", "d/a.zh-CN": "门", "d/a.en": "Door"},
		"po folder": {"d/zh_TW.po": "msgid \"Door\"\nmsgstr \"門\"", "d/zh_CN.po": "msgid \"Door\"\nmsgstr \"门\"", "d/de.po": "msgid \"Door\"\nmsgstr \"Tür\""},
	} {
		t.Run(name, func(t *testing.T) {
			path, _, _ := strings.Cut(f.create(t)[0], "/")
			_, _, err := load(t, Input{Files: []string{path}, From: "zh", To: "en"})
			wantError(t, err, "with --from")
			for from, want := range map[string]string{"zh-CN": "门", "zh_Hans": "门", "zh-tw": "門", "zh-Hant": "門"} {
				got, _, err := load(t, Input{Files: []string{path}, From: from, To: "en"})
				if err != nil || !slices.Equal(got, []Pair{{Source: want, Target: "Door"}}) {
					t.Errorf("%s: got %v, %v", from, got, err)
				}
			}
		})
	}
	mixed := tmxOf(tu("zh-CN", "一", "en-GB", "One") + tu("zh-Hans", "二", "en-US", "Two"))
	files{"a.tmx": mixed}.want(t, "zh", "en", []Pair{{Source: "一", Target: "One"}, {Source: "二", Target: "Two"}})
}

func TestRowsAreAccountedForByLine(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		lines   map[int64]string // the reason, or the target of a pair
	}{
		"a.csv": {"\nzh,en\n一,\"One\nmore\"\n\n二\n三,Three,3\n四,\n五,Five\n",
			map[int64]string{2: Heading, 3: "One more", 6: NoSeparator, 7: ExtraSeparator, 8: EmptySide, 9: "Five"}},
		"a.jsonl": {"{\"zh\":\"一\",\"en\":\"One\\nmore\"},\n\n{\"zh\":\n{\"zh\":\"二\",\"en\":null}\n{\"zh\":\"\xff\"}\n{}\n{}{}",
			map[int64]string{1: "One more", 3: NotJSON, 4: EmptySide, 5: NotUTF8, 6: EmptySide, 7: NotJSON}},
		"a.tmx": {tmxOf(tu("zh", "一", "en", "One") + tu("de", "Eins", "en", "One") + tu("zh", "", "en", "Two")),
			map[int64]string{2: "One", 3: OtherLanguages, 4: EmptySide}},
		"a.po": {"#, c-format, fuzzy\nmsgid \"a\"\nmsgstr \"一\"\nmsgctxt \"x\"\nmsgid \"day\"\nmsgid_plural \"\\\"days\\\"\\t\\101\"\nmsgstr[0] \"天\"\n" +
			"#, fuzzy\n#~ msgid \"b\"\n#~ msgstr \"二\"\nmsgid \"c\"\nmsgstr \"\"\n",
			map[int64]string{2: Fuzzy, 5: `"days" A`, 9: Obsolete, 11: Untranslated}},
	} {
		corpora, err := Find(Input{Files: files{name: c.content}.create(t), From: "zh", To: "en"})
		if err != nil {
			t.Fatal(err)
		}
		got := map[int64]string{}
		report, err := corpora[0].Each(t.Context(),
			func(p Pair) error { got[p.Line] = p.Target; return nil }, func(r Rejected) error { got[r.Line] = r.Reason; return nil })
		counted := report.Pairs - report.Dropped[EmptyRow]
		for _, n := range report.Dropped {
			counted += n
		}
		if err != nil || !maps.Equal(got, c.lines) || counted != int64(len(got)) {
			t.Errorf("%s: got %v, %v, %v", name, got, report, err)
		}
	}
}

func TestWMTSetsKeepTheirDocuments(t *testing.T) {
	source := sgmOf("srcset", "<seg id=\"1\">一</seg>\n</doc><DOC docid='news.2' sysid=ref><seg id=1>二</seg>")
	target := sgmOf("refset", "<seg id=\"1\">A & B &lt; <c></seg>\n</doc><doc docid=\"news.2\" sysid=\"ref\">\n<seg id=\"1\">Two\nlines</seg>"+
		`</doc><doc docid="news.1" sysid="other"><seg id="1">Again</seg>`)
	files{"d/t-zhen-src.zh.sgm": source, "d/t-zhen-ref.en.sgm": target, "d/t-deen-ref.en.sgm": target}.create(t)
	got, reports, err := load(t, Input{Files: []string{"d"}, From: "zh", To: "en"})
	want := []Pair{{Source: "一", Target: "A & B < <c>", Document: "news.1"}, {Source: "二", Target: "Two lines", Document: "news.2"}}
	if err != nil || !slices.Equal(got, want) || reports[0].Dropped[FurtherReference] != 1 {
		t.Errorf("got %v, %v, %v", got, reports, err)
	}
}

func TestFaultsAndLimitsOfFormats(t *testing.T) {
	one, long := "<seg id=1>一</seg>", strings.Repeat("x", MaxLineBytes/2+1)
	for want, f := range map[string]files{
		"line 4: the XML is damaged":         {"a.tmx": sampleTMX[:strings.Index(sampleTMX, "The river")]},
		"invalid character entity &a;":       {"a.tmx": `<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>`},
		"line 2: the text is not UTF-8":      {"a.tmx": encoded(simplifiedchinese.GBK, sampleTMX)},
		"its languages are fr, en":           {"a.tmx": tmxOf(tu("fr", "Un", "en", "One"))},
		"root element is html":               {"a": `<?xml version="1.0"?><html/>`},
		"nested deeper than the limit":       {"a.tmx": "<tmx>" + strings.Repeat("<a>", maxNesting)},
		"a segment is longer":                {"a.tmx": tmxOf(tu("en", long+"<x/>"+long))},
		"a record is longer":                 {"a.tmx": "<tmx><!--" + strings.Repeat("x", maxRecordBytes+2*headBytes)},
		"(untranslated: 1)":                  {"a.po": "msgid \"a\"\nmsgstr \"\"\n"},
		"line 2: this is not the syntax":     {"a.po": "msgid \"a\"\nmsgstr \"一\n"},
		"has no msgstr":                      {"a.po": samplePO + "msgid \"a\"\n"},
		"a message is longer":                {"a.po": "msgid \"" + long + "\"\n\"" + long + "\"\n"},
		"fields (de, en) do not tell":        {"a.jsonl": `{"de": "Eins", "en": "One"}`},
		"line 1 is not JSON":                 {"a.jsonl": "{'zh': '一'}"},
		"cut short at record 2":              {"a.json": `[{"zh": "一", "en": "One"}`},
		"record 1 is longer":                 {"a.json": `[{"zh": "` + long + long + `"}]`},
		"one side of a WMT set":              {"a.sgm": sgmOf("srcset", one)},
		`where a-ref.en.sgm has segment "2"`: {"a-src.zh.sgm": sgmOf("srcset", one), "a-ref.en.sgm": sgmOf("refset", "<seg id=2>Two</seg>")},
		"a.en.sgm ends where":                {"a.zh.sgm": sgmOf("srcset", one), "a.en.sgm": sgmOf("refset", "")},
		"has no </seg>":                      {"a.zh.sgm": sgmOf("srcset", one), "a.en.sgm": sgmOf("refset", "<seg id=1>One")},
	} {
		_, _, err := f.read(t, "zh", "en")
		wantError(t, err, want)
	}
}

func TestGivenColumns(t *testing.T) {
	table := "left\tmiddle\tright\n" + rowsOf("EN\tZH\tDE\n")
	records := rowsWith(`{"a": {"x": EN}, "b": DE, "c": ZH}`+"\n", jsonText)
	for columns, f := range map[string]files{
		"3,1": {"a.tsv": rowsOf("EN\tZH\tDE\n")}, "Right, left": {"a.tsv": "Title\n" + table}, "right,1": {"a.tsv": table},
		"2,1": {"a.csv": "source,target\n" + rowsWith("EN,DE\n", quoteAll)}, "b,a.x": {"a.jsonl": records}, "B,x": {"a.jsonl": records},
	} {
		if got, _, err := load(t, Input{Files: f.create(t), From: "de", To: "en", Columns: columns}); err != nil || !slices.Equal(got, pairsOf(de, en)) {
			t.Errorf("%s: got %.200v, %v", columns, got, err)
		}
	}
	for columns, want := range map[string]string{
		"1": "as in 3,2", "2,2": "as in 3,2", "0,1": "counted from 1", "2,4": "the table has 3", "1,2": "exchange them",
		"middle,2": "one column twice", "a,b": "first row is left, middle, right",
	} {
		_, _, err := load(t, Input{Files: files{"a.tsv": table}.create(t), From: "zh", To: "en", Columns: columns})
		wantError(t, err, want)
	}
}

func TestAJSONFieldMayHoldTheDocument(t *testing.T) {
	got, err := files{"a.jsonl": `{"meta": {"doc": 12345678901234567891}, "zh": "一", "en": "One"}`}.readDocuments(t, "zh", "doc")
	if err != nil || !slices.Equal(got, []Pair{{Source: "一", Target: "One", Document: "12345678901234567891"}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzXML(f *testing.F) {
	fuzzReader(f, Corpus.readXML, tmxOf(tu("zh", "一<ph>a</ph>", "en", `<hi>One</hi><cp hex="A"/>`)), sampleXLIFF, sampleXLIFF2, sampleWMT)
}

func FuzzJSON(f *testing.F) {
	fuzzReader(f, Corpus.readJSON, `{"translation": {"zh": "一", "en": "One\n"}}`, `[{"a": ["一", "One"]}, 1]`, `["一", "One"]`)
}

func FuzzPO(f *testing.F) {
	fuzzReader(f, Corpus.readPO, samplePO[:300], "msgid \"a\\n\"\nmsgid_plural \"b\"\nmsgstr[0] \"一\"\nmsgstr[1] \"\\x41\"\n")
}

func FuzzSGM(f *testing.F) {
	fuzzReader(f, func(c Corpus, source *file, out *collector) error {
		return c.readSGM(source, fileOf(sgmOf("refset", "<seg id=1>One</seg>")), out)
	}, sgmOf("srcset", "<seg id=1>一\n&amp;</seg>"))
}
