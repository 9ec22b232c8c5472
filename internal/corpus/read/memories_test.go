package read

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
)

func xliffOf(units string) string {
	return `<xliff version="1.2" xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff" xmlns:m="http://www.memsource.com/mxlf/2.0">` +
		`<file source-language="en" target-language="de"><body>` + units + "</body></file></xliff>"
}

// outcomes returns what becomes of each row of a file, in order: its pair, or the reason why it has none.
func (f files) outcomes(t *testing.T, from, to string) (got []string) {
	t.Helper()
	corpora, err := Find(Input{Files: f.create(t), From: from, To: to})
	if err != nil {
		t.Fatal(err)
	}
	corpora[0].inFolder = true // it may have no pair at all
	_, err = corpora[0].Each(t.Context(),
		func(p Pair) error { got = append(got, p.Source+" = "+p.Target); return nil },
		func(r Rejected) error { got = append(got, r.Reason); return nil })
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func (f files) wantOutcomes(t *testing.T, from, to string, want ...string) {
	t.Helper()
	if got := f.outcomes(t, from, to); !slices.Equal(got, want) {
		t.Errorf("%.300v\ngot  %q\nwant %q", f, got, want)
	}
}

func TestXLIFFSegmentsArePairedByTheirIDs(t *testing.T) {
	seg := func(id, text string) string { return `<mrk mtype="seg" mid="` + id + `">` + text + "</mrk> " }
	source := `<source>Sit. Eat. Go.</source><seg-source><g id="1">` + seg("1", "Sit.") + seg("2_x0020_a", "Eat.") + "</g>" + seg("3", "Go.") + "</seg-source>"
	unit := func(rest string) files {
		return files{"a.sdlxliff": xliffOf("<trans-unit>" + source + rest + "</trans-unit>")}
	}
	unit("<target>"+seg("3", "Geh.")+seg("2_x0020_a", "")+seg("1", "Sitz.")+"</target>").wantOutcomes(t, "en", "de", "Sit. = Sitz.", Untranslated, "Go. = Geh.")
	unit("<target>Sitz, iss und geh.</target>").wantOutcomes(t, "en", "de", "Sit. Eat. Go. = Sitz, iss und geh.")
	unit("").wantOutcomes(t, "en", "de", Untranslated, Untranslated, Untranslated)
	unit("<target>"+seg("1", "Sitz.")+seg("2_x0020_a", "Iss.")+seg("3", "Geh.")+`</target><sdl:seg-defs><sdl:seg id="1" conf="Draft" origin="nmt"/>`+
		`<sdl:seg id="2 a" conf="RejectedSignOff"/><sdl:seg id="3" conf="Translated" origin="mt"><sdl:prev-origin origin="tm"/></sdl:seg></sdl:seg-defs>`).
		wantOutcomes(t, "de", "en", MachineOutput, RejectedByReviewer, "Geh. = Go.")
}

func TestOnlyConfirmedUnitsAreLearntFrom(t *testing.T) {
	const kept = "Yes = Ja"
	for attributes, want := range map[[2]string]string{ // of the unit and of its target
		{"", ""}: kept, {`approved="no"`, ""}: kept, {"", `state="translated" state-qualifier="fuzzy-match"`}: kept,
		{"", `state="final" state-qualifier="mt-suggestion"`}: kept, {`approved="yes"`, `state="needs-review-l10n"`}: kept,
		{"", `state="needs-review-translation"`}: Draft, {"", `state-qualifier="fuzzy-match"`}: Fuzzy,
		{"", `state="translated" state-qualifier="leveraged-mt"`}: MachineOutput, {`translate="no"`, ""}: Untranslated,
		{"", `state="translated" state-qualifier="rejected-grammar"`}: RejectedByReviewer,
		{`mq:status="ManuallyConfirmed"`, ""}:                         kept, {`mq:status="Proofread"`, ""}: kept, {`mq:status="PartiallyEdited"`, ""}: Draft,
		{`mq:status="PreTranslated" mq:percent="78"`, ""}: Fuzzy, {`mq:status="MachineTranslated"`, ""}: MachineOutput,
		{`mq:status="Rejected"`, ""}:                RejectedByReviewer,
		{`m:confirmed="1" m:trans-origin="mt"`, ""}: kept, {`m:confirmed="0" m:trans-origin="mt"`, ""}: MachineOutput,
	} {
		unit := "<trans-unit " + attributes[0] + "><source>Yes</source><target " + attributes[1] + ">Ja</target></trans-unit>"
		files{"a.xlf": xliffOf(unit)}.wantOutcomes(t, "en", "de", want)
	}
	for state, want := range map[string]string{"": kept, `state="reviewed" subState="x:mt"`: kept, `state="initial"`: Draft, `state="translated" subState="x:mt"`: MachineOutput} {
		files{"a.xlf": `<xliff version="2.0" srcLang="en" trgLang="de"><file><unit><segment ` + state + `><source>Yes</source><target>Ja</target></segment></unit></file></xliff>`}.
			wantOutcomes(t, "en", "de", want)
	}
	by := func(who string) string {
		return strings.Replace(tu("en", "Yes", "de", "Ja"), "<tu>", "<tu "+who+">", 1)
	}
	files{"a.tmx": tmxOf(by(`creationid="MT!"`) + by(`creationid="MT!" changeid="editor"`))}.wantOutcomes(t, "en", "de", MachineOutput, kept)
}

func TestInlineCodesKeepTheirPlaces(t *testing.T) {
	for segment, want := range map[string][2]string{ // where both sides have the codes, and where only one has
		`Press <bpt i="1">&lt;b&gt;</bpt>Save<ept i="1">&lt;/b&gt;</ept>.`: {"Press <b>Save</b>.", "Press Save."},
		`See <ph>&lt;img alt="<sub>a map</sub>"&gt;</ph> here`:             {"See <img> here", "See here"},
		`<it pos="begin">{\b</it><hi>A <g>b</g></hi>`:                      {"<g>A <g>b</g>", "A b"},
		`One<x id="1"/>two`:                                                            {"One<x/>two", "One two"},
		`<g>Title</g><g>Text</g>`:                                                      {"<g>Title</g><g>Text</g>", "Title Text"},
		`H<bx/>2<ex/>O (<x/>wet)`:                                                      {"H<g>2</g>O (<x/>wet)", "H2O (wet)"},
		`Delete <ph>%s</ph> or <x equiv-text="{{ name }}"/>?`:                          {"Delete %s or {{ name }}?"},
		`Salt <ph>&lt;mq:rxt displaytext="x" val="&amp;amp;" /&gt;</ph> oil`:           {"Salt & oil"},
		`<g id="1">All of it</g>`:                                                      {"All of it"},
		`One<ph>&lt;br/&gt;</ph>two<x ctype="lb"/>three<x equiv-text="&#9;"/>four`:     {"One two three four"},
		`One<ph>{\tab}</ph>two<x ctype="x-tab"/>three<cp hex="0B"/>four`:               {"One two three four"},
		"\n  Salt &amp;\n  <![CDATA[<pepper>]]><cp hex=\"21\"/>\n":                     {"Salt & <pepper>!"},
		`A <mrk mtype="x-sdl-deleted">red<x/></mrk><mrk mtype="x-sdl-added">big</mrk>`: {"A big"},
		`A <mrk mtype="x-mq-tc" tctype="del">red</mrk> <mrk tctype="ins">cap</mrk>`:    {"A cap"},
	} {
		files{"a.tmx": tmxOf(tu("de", segment, "en", segment))}.want(t, "de", "en", []Pair{{Source: want[0], Target: want[0]}})
		stripped := count(want[1] != "")
		reports := files{"a.tmx": tmxOf(tu("de", "Eins", "en", segment))}.want(t, "de", "en", []Pair{{Source: "Eins", Target: want[stripped]}})
		if reports[0].Stripped != int64(stripped) {
			t.Errorf("%s: %d pairs count as stripped", segment, reports[0].Stripped)
		}
	}
	files{"a.tmx": tmxOf(tu("zh", "一<x/>二", "en", "One two") + tu("zh", "<x/>", "en", "One<x/>"))}.wantOutcomes(t, "zh", "en", "一二 = One two", EmptySide)
}

func TestCharactersThatXMLForbids(t *testing.T) {
	for segment, want := range map[string]string{
		"a&#x0B;b \x0c c&#1;d\x00e\uffff": "a b c d e", "e&#x1E;mail ad\x1fdress": "e-mail address",
		"&#xD83C;&#xDF0D; &#55356;&#57101;": "🌍 🌍", "&#xD83C;&#x41;": "\ufffdA",
		"<![CDATA[&#x0B;]]]>&#x0B;&amp;#x0B;": "&#x0B;] &#x0B;",
	} {
		// The copies put each form across the edge of a buffer.
		const copies = 400
		text := strings.Replace(tmxOf(strings.Repeat(tu("zh", "一", "en", segment), copies)), `"1.0"`, `'1.1'`, 1)
		files{"a.tmx": text}.want(t, "zh", "en", slices.Repeat([]Pair{{Source: "一", Target: want}}, copies))
	}
}

const sampleWMT = `<dataset id="t"><collection id="general"><doc id="a">
<src lang="en"><p><seg id="1">One</seg><seg id="2">Two</seg></p><p><seg id="3">Three</seg></p></src>
<hyp lang="de" system="x"><p><seg id="1">Eine</seg></p></hyp>
<ref lang="de" translator="A"><p><seg id="2">Zwei</seg><seg id="1">Eins</seg><seg id="4">Vier</seg></p></ref>
<ref lang="de" translator="B"><p><seg id="1">Ein</seg></p></ref></doc>
<doc id="b" testsuite="x"><src lang="en"><p><seg id="1">Five</seg></p></src></doc></collection></dataset>`

func TestWMTsXML(t *testing.T) {
	files{"unnamed": sampleWMT}.wantOutcomes(t, "en", "de", FurtherReference, "One = Eins", "Two = Zwei", EmptySide, EmptySide, Untranslated)
	files{"d/a.xml": sampleWMT, "d/pom.xml": "<project/>"}.create(t)
	got, _, err := load(t, Input{Files: []string{"d"}, From: "de", To: "en"})
	if err != nil || !slices.Equal(got, []Pair{{Source: "Zwei", Target: "Two", Document: "a"}, {Source: "Eins", Target: "One", Document: "a"}}) {
		t.Errorf("got %v, %v", got, err)
	}
	_, _, err = files{"a.xml": sampleWMT}.read(t, "en", "fr")
	wantError(t, err, "its languages are en, de")
}

func TestPluralFormsFollowTheFormula(t *testing.T) {
	for formula, want := range map[string]pluralRule{
		"0": {0, 0, true}, "(n != 1)": {0, 1, true}, "n>1": {0, 1, true}, "!(n-1) ? 1 : 2*n/100": {1, 2, true},
		"n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2": {0, 2, true}, // Russian
		"n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2":                                        {0, 1, true}, // Latvian
		"(n==1 ? 0 : (n==0 || ((n%100) > 0 && (n%100) < 20)) ? 1 : 2)":                     {0, 2, true}, // Romanian
		"(n%100==1 ? 1 : n%100==2 ? 2 : n%100==3 || n%100==4 ? 3 : 0)":                     {1, 0, true}, // Slovenian
		"n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5":   {1, 5, true}, // Arabic
	} {
		if got := pluralRuleOf("Plural-Forms: nplurals=9; plural=" + formula + ";\n"); got != want {
			t.Errorf("%s: got %v", formula, got)
		}
	}
	for _, formula := range []string{"EXPRESSION", "(n", "n ? 1", "n 1", strings.Repeat("(", 1<<16)} {
		if pluralRuleOf("Plural-Forms: nplurals=2; plural=" + formula).known {
			t.Errorf("%.20s passes for a formula", formula)
		}
	}
	message := catalogueMessage{"%d day\x00%d days", "%d den\x00%d dny\x00%d dní"}
	for _, header := range []string{"Plural-Forms: nplurals=3; plural=(n==1) ? 0 : (n>=2 && n<=4) ? 1 : 2;\n", ""} {
		files{"a.mo": compile(binary.BigEndian, header, message)}.wantOutcomes(t, "en", "cs", "%d day = %d den", "%d days = %d dní", FurtherPlural)
	}
}

func TestACatalogueMayTranslateAnotherLanguage(t *testing.T) {
	po := func(tag, text string) string {
		return "msgid \"\"\nmsgstr \"Language: " + tag + "\\nX-Source-Language: de_DE\\n\"\n\nmsgid \"Tür\"\nmsgstr \"" + text + "\"\n"
	}
	all := files{"d/de.po": po("de", ""), "d/en.po": po("en", "Door"), "d/fr.po": po("fr", "Porte")}
	all.create(t)
	for tags, want := range map[[2]string]Pair{{"de", "fr"}: {Source: "Tür", Target: "Porte"}, {"en", "de"}: {Source: "Door", Target: "Tür"}} {
		if got, _, err := load(t, Input{Files: []string{"d"}, From: tags[0], To: tags[1]}); err != nil || !slices.Equal(got, []Pair{want}) {
			t.Errorf("%v: got %v, %v", tags, got, err)
		}
	}
	_, _, err := load(t, Input{Files: []string{"d/fr.po"}, From: "en", To: "fr"})
	wantError(t, err, "translates de_DE")
}

func TestALocalesModifierChoosesItsCatalogue(t *testing.T) {
	po := func(tag, text string) string {
		return "msgid \"\"\nmsgstr \"Language: " + tag + "\\n\"\n\nmsgid \"Door\"\nmsgstr \"" + text + "\"\n"
	}
	files{"d/sr.po": po("sr", "Врата"), "d/sr@latin.po": po("sr@latin", "Vrata")}.create(t)
	for tag, want := range map[string]string{"sr": "Врата", "sr-Latn": "Vrata"} {
		if got, _, err := load(t, Input{Files: []string{"d"}, From: tag, To: "en"}); err != nil || !slices.Equal(got, []Pair{{Source: want, Target: "Door"}}) {
			t.Errorf("%s: got %v, %v", tag, got, err)
		}
	}
}
