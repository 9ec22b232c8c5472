package align

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"chorus/internal/corpus/align"
)

// measureChapters aligns each chapter alone, and then each one's source with the next one's target.
func (b *bench) measureChapters(ctx context.Context, folder string) error {
	chapters, err := loadChapters(folder)
	if err != nil {
		return err
	}
	var all, kept tally
	var mostlyWrong, mostlyLost, invented int
	for i, chapter := range chapters {
		found, err := b.align(ctx, chapter)
		if err != nil {
			return err
		}
		var own tally
		own.count(keptOf(found[0]), chapter.links, false)
		kept.count(keptOf(found[0]), chapter.links, false)
		all.count(found[0], chapter.links, false)
		if 2*own.right < own.found {
			mostlyWrong++
		}
		if 4*own.found < own.wanted {
			mostlyLost++
		}
		mismatched := trial{texts: [2]align.Text{chapter.texts[0], chapters[(i+1)%len(chapters)].texts[1]}}
		if found, err = b.align(ctx, mismatched); err != nil {
			return err
		}
		invented += len(keptOf(found[0]))
		if b.verbose {
			fmt.Printf("chapter %2d: %3d true pairs, %3d kept, %3d right; with the next one's target %3d kept\n", i+1, own.wanted, own.found, own.right, len(keptOf(found[0])))
		}
	}
	fmt.Printf("%d chapters: P %.3f  R %.3f  F1 %.3f  kept by default P %.3f  R %.3f\n", len(chapters), all.precision(), all.recall(), all.f1(), kept.precision(), kept.recall())
	fmt.Printf("%d keep mostly wrong pairs, and %d keep under a quarter; mismatched chapters give %d pairs\n", mostlyWrong, mostlyLost, invented)
	return nil
}

// loadChapters reads the alignments of InterText: a file of links, which names a file of sentences for each side.
func loadChapters(folder string) ([]trial, error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*_"+from+".*_"+to+".xml"))
	if err != nil || len(paths) < 2 {
		return nil, errors.Join(err, fmt.Errorf("%s needs two or more files named *_%s.*_%s.xml", folder, from, to))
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
		if err := readXML(path, &group); err != nil {
			return nil, err
		}
		sources, sourcesErr := readSentences(filepath.Join(folder, group.From))
		targets, targetsErr := readSentences(filepath.Join(folder, group.To))
		if err := errors.Join(sourcesErr, targetsErr); err != nil {
			return nil, err
		}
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
	return chapters, nil
}

func readSentences(path string) (byID map[string]string, err error) {
	var text struct {
		Sentences []struct {
			ID   string `xml:"id,attr"`
			Text string `xml:",chardata"`
		} `xml:"p>s"`
	}
	byID, err = map[string]string{}, readXML(path, &text)
	for _, s := range text.Sentences {
		byID[s.ID] = s.Text
	}
	return byID, err
}

func readXML(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return xml.Unmarshal(data, into)
}
