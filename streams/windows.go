package streams

import (
	"time"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Windows says how records are grouped in time. Times are whole milliseconds.
type Windows struct {
	kind windowKind
	// size is a window's length, or a session's gap.
	size, advance, grace, idle time.Duration
	final                      bool
}

type windowKind int

const (
	hopping windowKind = iota
	sliding
	sessions
)

// Tumbling returns windows that follow each other from 1970 on. Each holds its start, but not its end.
func Tumbling(size time.Duration) Windows { return Hopping(size, size) }

// Hopping is like [Tumbling] with a window starting every advance, so that they overlap.
func Hopping(size, advance time.Duration) Windows { return Windows{size: size, advance: advance} }

// Sliding returns a window for each distinct set of a key's records that lie within size of each other. Each holds both its ends.
func Sliding(size time.Duration) Windows { return Windows{kind: sliding, size: size} }

// Sessions returns windows that run from a key's first record to its last, as long as none is more than gap after the one before.
func Sessions(gap time.Duration) Windows { return Windows{kind: sessions, size: gap} }

// Grace keeps each window open for records that come this much out of order. The default is none.
func (w Windows) Grace(grace time.Duration) Windows {
	w.grace = grace
	return w
}

// Final gives each window's result once, when it closes, in place of every update.
func (w Windows) Final() Windows {
	w.final = true
	return w
}

// CloseWhenIdle is like Final, and lets windows close although no later record
// comes: once a task's input has been quiet for the given time, event time is
// taken to have gone on with the wall clock. A record that then comes for a closed window is late.
func (w Windows) CloseWhenIdle(after time.Duration) Windows {
	w.final, w.idle = true, after
	return w
}

// maxWindowsPerRecord keeps a slip of the unit from making millions of windows.
const maxWindowsPerRecord = 100_000

func (w Windows) check(b *program.Builder, store string) {
	b.Millis("the window size or gap of "+store, w.size, time.Millisecond)
	b.Millis("the grace of "+store, w.grace, 0)
	if w.kind == hopping {
		b.Millis("the advance of "+store, w.advance, time.Millisecond)
		if w.advance > w.size || w.size > w.advance*maxWindowsPerRecord {
			b.Mistake("the windows of %s are %v long and %v apart: use an advance no longer than the size, and at least 1/%d of it", store, w.size, w.advance, maxWindowsPerRecord)
		}
	}
}

// lifetime is how long after the time that orders it a window closes: its start, or a session's end.
func (w Windows) lifetime() int64 {
	lifetime := (w.size + w.grace).Milliseconds()
	if w.kind != hopping {
		lifetime++ // These hold their ends.
	}
	return lifetime
}

func (w Windows) retention() time.Duration {
	switch {
	case w.kind == sliding && w.final:
		return 2*w.size + w.grace + time.Millisecond // Kafka Streams' store for final results reaches this much further back.
	case w.kind == sliding:
		return 2*w.size + w.grace
	}
	return w.size + w.grace
}

func (w Windows) layout() topology.Layout {
	if w.kind == sessions {
		return topology.Session
	}
	return topology.Window
}

// A Window is a stretch of time.
type Window struct{ Start, End time.Time }
