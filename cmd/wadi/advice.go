package main

import (
	"regexp"
	"slices"
)

// quotedCommand takes no character that a shell would act on.
var quotedCommand = regexp.MustCompile("`(wadi [a-zA-Z0-9 ._/:=@+-]+)`")

// commandsIn returns the wadi commands that a text names, aimed at the target.
func (t *target) commandsIn(text string) (commands []string) {
	for _, match := range quotedCommand.FindAllStringSubmatch(text, -1) {
		if command := match[1] + t.flags; !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}
