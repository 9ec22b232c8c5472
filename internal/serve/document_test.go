package serve

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestHTMLKeepsMarkupAndEscapesTranslations(t *testing.T) {
	for text, want := range map[string]string{
		"<P Class='a>b'> one\n two <br>&nbsp;, <!-- c --></P>": "<P Class='a>b'> [one two] <br>&nbsp;, <!-- c --></P>",
		"&lt;img src=x&gt; &amp; b":                            "[&lt;img src=x&gt; &amp; b]",
		"<script>a<b>c</script>d<code>e<code>f</code>g</code>": "<script>a<b>c</script>[d]<code>e<code>f</code>g</code>",
		`<i translate="no">a</i><img translate="no">b<a href`:  `<i translate="no">a</i><img translate="no">[b]<a href`,
	} {
		d := parseHTML(text)
		lists, _ := bracket(t.Context(), d.lines, 1)
		if got := d.versions(lists)[0]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCopyingEachLineGivesTheHTMLBack(t *testing.T) {
	parts := []string{"猫", "a", "\n<p>", "</p>\t", "<B x='&amp;<'>", "<style>", "</style>", "<pre>", "</pre>", "<!--x-->", "&amp;", "<br/>"}
	random := rand.New(rand.NewPCG(1, 0))
	for range 1000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		d := parseHTML(text.String())
		var copies [][]string
		for _, line := range d.lines {
			if copies = append(copies, []string{line}); strings.ContainsAny(line, "<>") {
				t.Fatalf("%q gives the model %q", text.String(), line)
			}
		}
		if got := d.versions(copies)[0]; got != text.String() {
			t.Fatalf("got %q, want %q", got, text.String())
		}
	}
}
