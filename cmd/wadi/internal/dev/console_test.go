package dev

import (
	"strings"
	"testing"
)

func TestAHaltsCauseCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	newConsole(&out, false).logger().Error("task halted", "task", "count/0", "cause", "bad\x1b[2J\rkey\nHALTED other/1")
	if want := "HALTED count/0: bad [2J key\n  | HALTED other/1\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
