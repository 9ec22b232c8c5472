package vocab

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"chorus/internal/corpus/vocab/spm"
)

func randomText(random *rand.Rand, parts []string, length int) string {
	var text strings.Builder
	for range length {
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

func TestAnyTextRoundTrips(t *testing.T) {
	parts := []string{" ", " ", "the", "a", "mill", "河", "\x00", "\r", "\n", "\u2028", "\u2581", "\ufffd", "<unk>", "</s>", "<0x41>", "\xff", "\xe2", "\x96", "\x81"}
	random := rand.New(rand.NewPCG(1, 1))
	var texts []string
	for range 2000 {
		texts = append(texts, randomText(random, parts, random.IntN(12)))
	}
	vocabularies := append(samples(t), train(t, BPE, texts, 500), train(t, Characters, texts, 500), train(t, Words, texts, 500), train(t, BPE, nil, MinSize))
	texts = append(texts, strings.Repeat("a", 1<<17)) // would take minutes if merging were quadratic
	for _, v := range vocabularies {
		for _, text := range texts {
			ids := v.Encode(text)
			if got := v.Decode(ids); got != text || slices.Contains(ids, EOS) || slices.Contains(ids, Unknown) {
				t.Fatalf("%v: %.80q comes back as %.80q", v.Kind(), text, got)
			}
		}
	}
}

func TestPiecesAndOddIDs(t *testing.T) {
	v := samples(t)[0]
	var names []string
	for _, id := range append(v.Encode("the mill\n"), EOS, Unknown, -1, 1<<30) {
		names = append(names, v.Piece(id))
	}
	if got, want := strings.Join(names, " "), "▁the ▁mill <0x0A> </s> <unk> <unk> <unk>"; got != want {
		t.Errorf("pieces are %q, want %q", got, want)
	}
	if got := v.Decode(append(v.Encode("the"), 1<<30, EOS)); got != "the \u2047 " {
		t.Errorf("Decode gives %q", got)
	}
}

// plainMerges counts all neighbours afresh for every merge.
func plainMerges(lines, texts []string, room int) []string {
	var runs []run
	for text, count := range countRuns(lines, texts, " ") {
		r := run{count: count}
		for _, c := range text {
			r.symbols = append(r.symbols, int32(slices.Index(texts, string(c))))
		}
		runs = append(runs, r)
	}
	for len(texts) < room {
		counts := map[neighbours]int64{}
		for _, r := range runs {
			for i := 1; i < len(r.symbols); i++ {
				counts[neighbours{r.symbols[i-1], r.symbols[i]}] += r.count
			}
		}
		var best candidate
		for pair := range counts {
			if c := (candidate{pair, counts[pair]}); c.Before(best) {
				best = c
			}
		}
		if best.count < minMergeCount {
			break
		}
		text := texts[best.left] + texts[best.right]
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
		for j := range runs {
			for i, r := 0, &runs[j]; i+1 < len(r.symbols); i++ {
				if (neighbours{r.symbols[i], r.symbols[i+1]}) == best.neighbours {
					r.symbols = slices.Replace(r.symbols, i, i+2, int32(slices.Index(texts, text)))
				}
			}
		}
	}
	return texts
}

func TestMergesEqualRecounting(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		lines := make([]string, 60)
		for i := range lines {
			lines[i] = randomText(random, []string{"a", "a", "a", "b", "c", " ", "."}, maxPieceLength-1)
		}
		room := 10 + random.IntN(100)
		got, err := learnMerges(t.Context(), lines, alphabet(lines, room), " ", room)
		if want := plainMerges(lines, alphabet(lines, room), room); err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %q, %v, want %q", seed, got, err, want)
		}
	}
}

func TestSizeIsAnUpperBound(t *testing.T) {
	lines := []string{"the quick brown fox", "the quick brown dog"}
	for _, kind := range []Kind{BPE, Characters, Words} {
		for _, size := range []int{MinSize, MinSize + 1, MinSize + 9} {
			if got := train(t, kind, lines, size).Size(); got > size {
				t.Errorf("%v: %d ids, want at most %d", kind, got, size)
			}
		}
		if _, err := Train(t.Context(), kind, lines, MinSize-1); err == nil {
			t.Errorf("%v: no error for a size with no room for the bytes", kind)
		}
	}
}

func TestParseRefusesWhatItWouldCutDifferently(t *testing.T) {
	sound := marshal(BPE, " ", ranked([]string{" ", "a"}))
	with := func(m *spm.Model) []byte { return slices.Concat(sound, encode(m)) }
	for cause, file := range map[string][]byte{
		"not unigram":   with(&spm.Model{Trainer: &spm.Trainer{ModelType: new(int32(3))}}),
		"byte fallback": with(&spm.Model{Trainer: &spm.Trainer{ByteFallback: new(false)}}),
		"normalises":    with(&spm.Model{Normalizer: &spm.Normalizer{CharsMap: []byte("x")}}),
		"white space":   with(&spm.Model{Normalizer: &spm.Normalizer{RemoveExtraWhitespace: new(true)}}),
		"twice":         marshal(BPE, " ", ranked([]string{" ", "a", "a"})),
		"two words":     marshal(BPE, " ", ranked([]string{" ", "a b"})),
		"for the space": marshal(BPE, " ", ranked([]string{"a"})),
		"in place of":   bytes.Replace(sound, []byte("</s>"), []byte("<s/>"), 1),
	} {
		if _, err := Parse(file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	for size := len(sound) - 200; size < len(sound); size++ {
		if _, err := Parse(sound[:size]); err == nil {
			t.Errorf("no error for the first %d of %d bytes", size, len(sound))
		}
	}
}

func TestTooManyPiecesAreRefusedUndecoded(t *testing.T) {
	file := bytes.Repeat([]byte("\x0a\x00"), maxForeignPieces+1)
	allocations := testing.AllocsPerRun(1, func() {
		if _, err := Import(file, []string{EOSName, UnknownName}, Conventions{}); err == nil {
			t.Error("empty pieces are taken")
		}
	})
	if allocations > 1000 {
		t.Errorf("refusing took %g allocations", allocations)
	}
}

func TestAnImportedFileKeepsItsBytes(t *testing.T) {
	const unknownField = "\x22\x02\x0a\x00"
	model := string(marshal(BPE, " ", ranked([]string{" ", "a"}))) + unknownField
	v, err := Import([]byte(model), []string{EOSName, UnknownName, "a"}, Conventions{TidySpaces: true})
	if err != nil {
		t.Fatal(err)
	}
	const conventions, rest = "\xc2\x0c\x14\x10\x00\x18\x01", "\x0a\x04</s>\x0a\x05<unk>\x0a\x01a"
	if want := conventions + rest + model + "\x12\x02\x20\x00"; string(v.Bytes()) != want {
		t.Errorf("the file begins %.40q, and not %.40q", v.Bytes(), want)
	}
	if exported, _ := v.Export(); string(exported) != model {
		t.Error("the exported model is not the imported one")
	}
	newer := bytes.Replace(v.Bytes(), []byte("\x18\x01"), []byte("\x20\x01"), 1)
	if _, err := Parse(newer); err == nil || !strings.Contains(err.Error(), "number 4, that needs a newer Chorus") {
		t.Errorf("got %v", err)
	}
}

func TestWrittenWithSpaces(t *testing.T) {
	for want, tags := range map[bool]string{false: "zh ZH zh-CN zh_Hans zh_TW zho cmn yue ja JA-jp th", true: "en de-DE ko ru zh-Latn xx"} {
		for tag := range strings.FieldsSeq(tags) {
			if WrittenWithSpaces(tag) != want {
				t.Errorf("WrittenWithSpaces(%q) is not %v", tag, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, v := range samples(f) {
		f.Add(v.Bytes(), " the  mill 河\xff")
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		if v, err := Parse(file); err == nil && v.Decode(v.Encode(text)) != text && v.Lossless() {
			t.Errorf("%q does not round-trip", text)
		}
	})
}
