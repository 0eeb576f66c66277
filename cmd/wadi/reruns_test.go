package main

import (
	"regexp"
	"testing"

	"github.com/wadi-streams/wadi/internal/status"
)

func TestStatusShowsRerunsOnceThereAreAny(t *testing.T) {
	app := status.App{Active: true, Ready: true, Tasks: []status.Task{{Phase: status.Running, Tally: status.Tally{Reruns: 1200}}}}
	if got := new(target).renderStatus(app, false); !regexp.MustCompile(`BAD  RERUNS\n.* 1,200\n`).MatchString(got) {
		t.Error(got)
	}
}
