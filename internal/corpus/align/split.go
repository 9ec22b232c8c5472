package align

import sentences "chorus/internal/corpus/sentence"

// closers may follow the stop of a sentence.
const closers = "”’」』）》】)]"

// splitter cuts paragraphs into sentences.
type splitter struct{ sentences.Splitter }

func newSplitter(tag string) splitter { return splitter{sentences.NewSplitter(tag)} }

func (s splitter) split(paragraph string) []string { return s.Split(paragraph) }
