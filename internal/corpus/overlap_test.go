package corpus

import (
	"os"
	"slices"
	"testing"
)

func TestCopiesOfATestSetAreExcluded(t *testing.T) {
	t.Chdir(t.TempDir())
	leaks := []string{
		"第一句。\tShe said: \"It isn't well-known (yet).\"", "第二句。\tİzmir is far.", "ＡＢ，第三句！\tThe third.", "第四句。\tPress <b>Save</b> & go.",
		"没有译文。\tIt has no translation.", "第六句。\tWell, a comma.",
	}
	others := []string{"别的。\tShe said so.", "？\t?"}
	must(t, os.MkdirAll("tests/inner", 0o777))
	writeRows(t, "tests/a.tsv", []string{
		"一\tshe said : &quot; it isn &apos;t well @-@ kno@@ wn -LRB- yet -RRB- . &quot;", "二\t▁i\u0307z mir ▁is ▁far .",
		"ab , 第 三 句 !\tthree", "四\tPress Save &amp;amp; go.", "没有译文。\t", "！\t!",
	})
	writeRows(t, "tests/inner/b.csv", []string{"zh,en", "六,Well, a comma.", "七,Seven"})
	train := writeRows(t, "a.tsv", numbered(0, 50), leaks, others)
	data := prepare(t, Options{Files: train, Dev: writeRows(t, "dev.tsv", []string{"别 的 句子\tshe said so"}), Exclude: []string{"tests"}}, "data")
	if got := decoded(t, data, data.Train); !slices.Equal(got, append(numbered(0, 50), others[1])) {
		t.Errorf("got %q", got[min(len(got), 50):])
	}
}
