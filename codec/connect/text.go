package connect

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// unquote returns the text of a JSON string. It refuses broken Unicode, since mending that would make different strings equal.
func unquote(raw string) (text string, ok bool) {
	if !strings.HasPrefix(raw, `"`) || !utf8.ValidString(raw) {
		return "", false
	}
	if !strings.Contains(raw, `\`) {
		return raw[1 : len(raw)-1], true
	}
	// Half a surrogate pair comes out as a replacement character that was not written.
	const replacement = "\uFFFD"
	text = gjson.Parse(raw).Str
	n := strings.Count(text, replacement)
	return text, n == 0 || n <= strings.Count(raw, replacement)+strings.Count(strings.ToLower(raw), `\ufffd`)
}

var escapes = map[rune]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

// appendQuoted escapes valid UTF-8 just as JsonConverter does, so that a key gets the same bytes, and so the same partition.
func appendQuoted(buf []byte, text string) []byte {
	buf = append(buf, '"')
	start := 0
	for i, r := range text {
		if r >= ' ' && r != '"' && r != '\\' && r <= 0xFFFF {
			continue
		}
		buf = append(buf, text[start:i]...)
		start = i + utf8.RuneLen(r)
		if short, found := escapes[r]; found {
			buf = append(buf, short...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			buf = fmt.Appendf(buf, `\u%04X`, unit)
		}
	}
	return append(append(buf, text[start:]...), '"')
}
