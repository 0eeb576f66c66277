package snapshot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

// ErrSilent means that S3 takes requests and does not answer them.
var ErrSilent = errors.New("S3 has not answered")

// Patience is how long a task waits for S3 before it rebuilds from the changelog.
const Patience = 5 * time.Second

// A breaker counts time in ticks, since a sandbox that was frozen in mid-request has not been waiting.
const (
	breakerTick = 100 * time.Millisecond
	// patientTicks is the silence after which calls are given up. Each call waits for leastTicks, however long the silence before it.
	patientTicks = int(Patience / breakerTick)
	leastTicks   = 10
	// The first pause, and the longest.
	leastPauseTicks, mostPauseTicks = 40, 300
)

// A breaker lets a sandbox's tasks wait for one kind of request together, and
// not each in turn. After a long silence it trips, and calls fail at once for a pause.
type breaker struct {
	// kind names the requests.
	kind string
	tick time.Duration

	mu      sync.Mutex
	answers int
	// silence is the ticks that calls have waited since the last answer, and pause those of the last trip.
	silence, pause int
	retryAt        time.Time
}

func newBreaker(kind string) *breaker { return &breaker{kind: kind, tick: breakerTick} }

func (b *breaker) cause() error { return fmt.Errorf("%w %s for %v", ErrSilent, b.kind, Patience) }

// check returns an error during a pause.
func (b *breaker) check() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().Before(b.retryAt) {
		return b.cause()
	}
	return nil
}

// guard makes a call, unless there is a pause, and ends it if S3 stays silent.
// A long call sets moved whenever it gets further.
func (b *breaker) guard(ctx context.Context, moved *atomic.Bool, call func(context.Context) error) error {
	if err := b.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := async.Start(ctx, func(ctx context.Context) {
		for w := b.begin(); async.Sleep(ctx, b.tick); {
			if moved != nil && moved.Swap(false) {
				w.own, w.silence = 0, 0
			} else if b.outwaited(&w) {
				cancel(b.cause())
			}
		}
	})
	err := call(ctx)
	stop()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		b.answered()
	}
	return err
}

// A wait is one call's count of ticks: its own, and those since the last answer to any call.
type wait struct{ own, silence, answers int }

func (b *breaker) begin() wait {
	b.mu.Lock()
	defer b.mu.Unlock()
	return wait{silence: b.silence, answers: b.answers}
}

// outwaited counts a tick, and reports whether to give the call up. While other calls are answered, the breaker does not trip.
func (b *breaker) outwaited(w *wait) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w.answers != b.answers {
		w.silence, w.answers = 0, b.answers
	}
	w.own++
	w.silence++
	b.silence = max(b.silence, w.silence)
	if b.silence < patientTicks || w.own < leastTicks {
		return w.own >= patientTicks
	}
	if now := time.Now(); now.After(b.retryAt) {
		b.pause = min(max(2*b.pause, leastPauseTicks), mostPauseTicks)
		b.retryAt = now.Add(time.Duration(b.pause) * b.tick)
	}
	return true
}

func (b *breaker) answered() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answers++
	b.silence, b.pause, b.retryAt = 0, 0, time.Time{}
}
