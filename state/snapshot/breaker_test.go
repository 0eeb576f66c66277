package snapshot

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func neverAnswered(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// expectSilence demands that a call that is never answered is given up after so long on the test's clock.
func expectSilence(t *testing.T, b *breaker, want time.Duration) {
	t.Helper()
	began := time.Now()
	if err := b.guard(t.Context(), nil, neverAnswered); !errors.Is(err, ErrSilent) || time.Since(began) != want {
		t.Errorf("got %v after %v, want silence after %v", err, time.Since(began), want)
	}
}

func TestCallsShareOneWaitAndThenPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker("reads")
		short, cancel := context.WithTimeout(t.Context(), 2*time.Second+breakerTick/2)
		defer cancel()
		if err := b.guard(short, nil, neverAnswered); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		expectSilence(t, b, 3*time.Second)
		for _, seconds := range []int{4, 8, 16, 30, 30} {
			time.Sleep(time.Duration(seconds)*time.Second - breakerTick)
			expectSilence(t, b, 0)
			time.Sleep(breakerTick)
			expectSilence(t, b, time.Second)
		}
		time.Sleep(30 * time.Second)
		must(t, b.guard(t.Context(), nil, func(context.Context) error { return nil }))
		expectSilence(t, b, Patience)
	})
}

func TestOneSilentCallDoesNotTripTheBreakerForTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker("reads")
		time.AfterFunc(3*time.Second, b.answered)
		expectSilence(t, b, Patience)
		must(t, b.check())
	})
}

func TestASlowCallThatMovesIsNotGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := &watchedBody{ReaderAt: strings.NewReader("body")}
		must(t, newBreaker("uploads").guard(t.Context(), &body.moved, func(ctx context.Context) error {
			for range 10 {
				time.Sleep(2 * time.Second)
				_, err := body.ReadAt(make([]byte, 1), 0)
				must(t, err)
			}
			return ctx.Err()
		}))
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
