package sim

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A route is where a call goes, which decides how long it takes and what can go wrong.
type route int

const (
	inside route = iota
	toKafka
	toS3
	// toOutside is a handler's own wait.
	toOutside
)

// A fate is what goes wrong with a call, if anything.
type fate int

const (
	// lost has no effect, unanswered has its effect, and overdue has it some time after its caller got an error.
	lost fate = iota + 1
	unanswered
	overdue
	// slowAnswer has its effect long before its caller hears of it.
	slowAnswer
)

// A call is a goroutine's request to the model. The goroutine is blocked until the loop answers.
type call struct {
	event
	from   *process
	ctx    context.Context
	via    route
	effect func() error
	done   chan error

	fate fate
	// lag is the wait of an overdue effect or a slow answer.
	lag time.Duration
	// began is when it arrived, patience how long its client would repeat it, and waiting why it has had to.
	began, patience time.Duration
	waiting         error
	unwatch         func() bool
}

// notYet is the result of an effect that the client would try again.
type notYet struct{ error }

func (n notYet) Unwrap() error { return n.error }

var errCut = errors.New("the connection was cut")

// clientPatience is how long Wadi's Kafka client repeats a request.
const clientPatience = 10 * time.Second

// do blocks until the loop has carried out the effect. The label must tell the call from others that the process makes at the same moment.
func (p *process) do(ctx context.Context, via route, label string, patience time.Duration, effect func() error) error {
	c := &call{event: event{label: label}, from: p, ctx: ctx, via: via, effect: effect, patience: patience, done: make(chan error, 1)}
	if !p.arrive(c) {
		return errDead
	}
	return <-c.done
}

// ask is a request to Kafka that has a result.
func ask[T any](ctx context.Context, p *process, label string, effect func() (T, error)) (zero T, _ error) {
	var result T
	err := p.do(ctx, toKafka, label, clientPatience, func() (err error) {
		result, err = effect()
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// gate blocks until it is the goroutine's turn.
func (p *process) gate(label string) {
	_ = p.do(context.Background(), inside, label, 0, func() error { return nil }) // A dead process runs on, to no effect.
}

// post has the loop run an effect soon, and does not wait for it.
func (p *process) post(label string, effect func()) {
	p.arrive(&call{event: event{label: label}, from: p, ctx: context.Background(), effect: func() error { effect(); return nil }})
}

func (p *process) arrive(c *call) (alive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead.Load() {
		return false
	}
	if c.done != nil {
		p.parked[c] = true
	}
	p.arrivals = append(p.arrivals, c)
	select {
	case p.arrived <- struct{}{}:
	default:
	}
	return true
}

func (c *call) wait(delay time.Duration) {
	c.from.push(&c.event, delay)
	c.watch(delay)
}

// watch gives up a call that takes long when its context ends. It may still have its effect.
func (c *call) watch(delay time.Duration) {
	const long = 5 * time.Millisecond
	if delay < long || c.unwatch != nil || c.ctx.Done() == nil {
		return
	}
	label := fmt.Sprint("give up ", c.label, " #", c.seq)
	c.unwatch = context.AfterFunc(c.ctx, func() {
		c.from.post(label, func() {
			c.dropped = c.waiting != nil
			c.answer(nil)
		})
	})
}

func (c *call) land() {
	switch c.fate {
	case lost:
		c.answer(errCut)
		return
	case overdue:
		c.landLate(c.lag)
		c.answer(errCut)
		return
	}
	err := c.effect()
	waited := c.from.now() - c.began
	if _, again := errors.AsType[notYet](err); again && waited < c.patience && c.ctx.Err() == nil {
		c.waiting = err
		c.wait(min(c.from.between(200*time.Microsecond, time.Millisecond)+waited/2, time.Second))
		return
	}
	switch c.fate {
	case unanswered:
		c.answer(errCut)
	case slowAnswer:
		c.from.after(c.lag, c.from, "answer "+c.label, func() { c.answer(err) })
		c.watch(c.lag)
	default:
		c.answer(err)
	}
}

// landLate lets the request take effect after a while, whatever has become of its sender.
func (c *call) landLate(lag time.Duration) {
	c.from.after(lag, nil, "late: "+c.from.name+" "+c.label, func() { _ = c.effect() }) // Nobody hears the answer.
}

// answer lets the goroutine go on, unless it has been answered before.
func (c *call) answer(err error) {
	p := c.from
	p.mu.Lock()
	parked := p.parked[c]
	delete(p.parked, c)
	p.mu.Unlock()
	if !parked {
		return
	}
	if c.unwatch != nil {
		c.unwatch()
	}
	if c.via != inside && c.ctx.Err() != nil {
		err = errors.Join(context.Cause(c.ctx), c.waiting)
	}
	if err != nil {
		p.note(p, "  failed: "+err.Error())
	}
	c.done <- err
}
