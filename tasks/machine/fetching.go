package machine

import (
	"slices"
	"time"
)

// pollPatience is how long tasks wait for a slow broker's part of a poll.
const pollPatience = 50 * time.Millisecond

// fetching paces fetches with commits. While steady input is taken as fast as it comes, fetching more often than
// the lease commits would get no record out sooner. So a round is: poll each broker once, work, commit, and pause.
//
// No record is taken during a pause or a poll, or a task could overtake an earlier record of an input that has yet to answer.
type fetching struct {
	round roundPart
	// until is when this part of the round ends at the latest.
	until time.Time
}

type roundPart int8

const (
	unpaced roundPart = iota
	paused
	polling
	working
)

func (f *fetching) withholds() bool { return f.round == paused || f.round == polling }

// pause begins a round, as a commit of steady input starts.
func (l *Lease) pause(c *clock) {
	if l.withholds() || l.ended != "" || l.order.Gather > 0 || slices.ContainsFunc(l.tasks, func(t *Task) bool { return !t.resting() }) {
		return
	}
	if l.round == unpaced {
		l.actions = append(l.actions, Pause{})
	}
	l.fetching = fetching{paused, c.now.Add(l.order.CommitInterval)}
	c.reached(l.until)
}

func (l *Lease) paceFetches(c *clock) {
	if l.round == paused && c.reached(l.until) {
		l.fetching, l.actions = fetching{polling, c.now.Add(pollPatience)}, append(l.actions, Poll{})
	}
	if l.round == polling && c.reached(l.until) {
		l.Polled(c.now)
	}
}

// Polled tells that a Poll has been answered.
func (l *Lease) Polled(now time.Time) {
	if l.round == polling {
		l.fetching = fetching{working, now.Add(l.order.CommitInterval)}
	}
}

// considerResuming ends the rounds when one brought more input than one fetch holds, or none, or takes too long.
func (l *Lease) considerResuming(c *clock) {
	if l.round != working {
		return
	}
	hungry := slices.ContainsFunc(l.tasks, func(t *Task) bool { return t.phase < running || (t.phase == running && t.run.Input == Starved) })
	fed := slices.ContainsFunc(l.tasks, func(t *Task) bool { return t.phase == running && (t.doing != None || !t.finished()) })
	if hungry || !fed || c.reached(l.until) {
		l.fetching, l.actions = fetching{}, append(l.actions, Resume{})
	}
}
