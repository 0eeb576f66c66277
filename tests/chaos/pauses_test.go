package main

import (
	"testing"
	"time"
)

func TestLongestPause(t *testing.T) {
	at := func(seconds ...int64) (times []time.Time) {
		for _, s := range seconds {
			times = append(times, time.Unix(s, 0))
		}
		return times
	}
	in := incident{began: time.Unix(10, 0), ended: time.Unix(20, 0)}
	for name, c := range map[string]struct {
		writes progress
		want   float64
	}{
		"counts from the fault":              {progress{at(1, 15, 17, 19, 21)}, 5},
		"may start after the fault":          {progress{at(11, 12, 18, 20)}, 6},
		"may outlast the incident":           {progress{at(11, 12, 25)}, 13},
		"is not one after the incident":      {progress{at(12, 14, 16, 18, 20, 99)}, 2},
		"is the worst partition's":           {progress{at(12, 14, 16, 18, 20), at(17, 20)}, 7},
		"is the whole incident if none came": {progress{at(5)}, 10},
	} {
		if got := c.writes.longestPause(in); got.Seconds() != c.want {
			t.Errorf("a pause %s: got %v, want %vs", name, got, c.want)
		}
	}
}
