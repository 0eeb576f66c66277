package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/fault"
)

// patience is how long an operation retries before it reports an outage.
const patience = 10 * time.Second

// retry repeats attempt while it fails in a way that may pass. If ctx ends first, the error says what it was waiting out.
func retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	pace := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 1.6, RandomizationFactor: 0.3, MaxInterval: 250 * time.Millisecond}
	var last error
	result, err := backoff.Retry(ctx, func() (T, error) {
		result, err := attempt()
		switch {
		case err != nil && !passing(err):
			err = backoff.Permanent(err)
		case ctx.Err() == nil:
			last = err
		}
		return result, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(patience))
	if last != nil && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return result, fmt.Errorf("%w, after: %s", err, explain(last).Error())
	}
	return result, explain(err)
}

func passing(err error) bool {
	if fault.Of(err) != fault.None || errors.Is(err, kgo.ErrClientClosed) || refusal(err) != "" {
		return false
	}
	code, answered := errors.AsType[*kerr.Error](err)
	return !answered || code.Retriable || errors.Is(code, kerr.ConcurrentTransactions) || tooManyConnects(err)
}

// unsupported reports whether a broker does not take a kind of request at all.
func unsupported(err error) bool {
	return errors.Is(err, kerr.UnsupportedVersion) || (err != nil && strings.Contains(err.Error(), "broker is too old")) // franz-go has no type for this.
}

// explain adds the remedy to errors that no retry will mend, or that none has.
func explain(err error) error {
	denials := []error{
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	}
	if fault.Of(err) == fault.None && slices.ContainsFunc(denials, func(denial error) bool { return errors.Is(err, denial) }) {
		return fault.Haltf("%w Grant the app's Kafka principal this access", err)
	}
	if remedy := shortage(err); remedy != "" && fault.Of(err) == fault.None {
		return fault.Mark(fault.Outage, fmt.Errorf("%s (%w)", remedy, err))
	}
	return explainRefusal(err)
}
