package query

import (
	"time"

	"github.com/wadi-streams/wadi/internal/lookup"
)

// An Option narrows a query.
type Option struct{ apply func(*lookup.Request) }

// Since keeps the windows that start, and the sessions that end, at t or later.
func Since(t time.Time) Option { return Option{func(r *lookup.Request) { r.Since = t }} }

// Until keeps the windows and sessions that start at t or earlier.
func Until(t time.Time) Option { return Option{func(r *lookup.Request) { r.Until = t }} }

// Limit ends a scan after n entries, unless n is 0. It reads less than a loop that breaks.
func Limit(n int) Option { return Option{func(r *lookup.Request) { r.Limit = n }} }

// Partitions reads only the given partitions.
func Partitions(partitions ...int32) Option {
	return Option{func(r *lookup.Request) { r.Partitions = partitions }}
}

// Hashed looks for a key first in the partition that murmur2 gives it, and stops if it
// is there. It suits a store that has its input's keys, and never misses a key that is elsewhere.
func Hashed() Option { return Option{func(r *lookup.Request) { r.Hashed = true }} }
