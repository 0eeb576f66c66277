package main

import (
	"strings"
	"testing"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
)

func TestStatusIsTrueStraightAfterADeployOrARepair(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	keeping := func(store string) *wadi.App {
		app := wadi.New("shelves")
		app.Stage("keep", wadi.Table(wadi.NewTopic("in", codec.String(), codec.String()), wadi.NewStore(store, codec.String(), codec.String())))
		return app
	}
	expect := func(line string, code int, want string) {
		t.Helper()
		if output, got := runLine(t.Context(), strings.Fields(line)...); got != code || !strings.Contains(output, want) {
			t.Fatalf("wadi %s: got %d and %s, want %d and %q", line, got, output, code, want)
		}
	}
	test := local.Start(t, keeping("old"), local.Announce(), local.Partitions(1))
	expect("status", 0, "1 idle")
	if err := test.Deploy(t.Context(), local.InProcess(keeping("new"))); err != nil {
		t.Fatal(err)
	}
	expect("status", 4, "wadi adopt store old new")
	expect("adopt store old new", 0, "Done")
	expect("status", 0, "1 idle")
}
