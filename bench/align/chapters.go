package align

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"chorus/bench/must"
	"chorus/internal/corpus/align"
)

// measureChapters aligns each chapter alone, and then each one's source with the next one's target.
func (b *bench) measureChapters(folder string) {
	chapters := loadChapters(folder)
	var all, kept tally
	var mostlyWrong, mostlyLost, invented int
	for i, chapter := range chapters {
		found := b.align(chapter)[0]
		var own tally
		own.count(keptOf(found), chapter.links, false)
		kept.count(keptOf(found), chapter.links, false)
		all.count(found, chapter.links, false)
		if 2*own.right < own.found {
			mostlyWrong++
		}
		if 4*own.found < own.wanted {
			mostlyLost++
		}
		mismatched := trial{texts: [2]align.Text{chapter.texts[0], chapters[(i+1)%len(chapters)].texts[1]}}
		invented += len(keptOf(b.align(mismatched)[0]))
	}
	fmt.Printf("%d chapters: P %.3f  R %.3f  F1 %.3f  kept by default P %.3f  R %.3f\n", len(chapters), all.precision(), all.recall(), all.f1(), kept.precision(), kept.recall())
	fmt.Printf("%d keep mostly wrong pairs, and %d keep under a quarter; mismatched chapters give %d pairs\n", mostlyWrong, mostlyLost, invented)
}

// loadChapters reads the alignments of InterText: a file of links, which names a file of sentences for each side.
func loadChapters(folder string) []trial {
	paths := must.Get(filepath.Glob(filepath.Join(folder, "*_"+from+".*_"+to+".xml")))
	if len(paths) < 2 {
		must.Failf("%s needs two or more files named *_%s.*_%s.xml", folder, from, to)
	}
	chapters := make([]trial, len(paths))
	for i, path := range paths {
		var group struct {
			From  string `xml:"fromDoc,attr"`
			To    string `xml:"toDoc,attr"`
			Links []struct {
				Targets string `xml:"xtargets,attr"`
			} `xml:"link"`
		}
		readXML(path, &group)
		sources, targets := readSentences(filepath.Join(folder, group.From)), readSentences(filepath.Join(folder, group.To))
		for _, link := range group.Links {
			var sides [2][]string
			targetIDs, sourceIDs, _ := strings.Cut(link.Targets, ";")
			for id := range strings.FieldsSeq(sourceIDs) {
				sides[0] = append(sides[0], sources[id])
			}
			for id := range strings.FieldsSeq(targetIDs) {
				sides[1] = append(sides[1], targets[id])
			}
			chapters[i].add(sides)
		}
	}
	return chapters
}

func readSentences(path string) (byID map[string]string) {
	var text struct {
		Sentences []struct {
			ID   string `xml:"id,attr"`
			Text string `xml:",chardata"`
		} `xml:"p>s"`
	}
	readXML(path, &text)
	byID = map[string]string{}
	for _, s := range text.Sentences {
		byID[s.ID] = s.Text
	}
	return byID
}

func readXML(path string, into any) { must.Do(xml.Unmarshal(must.Get(os.ReadFile(path)), into)) }
