package usertext

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Addresses reports whether text has @alias as a word of its own, and not inside an e-mail address or a longer name.
// Both must be folded. Only ASCII continues a word, since many scripts put no space after a name.
func Addresses(text, alias string) bool {
	inWord := func(r rune) bool {
		return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_')
	}
	for {
		before, after, found := strings.Cut(text, "@"+alias)
		if !found {
			return false
		}
		last, _ := utf8.DecodeLastRuneInString(before)
		next, _ := utf8.DecodeRuneInString(after)
		if !inWord(last) && !inWord(next) {
			return true
		}
		text = after
	}
}
