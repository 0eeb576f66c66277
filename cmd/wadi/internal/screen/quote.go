package screen

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// NeedsQuotes reports whether text would be misread, or a terminal would obey it. Plain means that it is not JSON.
func NeedsQuotes(text []byte, plain bool) bool {
	unprintable := !utf8.Valid(text) || bytes.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
	return unprintable || (plain && (len(text) == 0 || text[0] == '"' || len(bytes.TrimSpace(text)) < len(text)))
}
