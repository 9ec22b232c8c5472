package vocab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"
)

// maxRuleBytes bounds both sides of a rule of normalisation, and a piece, so that time grows only with the text.
const maxRuleBytes = 512

// normalizer prepares text for cutting as a SentencePiece NormalizerSpec says.
type normalizer struct {
	rules   charsMap
	symbols symbols // pass unchanged
	// space is what stands for a space in pieces. before and after are added to any text.
	space, before, after string
	squeeze              bool
}

func (n *normalizer) normalize(text string) string {
	for n.squeeze && text != "" {
		replacement, size := n.next(text)
		if replacement != " " {
			break
		}
		text = text[size:]
	}
	if text == "" {
		return ""
	}
	var out strings.Builder
	out.Grow(2 * len(text))
	out.WriteString(n.before)
	for afterSpace := true; text != ""; {
		replacement, size := n.next(text)
		text = text[size:]
		if n.squeeze && afterSpace {
			replacement = strings.TrimLeft(replacement, " ")
		}
		if replacement != "" {
			out.WriteString(replacement)
			afterSpace = strings.HasSuffix(replacement, " ")
		}
	}
	text = strings.ReplaceAll(out.String(), " ", n.space)
	if n.squeeze {
		text = strings.TrimRight(text, n.space)
	}
	return text + n.after
}

// next returns what replaces the first size bytes of text.
func (n *normalizer) next(text string) (replacement string, size int) {
	if size = n.symbols.match(text); size > 0 {
		return text[:size], size
	}
	if replacement, size = n.rules.match(text); size > 0 {
		return replacement, size
	}
	r, size := utf8.DecodeRuneInString(text)
	if r == utf8.RuneError {
		return string(r), size
	}
	return text[:size], size
}

// symbols are user-defined pieces. Each prefix of one is a key, which is true if it is a whole symbol.
type symbols map[string]bool

func (s symbols) add(symbol string) {
	for end := 1; end <= len(symbol); end++ {
		s[symbol[:end]] = s[symbol[:end]] || end == len(symbol)
	}
}

// match returns the length of the longest symbol with which text begins, or 0.
func (s symbols) match(text string) (size int) {
	for end := 1; end <= len(text); end++ {
		whole, ok := s[text[:end]]
		if !ok {
			break
		}
		if whole {
			size = end
		}
	}
	return size
}

// charsMap is a precompiled_charsmap: a double-array trie in the layout of darts-clone, whose values are offsets of
// replacements that end in NUL.
type charsMap struct {
	nodes        []trieNode
	replacements string
}

// trieNode is a value if its top bit is set. Otherwise its children lie at its index ^ offset ^ their label, and
// its value, if it has one, at its index ^ offset.
type trieNode uint32

const valueBit = 1 << 31

func (n trieNode) label() uint32  { return uint32(n) & (valueBit | 0xFF) }
func (n trieNode) hasValue() bool { return n&(valueBit|1<<8) == 1<<8 }
func (n trieNode) value() int     { return int(n &^ valueBit) }
func (n trieNode) offset() int    { return int(n>>10) << (n >> 9 & 1 * 8) }

func parseCharsMap(blob []byte) (charsMap, error) {
	if len(blob) == 0 {
		return charsMap{}, nil
	}
	damaged := errors.New("its rules of normalisation are damaged")
	if len(blob) < 4 {
		return charsMap{}, damaged
	}
	size, blob := int(binary.LittleEndian.Uint32(blob)), blob[4:]
	if size == 0 || size%4 != 0 || size >= len(blob) || blob[len(blob)-1] != 0 {
		return charsMap{}, damaged
	}
	m := charsMap{make([]trieNode, size/4), string(blob[size:])}
	for i := range m.nodes {
		m.nodes[i] = trieNode(binary.LittleEndian.Uint32(blob[4*i:]))
	}
	for i, node := range m.nodes {
		if at := i ^ node.offset(); node.hasValue() && (at >= len(m.nodes) || m.nodes[at].value() >= len(m.replacements)) {
			return charsMap{}, damaged
		}
	}
	for replacement := range bytes.SplitSeq(blob[size:], []byte{0}) {
		if len(replacement) > maxRuleBytes {
			return charsMap{}, damaged
		}
	}
	return m, nil
}

// match applies the longest rule that fits the start of text. The size is 0 if none does.
func (m charsMap) match(text string) (replacement string, size int) {
	if m.nodes == nil {
		return "", 0
	}
	at := m.nodes[0].offset()
	for i := range min(len(text), maxRuleBytes) {
		if at ^= int(text[i]); at >= len(m.nodes) || m.nodes[at].label() != uint32(text[i]) {
			break
		}
		node := m.nodes[at]
		if at ^= node.offset(); node.hasValue() {
			replacement, _, _ = strings.Cut(m.replacements[m.nodes[at].value():], "\x00")
			size = i + 1
		}
	}
	return replacement, size
}
