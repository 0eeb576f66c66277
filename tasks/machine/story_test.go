package machine

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	ms       = time.Millisecond
	interval = 20 * ms
)

var (
	errBroker  = errors.New("the broker is down")
	errHandler = errors.New("the record is bad")

	dry     = Result{Run: Run{Input: Dry}}
	took    = Result{Run: Run{Input: Dry, Moved: true, Done: 1}}
	more    = Result{Run: Run{Moved: true, Done: 1024}}
	starved = Result{Run: Run{Input: Starved}}
	batch   = Result{Sealed: true}
)

// A story tells a lease's machine of events, and checks the actions that follow each.
type story struct {
	*Lease
	t   *testing.T
	now time.Time
	// next is when the machine last asked to be called.
	next time.Time
}

// begin starts a lease of a minute with blocks of the given sizes. Change may alter its order.
func begin(t *testing.T, warm bool, change func(*Order), sizes ...int) *story {
	now := time.Unix(1e9, 0)
	order := Order{Timetable: Plan(now, now.Add(2*time.Minute), time.Minute), CommitInterval: interval, Linger: time.Hour}
	for _, size := range sizes {
		block := BlockOrder{Warm: warm}
		for range size {
			block.Tasks, order.Tasks = append(block.Tasks, len(order.Tasks)), append(order.Tasks, TaskOrder{Warm: warm})
		}
		order.Blocks = append(order.Blocks, block)
	}
	if change != nil {
		change(&order)
	}
	return &story{Lease: NewLease(now, order), t: t, now: now}
}

// resting starts a warm lease, and takes it to where no task has found input.
func resting(t *testing.T, change func(*Order), sizes ...int) *story {
	s := begin(t, true, change, sizes...)
	for _, result := range []Result{{}, dry} {
		s.Step(s.now)
		for i := range s.tasks {
			s.Did(s.now, i, result)
		}
	}
	return s
}

// then checks the next actions, such as "Work 0, Commit 0 [0 1]".
func (s *story) then(want string) {
	s.t.Helper()
	var got []string
	var actions []Action
	actions, s.next = s.Step(s.now)
	for _, action := range actions {
		text := strings.NewReplacer("machine.", "", "{}", "", "{", " ", "}", "").Replace(fmt.Sprintf("%T%v", action, action))
		if do, is := action.(Do); is {
			text = fmt.Sprint(do.Kind, " ", do.Task, map[bool]string{true: " lost"}[do.Lost && do.Kind == Close])
		}
		got = append(got, text)
	}
	if strings.Join(got, ", ") != want {
		s.t.Fatalf("got %q, want %q", strings.Join(got, ", "), want)
	}
}

func (s *story) did(task int, result Result, want string) {
	s.t.Helper()
	s.Did(s.now, task, result)
	s.then(want)
}

// after lets time pass. The machine must have asked to be called just then, and do nothing a moment sooner.
func (s *story) after(d time.Duration, want string) {
	s.t.Helper()
	s.now = s.now.Add(d - 1)
	s.then("")
	s.now = s.now.Add(1)
	if !s.next.Equal(s.now) {
		s.t.Fatalf("the machine asked to be called %v from when it is due", s.next.Sub(s.now))
	}
	s.then(want)
}

func (s *story) woke(task int, want string) {
	s.t.Helper()
	s.Wake(task)
	s.then(want)
}

func (s *story) committed(block int, err error, want string) {
	s.t.Helper()
	s.Committed(block, err, false)
	s.then(want)
}

// commitOne takes one record through a resting task whose block may commit at once, as far as the Commit.
func (s *story) commitOne(task int, want string) {
	s.t.Helper()
	s.woke(task, fmt.Sprint("Work ", task))
	s.now = s.now.Add(ms)
	s.did(task, took, fmt.Sprint("Seal ", task))
	s.did(task, batch, want)
}

func (s *story) ends(task int, want Outcome) {
	s.t.Helper()
	if got := s.Outcome(task); got != want {
		s.t.Fatalf("task %d ended with %+v, want %+v", task, got, want)
	}
}
