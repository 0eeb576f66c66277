package main

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// quotedCommand takes no character that a shell would act on.
var quotedCommand = regexp.MustCompile("`(wadi [a-zA-Z0-9 ._/:+-]+)`")

// commandsIn returns the wadi commands that a text names, aimed at the target.
func (t *target) commandsIn(text string) (commands []string) {
	for _, match := range quotedCommand.FindAllStringSubmatch(text, -1) {
		if command := match[1] + t.flags; !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

// indent sets off a text from the app. It drops what a terminal would act on, and marks
// each further line, so that none of it can pass for a command of ours.
func indent(text, margin string) string {
	text = strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(text))
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin+"| ") + "\n"
}
