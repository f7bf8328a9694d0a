package sweep

import (
	"slices"
	"strings"
)

// pattern is a word divided at its placeholders. It is divided once, before any input is
// seen, so an input that looks like a placeholder stays as it is.
type pattern []piece

type piece struct {
	text string
	hole placeholder // follows the text, if it is set
}

func literal(word string) pattern { return pattern{{text: word}} }

func literals(words ...string) (patterns []pattern) {
	for _, word := range words {
		patterns = append(patterns, literal(word))
	}
	return patterns
}

// parseWords searches the words together, since what braces mean can depend on the words around them.
func parseWords(b *braces, words ...string) ([]pattern, error) {
	text, patterns, done := strings.Join(words, wordBreak), []pattern{nil}, 0
	for _, m := range append(b.find(text), mark{start: len(text)}) {
		if m.refusal != nil {
			return nil, m.refusal
		}
		parts := strings.Split(text[done:m.start], wordBreak)
		patterns[len(patterns)-1] = append(patterns[len(patterns)-1], piece{text: parts[0]})
		patterns = append(patterns, literals(parts[1:]...)...)
		last := patterns[len(patterns)-1]
		last[len(last)-1].hole, done = m.hole, m.end
	}
	return patterns, nil
}

func (p pattern) has(test func(placeholder) bool) bool {
	return slices.ContainsFunc(p, func(p piece) bool { return test(p.hole) })
}

// appendWords fills in the word. As in GNU parallel, each value after a placeholder's first starts a new
// word, and a word with nothing but placeholders that have no value is left out.
func (p pattern) appendWords(words []string, f filling) []string {
	word, exists := "", !p.has(placeholder.isSet)
	for _, piece := range p {
		word += piece.text
		for i, value := range piece.hole.values(f) {
			if i > 0 {
				words, word = append(words, word), ""
			}
			word, exists = word+value, true
		}
	}
	if exists || word != "" {
		words = append(words, word)
	}
	return words
}

// appendForEach repeats the word for each value, as GNU parallel does with -N.
func (p pattern) appendForEach(words []string, f filling) []string {
	one := slices.Clone(p)
	for column := range f.Values {
		for i := range p {
			if p[i].hole.isAll() {
				one[i].hole.column = column + 1
			}
		}
		words = one.appendWords(words, f)
	}
	return words
}
