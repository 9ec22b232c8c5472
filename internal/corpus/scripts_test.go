package corpus

import "testing"

func TestCorporaMayNotMixTheScriptsOfTheTarget(t *testing.T) {
	t.Chdir(t.TempDir())
	simplified := writeRows(t, "a.tsv", []string{"zh-CN\ten"}, numbered(0, 50))
	for name, traditional := range map[string][]string{
		"table": writeRows(t, "b.csv", []string{"English,Chinese (Traditional)", "The door,這扇門"}),
		"JSON":  writeRows(t, "b.jsonl", []string{`{"translation": {"en": "The door", "zh_TW": "這扇門"}}`}),
		"sides": append(writeRows(t, "b.en", []string{"The door"}), writeRows(t, "b.zh-tw", []string{"這扇門"})...),
		"TMX":   writeRows(t, "b.tmx", []string{`<tmx><tu><tuv lang="en"><seg>The door</seg></tuv><tuv lang="zh-HK"><seg>這扇門</seg></tuv></tu></tmx>`}),
		"PO":    writeRows(t, "b.po", []string{`msgid ""`, `msgstr "Language: zh_TW\n"`, "", `msgid "The door"`, `msgstr "這扇門"`}),
	} {
		files := append(traditional, simplified...)
		_, err := Prepare(t.Context(), Options{Files: files, From: "en", To: "zh"}, "refused")
		wantError(t, err, "a.tsv into zh-cn, so a model would mix two scripts")
		prepare(t, Options{Files: files, From: "zh", To: "en"}, name)
	}
	agreeing := append(writeRows(t, "c.tsv", []string{"zh-SG\ten", "这扇门\tThe door"}), writeRows(t, "d.tsv", []string{"zh\ten", "这扇窗\tThe window"})...)
	prepare(t, Options{Files: append(simplified, agreeing...), From: "en", To: "zh"}, "agreeing")
}
