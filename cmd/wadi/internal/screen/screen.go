// Package screen makes an app's text safe to print on a terminal.
package screen

import (
	"strings"
	"unicode"
)

// Indent sets off a text from the app. It drops what a terminal would act on, and marks
// each further line, so that none of it can pass for a command of ours.
func Indent(text, margin string) string {
	text = strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(text))
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin+"| ") + "\n"
}
