package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/fault"
)

// patience is how long an operation retries before it reports an outage.
const patience = 10 * time.Second

// retry repeats attempt while it fails in a way that may pass.
func retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	pace := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 1.6, RandomizationFactor: 0.3, MaxInterval: 250 * time.Millisecond}
	result, err := backoff.Retry(ctx, func() (T, error) {
		result, err := attempt()
		if err != nil && !passing(err) {
			err = backoff.Permanent(explain(err))
		}
		return result, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(patience))
	return result, explainRefusal(err)
}

func passing(err error) bool {
	if fault.Of(err) != fault.None || errors.Is(err, kgo.ErrClientClosed) || refusal(err) != "" {
		return false
	}
	code, answered := errors.AsType[*kerr.Error](err)
	return !answered || code.Retriable || errors.Is(code, kerr.ConcurrentTransactions) || tooManyConnects(err)
}

// explain adds the remedy to errors that no retry will mend.
func explain(err error) error {
	denials := []error{
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	}
	if fault.Of(err) == fault.None && slices.ContainsFunc(denials, func(denial error) bool { return errors.Is(err, denial) }) {
		return fault.Haltf("%w Grant the app's Kafka principal this access", err)
	}
	return explainRefusal(err)
}
