package machine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A quickShell answers each of a lease's actions a millisecond later. Every fetch brings each task a record.
type quickShell struct {
	*Lease
	now     time.Time
	paused  bool
	fetched []bool
	// input is how a task's run ends, and commitErr how a commit does.
	input     Input
	commitErr error
	// log holds the kinds of action, with each run of one kind given once.
	log []string
}

func newQuickShell(gather time.Duration, warm ...bool) *quickShell {
	s := &quickShell{now: time.Unix(100, 0), input: Dry, fetched: make([]bool, len(warm))}
	order := Order{CommitInterval: 25 * time.Millisecond, Gather: gather, Blocks: []BlockOrder{{Warm: true}}}
	order.Timetable = Plan(s.now, s.now.Add(time.Minute), 60*time.Millisecond)
	for i, warm := range warm {
		order.Tasks, order.Blocks[0].Tasks = append(order.Tasks, TaskOrder{Warm: warm, Gather: gather}), append(order.Blocks[0].Tasks, i)
	}
	s.Lease = NewLease(s.now, order)
	return s
}

func (s *quickShell) run() string {
	for !s.Over() {
		actions, _ := s.Step(s.now)
		s.now = s.now.Add(time.Millisecond)
		for _, action := range actions {
			s.perform(action)
		}
		if !s.paused {
			s.fetch()
		}
	}
	return strings.Join(slices.Compact(s.log), " ")
}

func (s *quickShell) fetch() {
	for i := range s.fetched {
		s.fetched[i] = true
		s.Wake(i)
	}
}

func (s *quickShell) perform(action Action) {
	name := strings.TrimPrefix(fmt.Sprintf("%T", action), "machine.")
	switch a := action.(type) {
	case Do:
		name = a.Kind.String()
		result := Result{Sealed: a.Kind == Seal && s.tasks[a.Task].run.Moved}
		if a.Kind == Work {
			result.Run, s.fetched[a.Task] = Run{Input: s.input, Moved: s.fetched[a.Task] || s.tasks[a.Task].run.Moved}, false
		}
		s.Did(s.now, a.Task, result)
	case Fence:
		s.Fenced(a.Block, nil)
	case Read:
		s.Placed(a.Block, make([]error, len(a.Tasks)))
	case Commit:
		s.Committed(a.Block, s.commitErr, false)
	case Confirm:
		s.Confirmed(a.Block, nil)
	case Pause, Resume:
		s.paused = action == Pause{}
	case Poll:
		s.fetch()
		s.Polled(s.now)
	}
	s.log = append(s.log, name)
}

func TestAWarmLeaseFetchesOnlyOnceItsTasksAreOpen(t *testing.T) {
	if got := newQuickShell(0, true, true).run(); !strings.HasPrefix(got, "Pause Open Resume Work") {
		t.Errorf("a warm lease does: %s", got)
	}
	if got := newQuickShell(0, true, false).run(); strings.HasPrefix(got, "Pause") {
		t.Errorf("a warm task waits for a cold one: %s", got)
	}
}

func TestALeaseThatGathersInputFetchesAndCommitsOnce(t *testing.T) {
	want := "Pause Open Poll Work Seal Commit Settle Stop Seal Close Confirm"
	if got := newQuickShell(time.Second, true, true).run(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	backlog := newQuickShell(time.Second, true, true)
	backlog.input = Starved
	if got := backlog.run(); !strings.Contains(got, "Resume Work") {
		t.Errorf("with more input than one fetch holds, it does: %s", got)
	}
}

func TestAFailedCommitIsItsBlocksAndNoTasksOwn(t *testing.T) {
	s := newQuickShell(0, true, true)
	s.commitErr = errors.New("no answer")
	s.run()
	for task := range 2 {
		if got := s.Outcome(task); !errors.Is(got.Err, s.commitErr) || !got.WithBlock {
			t.Errorf("task %d ends with %+v", task, got)
		}
	}
}
