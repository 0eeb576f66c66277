package lambdahost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

// Launcher starts the function's code in a sandbox. It is a [Command] or an [InProcess].
type Launcher interface {
	// launch starts a runtime without waiting for its init. The runtime calls
	// p.next and p.reply in turn until p.life ends, then closes p.exited.
	launch(p *process) (runner, error)
}

// runner is the part of a process that differs between launchers.
type runner interface {
	pid() int
	setIdle(bool)   // between invocations
	setFrozen(bool) // in the middle of one
	usage() (cpu time.Duration, peakRSS int64)
}

// process is one life of the function's code, from init to its end.
type process struct {
	sandbox, dir, arn string
	cfg               Config
	runner            runner

	life    context.Context // its cause is a *FunctionError, unless the host closed
	end     context.CancelCauseFunc
	ready   chan struct{}
	calls   chan call
	replies chan outcome
	exited  chan struct{}

	freezeNow chan time.Duration // read only while an invocation runs
}

type call struct {
	Invocation
	deadline time.Time
}

type outcome struct {
	payload []byte
	err     *FunctionError
}

func failure(err *FunctionError) outcome {
	payload, _ := json.Marshal(err) // two strings always marshal
	return outcome{payload, err}
}

func newProcess(host context.Context, s *sandbox, cfg Config, arn string) *process {
	life, end := context.WithCancelCause(host)
	return &process{
		sandbox: s.id, dir: s.dir, arn: arn, cfg: cfg, life: life, end: end,
		ready: make(chan struct{}), calls: make(chan call), replies: make(chan outcome), exited: make(chan struct{}),
		freezeNow: make(chan time.Duration),
	}
}

func (p *process) alive() bool { return p != nil && p.life.Err() == nil }

// fail ends the process. The first reason given is the one reported.
func (p *process) fail(kind, message string) { p.end(&FunctionError{kind, message}) }

func (p *process) kill() { p.end(killed()) }

func killed() *FunctionError {
	return &FunctionError{"Runtime.ExitError", "Runtime exited with error: signal: killed"}
}

func (p *process) timeOut(phase string, after time.Duration) {
	p.fail("Sandbox.Timedout", fmt.Sprintf("%s timed out after %.2f seconds", phase, after.Seconds()))
}

// next is how the runtime waits for an invocation.
func (p *process) next() (call, bool) {
	if send(p.life, p.ready, struct{}{}) {
		select {
		case c := <-p.calls:
			return c, true
		case <-p.life.Done():
		}
	}
	return call{}, false
}

// reply is how the runtime answers one.
func (p *process) reply(out outcome) {
	if len(out.payload) > maxPayload {
		out = failure(&FunctionError{"Function.ResponseSizeTooLarge", fmt.Sprintf("Response payload size exceeded maximum allowed payload size (%d bytes).", maxPayload)})
	}
	send(p.life, p.replies, out)
}

// invoke hands c to the runtime and waits until that is idle again or has ended.
func (p *process) invoke(c call, fault Fault, freezes <-chan time.Duration, tell func(EventKind)) outcome {
	if !p.alive() {
		return p.lastWords()
	}
	timeout := p.cfg.Timeout
	if fault.TimeoutAfter > 0 {
		timeout = min(timeout, fault.TimeoutAfter)
	}
	defer time.AfterFunc(timeout, func() { p.timeOut("Task", timeout) }).Stop()
	if fault.KillAfter > 0 {
		defer time.AfterFunc(fault.KillAfter, p.kill).Stop()
	}
	var freezeDue <-chan time.Time
	if fault.FreezeFor > 0 {
		freezeDue = time.After(fault.FreezeAfter)
	}

	p.runner.setIdle(false)
	send(p.life, p.calls, c)
	for {
		select {
		case <-freezeDue:
			p.freeze(fault.FreezeFor, tell)
		case d := <-freezes:
			p.freeze(d, tell)
		case d := <-p.freezeNow:
			p.freeze(d, tell)
		case <-p.life.Done():
			return p.lastWords()
		case out := <-p.replies:
			// A handler that returns because its deadline passed races the timer, and must lose.
			if !time.Now().Before(c.deadline) {
				p.timeOut("Task", timeout)
				return p.lastWords()
			}
			select {
			case <-p.ready:
				p.runner.setIdle(true)
			case <-p.life.Done():
			}
			return out
		}
	}
}

func (p *process) freeze(d time.Duration, tell func(EventKind)) {
	p.runner.setFrozen(true)
	tell(SandboxFrozen)
	survived := async.Sleep(p.life, d)
	p.runner.setFrozen(false)
	if survived {
		tell(SandboxThawed)
	}
}

func (p *process) lastWords() outcome {
	if err, ok := errors.AsType[*FunctionError](context.Cause(p.life)); ok {
		return failure(err)
	}
	return failure(killed())
}

// send reports whether v was taken before ctx ended.
func send[T any](ctx context.Context, ch chan<- T, v T) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case ch <- v:
		return true
	case <-ctx.Done():
		return false
	}
}
