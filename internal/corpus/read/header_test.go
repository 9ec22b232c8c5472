package read

import (
	"slices"
	"strings"
	"testing"
)

func TestHeadersNameLanguagesInManyWays(t *testing.T) {
	for _, header := range []string{
		"de-DE;en-US", "DE_at;EN_gb", "Deutsch;Englisch", "Allemand;Anglais", "немецкий;английский", "ドイツ語;英語",
		"German (Germany);English (United States)", "Deutsch (Österreich);Englisch (Vereinigtes Königreich)", "Austrian German;British English",
		"German - Switzerland;English US", "German (formal);English (USA)", "Titel [de-DE];Title [en-US]", "Target (de-DE);Source (en-US)",
	} {
		files{"a.csv": header + "\nJa;Yes\n"}.wantOutcomes(t, "en", "de", Heading, "Yes = Ja")
	}
	files{"a.csv": "Portuguese (Portugal),Brazilian Portuguese,English,English (notes)\ncomboio,trem,train,a noun\n"}.wantOutcomes(t, "en", "pt-BR", Heading, "train = trem")
	files{"a.csv": "Deutsch,German\nEnglisch (alt),English (old)\nFranzösisch,French\n"}.wantOutcomes(t, "de", "en",
		"Deutsch = German", "Englisch (alt) = English (old)", "Französisch = French")
	for content, want := range map[string]string{
		"French;English\nOui;Yes\n": "header names French, English", "German (Germany);German (Austria);English\nTüte;Sackerl;bag\n": "choose one",
	} {
		_, _, err := files{"a.csv": content}.read(t, "de", "en")
		wantError(t, err, want)
	}
}

func TestColumnsInOneScriptAreToldByTheirWords(t *testing.T) {
	want := slices.Repeat(pairsOf(de, en), 3)
	files{"a.tsv": strings.Repeat(rowsOf("EN\tDE\n"), 3)}.want(t, "de", "en", want)
	files{"a.tsv": "source\ttarget\n" + strings.Repeat(rowsOf("EN\tDE\n"), 3)}.want(t, "de", "en", want)
	_, _, err := files{"a.de": strings.Repeat(rowsOf("EN\n"), 3), "a.en": strings.Repeat(rowsOf("DE\n"), 3)}.read(t, "de", "en")
	wantError(t, err, "exchange the files")
}

func TestStrayQuotationMarksJoinNoRows(t *testing.T) {
	for rows, want := range map[string][]string{
		"a,\"b\nc,d\ne,f\"\n":                         {`a = "b`, "c = d", `e = f"`},
		"\"a,b\nc\",d\n":                              {`"a = b`, `c" = d`},
		"a,\"b\n\nc\",d\n":                            {`a = "b`, `c" = d`},
		"a, \"b\nc, d\"\n":                            {`a = "b`, `c = d"`},
		"a,\"b\nc, d\"\n":                             {"a = b c, d"},
		"a,\"b\n1,000 c\nd,\"\" e\"\n":                {`a = b 1,000 c d," e`},
		"a,\"b\n1,000 c\"\n":                          {"a = b 1,000 c"},
		"\"a,b\nc\",\"d\ne,f\"\n":                     {"a,b c = d e,f"},
		"a,\"b,\nc,\nd,\"\nx,\",\"":                   {"a = b, c, d,", "x = ,"},
		"a,\"b\nc,d\ne,f\"\nx,\",\"":                  {`a = "b`, "c = d", `e = f"`, "x = ,"},
		"\"a\nb,c\",d\n":                              {"a b,c = d"},
		"a,\"f(b,c)\ng(d,e)\"\nx,\",\"":               {"a = f(b,c) g(d,e)", "x = ,"},
		"a,\"" + strings.Repeat("b\n", 253) + "c\"\n": {"a = " + strings.Repeat("b ", 253) + "c"},
	} {
		files{"a.csv": "de,en\nJa,Yes\n" + rows}.wantOutcomes(t, "de", "en", append([]string{Heading, "Ja = Yes"}, want...)...)
	}
}

func TestLabelsInTheWrongOrderAreRefused(t *testing.T) {
	// Model-written.
	const labels = "Open file=Datei öffnen,Settings=Einstellungen,Close window=Fenster schließen,Save changes=Änderungen speichern,Search=Suchen," +
		"Shopping cart=Warenkorb,Forgot password=Passwort vergessen,Next page=Nächste Seite,Delete=Löschen,Your orders=Ihre Bestellungen,Sign out=Abmelden"
	table := strings.NewReplacer("=", "\t", ",", "\n").Replace(labels)
	arrays := `["` + strings.NewReplacer("=", `", "`, ",", "\"]\n[\"").Replace(labels) + `"]`
	for _, f := range []files{{"a.tsv": table}, {"a.jsonl": arrays}, {"a.xlsx": workbookOf(table)}} {
		_, _, err := f.read(t, "de", "en")
		wantError(t, err, "--columns 2,1")
		for want, input := range map[string]Input{"Open file": {From: "en", To: "de"}, "Datei öffnen": {From: "de", To: "en", Columns: "2,1"}} {
			input.Files = f.create(t)
			if got, _, err := load(t, input); err != nil || got[0].Source != want {
				t.Errorf("got %v, %v", got, err)
			}
		}
	}
}

func TestLabelsThatOnlyHintAtTheWrongOrderAreRead(t *testing.T) {
	// Model-written. The trigrams of each side are more like the other's language.
	for tags, labels := range map[[2]string]string{
		{"en", "de"}: "garden=Hof,kitchen=Theke,chicken=Huhn,oven=Ofen,beer=Pils,dinner=Mahl,lunch=Imbiss,butter=Butter,sandwich=Toast,burger=Bulette",
		{"hr", "sl"}: "pržene lignje=ocvrti lignji,crno vino=rdeče vino,crveni luk=rdeča čebula,bijela kava=bela kava,pileća juha=piščančja juha," +
			"jabučni sok=jabolčni sok,topla predjela=tople predjedi,kuhano povrće=kuhana zelenjava,punjena paprika=polnjena paprika,domaći kruh=domači kruh",
	} {
		got, _, err := files{"a.tsv": strings.NewReplacer("=", "\t", ",", "\n").Replace(labels)}.read(t, tags[0], tags[1])
		if err != nil || !strings.HasPrefix(labels, got[0].Source+"=") {
			t.Errorf("%s: got %v, %v", tags, got, err)
		}
	}
}
