package wadi

import (
	"errors"
	"time"

	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
)

// An InputOption changes how [Handle] reads its topic.
type InputOption struct{ apply func(*input) }

type input struct {
	nullKeys, nullValues bool
	start                int64
}

var (
	errNullKey   = errors.New("its key is null (to accept that, pass wadi.AllowNullKeys to wadi.Handle)")
	errNullValue = errors.New("its value is null (to accept that, pass wadi.AllowNullValues to wadi.Handle)")
)

func (in *input) admit(raw *record.Record) error {
	switch {
	case raw.Key == nil && !in.nullKeys:
		return errNullKey
	case raw.Value == nil && !in.nullValues:
		return errNullValue
	}
	return nil
}

// AllowNullKeys passes records with a null key to the handler. Otherwise they are bad.
func AllowNullKeys() InputOption { return InputOption{func(in *input) { in.nullKeys = true }} }

// AllowNullValues passes tombstones to the handler. Otherwise they are bad.
func AllowNullValues() InputOption { return InputOption{func(in *input) { in.nullValues = true }} }

// StartAtLatest makes a new input skip the records that its topic already holds.
func StartAtLatest() InputOption { return InputOption{func(in *input) { in.start = topology.Latest }} }

// StartAt makes a new input begin at the first record stamped at or after t.
func StartAt(t time.Time) InputOption {
	return InputOption{func(in *input) { in.start = max(0, t.UnixMilli()) }}
}
