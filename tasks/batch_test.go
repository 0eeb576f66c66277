package tasks

import (
	"testing"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
)

func TestOnlyARecordsOwnContentIsItsFault(t *testing.T) {
	const now, limit = 1 << 40, 1000
	topic := func(own bool) destination {
		b := &batch{now: now, clock: func() int64 { return now }}
		return destination{batch: b, own: own, config: kafka.Config{MaxBatchBytes: limit, MaxAgeMs: 10, MaxAheadMs: 10}}
	}
	send := func(own bool, size int, at int64) error {
		return (&output{destination: topic(own)}).admit(&record.Record{Value: make([]byte, size), Time: at})
	}
	put := func(size int, at int64) error {
		log := changelog{destination: topic(true), Store: &state.Store{Spec: state.Spec{Layout: topology.Timestamped}}}
		_, err := log.admit(nil, make([]byte, size), at)
		return err
	}
	const fits = limit - 70 // Kafka's own framing takes the rest.
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"an output that just fits":         {send(false, fits, now), "taken"},
		"an entry that just fits":          {put(fits, now), "taken"},
		"an output that is too large":      {send(false, fits+1, now), "bad"},
		"an entry that is too large":       {put(fits+1, now), "bad"},
		"an output from the future":        {send(false, 1, now+11), "bad"},
		"an old output":                    {send(false, 1, now-11), "halt"},
		"a repartition's time, far ahead":  {send(true, 1, now+11), "halt"},
		"a changelog's time, far ahead":    {put(1, now+11), "halt"},
		"a changelog's time, far behind":   {put(1, now-11), "halt"},
		"a repartition's time, far behind": {send(true, 1, now-11), "halt"},
	} {
		got := "bad"
		if c.err == nil {
			got = "taken"
		} else if blameless(c.err) {
			got = "halt"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s: %v", name, got, c.want, c.err)
		}
	}
}
