package read

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func srtOf(cues ...cue) string {
	var text strings.Builder
	code := func(t time.Duration) string { return time.Time{}.Add(t).Format("15:04:05,000") }
	for i, c := range cues {
		fmt.Fprintf(&text, "%d\n%s --> %s\n%s\n\n", i+1, code(c.start), code(c.end), c.text)
	}
	return text.String()
}

func at(start, end float64, text string) cue {
	return cue{start: time.Duration(start * float64(time.Second)), end: time.Duration(end * float64(time.Second)), text: text}
}

func TestSubtitlesArePairedByTime(t *testing.T) {
	english := srtOf(at(1, 2, "[thunder]"), at(3, 7, "<i>If it rains,</i>\nwe stay &amp; wait."), at(8, 9, `{\an8}7`), at(10, 11, "Good."))
	german := srtOf(at(3.2, 5, "Wenn es regnet,"), at(5.1, 7.3, "warten wir."), at(8, 9, "Sieben"), at(10, 11.5, "Gut."), at(20, 22, "Ende"))
	for name, form := range map[string]func(string) string{
		"a.de.srt": strings.Clone,
		"a.de.SRT": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n\n", "\r\n") },
	} {
		files{"a.en.srt": english, name: form(german)}.wantOutcomes(t, "en", "de",
			OtherTimes, "If it rains, we stay & wait. = Wenn es regnet, warten wir.", "7 = Sieben", "Good. = Gut.", OtherTimes)
	}
	vtt := func(text string) string {
		return "WEBVTT\n\nNOTE by us\n\nfirst\n00:01.000 --> 00:02.500 align:start\n<v Ann>" + text + "\n"
	}
	files{"a.en.vtt": vtt("Yes."), "a.de.vtt": vtt("Ja.")}.wantOutcomes(t, "en", "de", "Yes. = Ja.")
	for want, f := range map[string]files{
		"subtitles in one language": {"a.srt": english}, "only one of the two": {"a.en": english, "a.de": "Ja\n"},
		"line 2: its times": {"a.en.srt": english, "a.de.srt": "1\nsoon --> later\nJa\n"}, "no line of times": {"a.en.srt": english, "a.de.srt": "Ja\n"},
	} {
		_, _, err := f.read(t, "en", "de")
		wantError(t, err, want)
	}
}

// A film is timed again by another hand, for a release that may begin later or run faster.
func TestSubtitlesOutOfStepGiveNoFalsePairs(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		var film []cue
		for now := 100.0; len(film) < 600; now += 0.1 + random.ExpFloat64() {
			length := 1 + 4*random.Float64()
			film = append(film, at(now, now+length, fmt.Sprint(len(film))))
			now += length
		}
		for _, c := range []struct {
			offset, speed float64
			least         int
		}{{0, 1, 590}, {-2.5, 1, 590}, {47, 1, 590}, {0, 25 / 23.976, 0}, {200, 1, 0}} {
			var other []cue
			for _, own := range film {
				retime := func(t time.Duration) float64 { return t.Seconds()*c.speed + c.offset + 0.4*random.Float64() - 0.2 }
				other = append(other, at(retime(own.start), retime(own.end), own.text))
			}
			var right, wrong int
			for _, g := range pairByTime(film, other) {
				same := g.sides[0].text == g.sides[1].text
				right, wrong = right+g.cues[0]*count(g.paired && same), wrong+count(g.paired && !same)
			}
			// Where nothing is in step, what meets by chance is far too little for the file to be taken.
			if right < c.least || wrong > 30*count(c.least == 0) {
				t.Errorf("seed %d, %v: %d cues in right pairs, and %d wrong pairs", seed, c, right, wrong)
			}
		}
	}
}

func FuzzSubtitles(f *testing.F) {
	fuzzReader(f, func(c Corpus, source *file, out *collector) error {
		return c.readSubtitles(source, fileOf(srtOf(at(1, 2, "One"))), out)
	}, srtOf(at(1, 2, "<b>一</b>\n二")))
}
