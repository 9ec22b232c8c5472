package clean

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
)

var (
	surveyFiles = flag.String("pairs", "", "glob of clean TSV files, the source first and English second, for TestSurvey")
	surveyFrom  = flag.String("from", "zh", "the source language of -pairs")
	surveyNTREX = flag.String("ntrex", "", "a checkout of NTREX, for TestNTREX")
	surveyShow  = flag.Bool("show", false, "print each pair that is dropped")
)

type pair struct{ source, target string }

func readPairs(t testing.TB, path string) (pairs []pair) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		source, target, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if source != "" {
			pairs = append(pairs, pair{source, target})
		}
	}
	return pairs
}

// result drops the error of a conversion, which leaves an empty or a shorter text.
func result(text string, _ error) string { return text }

func western(text string) string { return result(charmap.Windows1252.NewDecoder().String(text)) }
func latin1(text string) string  { return result(charmap.ISO8859_1.NewDecoder().String(text)) }
func gbk(text string) string     { return result(simplifiedchinese.GBK.NewDecoder().String(text)) }

// corruptions spoil a pair, some with the help of another.
var corruptions = []struct {
	name  string
	spoil func(p, other pair) pair
}{
	{"swapped", func(p, _ pair) pair { return pair{p.target, p.source} }},
	{"English as source", func(p, other pair) pair { return pair{other.target, p.target} }},
	{"source language as target", func(p, other pair) pair { return pair{p.source, other.source} }},
	{"source read as Windows-1252", func(p, _ pair) pair { return pair{western(p.source), p.target} }},
	{"source read as Latin-1", func(p, _ pair) pair { return pair{latin1(p.source), p.target} }},
	{"source read as GBK", func(p, _ pair) pair { return pair{gbk(p.source), p.target} }},
	{"target read as Windows-1252", func(p, _ pair) pair { return pair{p.source, western(p.target)} }},
	{"target cut to a quarter", func(p, _ pair) pair {
		letters := []rune(p.target)
		return pair{p.source, string(letters[:len(letters)/4+1])}
	}},
	{"another pair's target", func(p, other pair) pair { return pair{p.source, other.target} }},
}

// TestSurvey prints the figures of docs/design/preparing.md, and fails if a file loses more than 2% to anything but copies.
func TestSurvey(t *testing.T) {
	if *surveyFiles == "" {
		t.Skip("needs -pairs")
	}
	paths, _ := filepath.Glob(*surveyFiles)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", *surveyFiles)
	}
	filter := NewFilter(*surveyFrom, "en", Options{})
	var kept []pair
	for _, path := range paths {
		pairs, counts := readPairs(t, path), map[string]int{}
		for _, p := range pairs {
			reason := filter.Reason(p.source, p.target)
			counts[reason]++
			if reason == "" {
				kept = append(kept, p)
			} else if *surveyShow {
				fmt.Printf("%s\t%s\t%s\n", reason, p.source, p.target)
			}
		}
		if lost := len(pairs) - counts[""] - counts[Identical]; 50*lost > len(pairs) {
			t.Errorf("%s loses %d pairs", path, lost)
		}
		delete(counts, "")
		t.Logf("%s: %d pairs, dropped %v", filepath.Base(path), len(pairs), counts)
	}
	for _, c := range corruptions {
		changed, caught := 0, 0
		for i := 0; i < len(kept); i += 10 {
			if p := c.spoil(kept[i], kept[(i+len(kept)/2)%len(kept)]); p != kept[i] {
				changed++
				if filter.Reason(p.source, p.target) != "" {
					caught++
				}
			}
		}
		t.Logf("%s: %.1f%% of %d caught", c.name, 100*float64(caught)/float64(changed), changed)
	}
}

// TestNTREX fails if the language rules drop 1% of any language's pairs with English.
func TestNTREX(t *testing.T) {
	if *surveyNTREX == "" {
		t.Skip("needs -ntrex")
	}
	lines := func(path string) []string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	}
	english := lines(filepath.Join(*surveyNTREX, "NTREX-128", "newstest2019-src.eng.txt"))
	paths, _ := filepath.Glob(filepath.Join(*surveyNTREX, "*", "newstest2019-ref.*.txt"))
	for _, path := range paths {
		tag := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "newstest2019-ref."), ".txt")
		filter, counts := NewFilter(tag, "en", Options{}), map[string]int{}
		for i, line := range lines(path) {
			reason := filter.Reason(strings.TrimSpace(line), strings.TrimSpace(english[i]))
			if counts[reason]++; reason != "" && *surveyShow {
				fmt.Printf("%s\t%s\t%s\t%s\n", tag, reason, strings.TrimSpace(line), strings.TrimSpace(english[i]))
			}
		}
		delete(counts, "")
		t.Logf("%s: dropped %v", tag, counts)
		if lost := counts[OtherLanguage] + counts[Swapped]; 100*lost >= len(english) {
			t.Errorf("%s loses %d of %d pairs to the language rules", tag, lost, len(english))
		}
	}
}

func BenchmarkReason(b *testing.B) {
	pairs := []pair{{"河水从老磨坊旁边流过。", "The river runs past the old mill."}}
	if *surveyFiles != "" {
		pairs = readPairs(b, *surveyFiles)
	}
	filter := NewFilter(*surveyFrom, "en", Options{})
	for i := 0; b.Loop(); i++ {
		filter.Reason(pairs[i%len(pairs)].source, pairs[i%len(pairs)].target)
	}
}
