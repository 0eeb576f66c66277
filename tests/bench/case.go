package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

const (
	runTimeout  = 3 * time.Minute
	caseTimeout = 30 * time.Minute
)

// benchCase is one block of the table. To add one, write a file and list it in [cases].
type benchCase struct {
	name, handler string
	sides         []side
	targets       []target
	// light means that its load is too light to get the broker's own code compiled.
	light bool
	run   func(context.Context, *bench) ([]result, error)
}

// bench is a case that is being run, on those of its sides that were chosen.
type bench struct {
	*rig
	benchCase
	dir  string
	fail func(error)
}

// runCase leaves no topic or file behind.
func (r *rig) runCase(ctx context.Context, c benchCase, chosen []side) (_ []result, err error) {
	b := &bench{rig: r, benchCase: c}
	b.sides = slices.DeleteFunc(slices.Clone(chosen), func(s side) bool { return !slices.ContainsFunc(c.sides, s.is) })
	if len(b.sides) == 0 {
		return nil, nil
	}
	if err := r.pin(ctx, r.ownCore); err != nil {
		return nil, err
	}
	if b.dir, err = os.MkdirTemp("", "wadi-bench-"); err != nil {
		return nil, err
	}
	defer func(ctx context.Context) {
		err = errors.Join(err, os.RemoveAll(b.dir), r.deleteTopics(ctx, c.name+"-"))
	}(ctx)
	ctx, cancel := context.WithTimeout(ctx, caseTimeout)
	defer cancel()
	ctx, b.fail = context.WithCancelCause(ctx)
	if c.light && !r.warm {
		if err := b.warmBroker(ctx); err != nil {
			return nil, withCause(ctx, err)
		}
	}
	results, err := c.run(ctx, b)
	return results, withCause(ctx, err)
}

func (s side) is(other side) bool { return s.name == other.name }

func (b *bench) has(s side) bool { return slices.ContainsFunc(b.sides, s.is) }

// job describes a new application. Its topics do not exist yet.
func (b *bench) job(label string) job {
	app := b.name + "-" + label
	return job{
		Broker: b.broker.Addr(), App: app, Case: b.name, Handler: b.handler, Input: app + "-input", Output: app + "-output",
		Compression: b.Compression, Pin: b.processorPin, brokerPid: b.broker.Pid(), programs: b.programs, fail: b.fail,
	}
}

// A trial is one run of a side. It returns figures only if the output was right.
type trial func(context.Context, side, job) (figures, error)

// alternate has the sides take turns, and returns their medians. A side that fails has no
// result, and sits out the other runs.
func (b *bench) alternate(ctx context.Context, try trial) (results []result, _ error) {
	runs, failures := make([][]figures, len(b.sides)), make([]error, len(b.sides))
	for run := 1; run <= b.Runs; run++ {
		for i, s := range b.sides {
			if failures[i] != nil {
				continue
			}
			got, err := b.once(ctx, try, s, b.job(fmt.Sprintf("%d-%d-%s", run, i, s.name)))
			if err != nil {
				failures[i] = fmt.Errorf("%s, run %d: %w", s, run, err)
				log.Printf("%s: %v", b.name, failures[i])
				continue
			}
			log.Printf("%s: %s, run %d: output right, %v", b.name, s, run, got.brief())
			runs[i] = append(runs[i], got)
		}
	}
	for i, s := range b.sides {
		if failures[i] == nil {
			results = append(results, result{caseName: b.name, side: s.String(), figures: medians(runs[i])})
		}
	}
	return results, errors.Join(failures...)
}

func (b *bench) once(ctx context.Context, try trial, s side, j job) (_ figures, err error) {
	if j.Dir, err = os.MkdirTemp(b.dir, ""); err != nil {
		return nil, err
	}
	defer os.RemoveAll(j.Dir)
	j.trying = s.trying
	running, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	running, j.fail = context.WithCancelCause(running)
	got, err := try(running, s, j)
	return got, errors.Join(withCause(running, err), b.deleteTopics(ctx, j.App+"-"))
}

// withCause adds why ctx ended to an error that may say only that it did.
func withCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

// alternating is the run of a case whose trials share no set-up.
func alternating(try func(*bench, context.Context, side, job) (figures, error)) func(context.Context, *bench) ([]result, error) {
	return func(ctx context.Context, b *bench) ([]result, error) {
		return b.alternate(ctx, func(ctx context.Context, s side, j job) (figures, error) { return try(b, ctx, s, j) })
	}
}

// until polls done, and says what it was waiting for if ctx ends first.
func until(ctx context.Context, what string, done func() bool) error {
	for !done() {
		if err := sleep(ctx, pollInterval); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	async.Sleep(ctx, d)
	return context.Cause(ctx)
}

// stopping adds a failure to stop to a function's error. Use it with defer.
func stopping(err *error, stop func() error) { *err = errors.Join(*err, stop()) }
