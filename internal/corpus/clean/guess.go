package clean

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/abadojack/whatlanggo"
	"golang.org/x/text/unicode/norm"

	"chorus/internal/corpus/language"
)

const (
	// Trigrams say little of fewer words than minGuessWords, and no more after maxGuessBytes.
	minGuessWords = 5
	maxGuessBytes = 400
	// In a rival's own prose at least one word in so many is a function word.
	wordsPerFunctionWord = 8
)

// functionWords are common in their language and rare in most others. These languages are the rivals: the ones that
// can be found in a column of the same script.
var functionWords = map[whatlanggo.Lang]string{
	whatlanggo.Eng: "the and of to is are were that this with you it not be have has from by or for he she they we what can if at " +
		"my his your how when does cannot must could should would",
	whatlanggo.Deu: "der die das und ist nicht ein eine einen mit von zu dem für auf ich sie wird werden sind oder auch sich im kann",
	whatlanggo.Fra: "le les et est une pour pas dans qui au sur avec ce vous sont être du à",
	whatlanggo.Spa: "el los las y del una por con es para está pero más como su",
	whatlanggo.Por: "não uma em com da é ao são foi mais você para",
	whatlanggo.Ita: "il di che è della gli sono questo nel alla essere",
	whatlanggo.Nld: "het een van niet voor zijn wordt ik naar worden",
	whatlanggo.Pol: "nie się jest że dla jak być przez lub",
	whatlanggo.Swe: "och är att inte för ett från",
	whatlanggo.Tur: "bir ve bu için ile değil olarak",
	whatlanggo.Ind: "yang dan tidak untuk dengan ini dari",
	whatlanggo.Rus: "что это как или он она они был было если только быть из его вы мы и с",
	whatlanggo.Ukr: "і що це як або є від з якщо",
}

// alphabets has the letters of each rival beyond a to z, with those of its common loans.
var alphabets = map[whatlanggo.Lang]string{
	whatlanggo.Eng: "éïè", whatlanggo.Deu: "äöüßé", whatlanggo.Fra: "àâæçéèêëîïôœùûüÿ", whatlanggo.Spa: "áéíóúüñºª",
	whatlanggo.Por: "áàâãçéêíóôõúüºª", whatlanggo.Ita: "àèéìíîòóùú", whatlanggo.Nld: "áéèëíïóöúüê", whatlanggo.Pol: "ąćęłńóśźż",
	whatlanggo.Swe: "åäöé", whatlanggo.Tur: "çğıöşüâîû", whatlanggo.Ind: "é",
	whatlanggo.Rus: "абвгдеёжзийклмнопрстуфхцчшщъыьэюя", whatlanggo.Ukr: "абвгґдеєжзиіїйклмнопрстуфхцчшщьюя",
}

// rivalSet has a bit for each rival, by its place in rivals.
type rivalSet uint32

var (
	rivals       = slices.Sorted(maps.Keys(functionWords))
	rivalsOfWord = indexFunctionWords()
)

func indexFunctionWords() map[string]rivalSet {
	index := map[string]rivalSet{}
	for place, rival := range rivals {
		for word := range strings.FieldsSeq(functionWords[rival]) {
			index[word] |= 1 << place
		}
	}
	return index
}

// guesser tells languages of one script apart. whatlanggo alone is often sure and wrong about a single sentence, and
// takes a hundred times as long as the other rules, so it only confirms what function words suggest.
type guesser struct {
	expected whatlanggo.Lang
	own      rivalSet // empty if the expected language is no rival
}

// newGuesser returns nil for a language that whatlanggo lacks, or that shares its script with no rival.
func newGuesser(tag string) *guesser {
	known := whatlangOf(tag)
	if known < 0 || language.ScriptOf(tag).Set()&(latin|cyrillic) == 0 {
		return nil
	}
	g := &guesser{expected: known}
	if place := slices.Index(rivals, known); place >= 0 {
		g.own = 1 << place
	}
	return g
}

// whatlangOf returns -1 for a language that whatlanggo lacks. Its codes go through Base too, which turns nb into no.
func whatlangOf(tag string) whatlanggo.Lang {
	base := language.Base(tag)
	for _, known := range slices.Sorted(maps.Keys(whatlanggo.Langs)) {
		if language.Base(known.Iso6391()) == base || known.Iso6393() == base {
			return known
		}
	}
	return -1
}

// SeemSwapped reports whether the trigrams of many sources are clearly more like the language to, and those of their
// targets more like from. Taken together they can tell of words and labels, which are each too short for WrongLanguage.
func SeemSwapped(sources, targets, from, to string) bool {
	const minBytes, minConfidence = 256, 0.6 // below either, short lists and close languages mislead
	source, target := whatlangOf(from), whatlangOf(to)
	isIn := func(text string, want whatlanggo.Lang) bool {
		guess := whatlanggo.DetectWithOptions(text, whatlanggo.Options{Whitelist: map[whatlanggo.Lang]bool{source: true, target: true}})
		return guess.Lang == want && guess.Confidence >= minConfidence
	}
	return len(sources)+len(targets) >= minBytes && source != target && isIn(sources, target) && isIn(targets, source)
}

// refuses reports whether a text has function words of a rival and none of its own, and its trigrams agree.
func (g *guesser) refuses(text string) bool {
	if strings.Count(text, " ") < minGuessWords-1 {
		return false
	}
	var buffer [2 * maxGuessBytes]byte
	words, count, suspects := buffer[:0], 0, rivalSet(0)
	for word := range plainWords(text) {
		if count == 0 {
			word = strings.ToLower(word)
		}
		if suspects |= rivalsOfWord[word]; suspects&g.own != 0 {
			return false
		}
		if words, count = append(append(words, word...), ' '), count+1; len(words) > maxGuessBytes {
			break
		}
	}
	for place, rival := range rivals {
		if count < minGuessWords || suspects&(1<<place) == 0 {
			continue
		}
		// A language with no function words here cannot vouch for its text, and whatlanggo may know it badly, as it does
		// Yoruba. So the text must be like the rival, and not just more so than like that language.
		text, unvouched := string(words), g.own == 0
		if unvouched && !resembles(place, text) || !g.surelyPrefers(rival, text) {
			continue
		}
		if !unvouched || whatlanggo.DetectLang(text) == rival {
			return true
		}
	}
	return false
}

// resembles reports whether words are spelt in a rival's alphabet, names apart, and enough of them are its function words.
func resembles(place int, words string) bool {
	isForeign := func(r rune) bool {
		return r > unicode.MaxASCII && r != '’' && !strings.ContainsRune(alphabets[rivals[place]], r)
	}
	var all, functional int
	for word := range strings.FieldsSeq(norm.NFC.String(words)) {
		if first, _ := utf8.DecodeRuneInString(word); unicode.IsUpper(first) {
			continue
		}
		if strings.ContainsFunc(word, isForeign) && all > 0 { // the first word may be a name too
			return false
		}
		if all++; rivalsOfWord[word]&(1<<place) != 0 {
			functional++
		}
	}
	return functional*wordsPerFunctionWord >= all
}

func (g *guesser) surelyPrefers(rival whatlanggo.Lang, text string) bool {
	candidates := whatlanggo.Options{Whitelist: map[whatlanggo.Lang]bool{g.expected: true, rival: true}}
	if guess := whatlanggo.DetectWithOptions(text, candidates); guess.Lang != rival || guess.Confidence < 1 {
		return false
	}
	// The rival wins unopposed if whatlanggo knows the expected language only in another script.
	delete(candidates.Whitelist, rival)
	return whatlanggo.DetectLangWithOptions(text, candidates) == g.expected
}

func isEnglish(text string) bool {
	return resembles(slices.Index(rivals, whatlanggo.Eng), text) && whatlanggo.DetectLang(text) == whatlanggo.Eng
}
