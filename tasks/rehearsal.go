package tasks

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
)

// recordsPerLane is how far ahead records are rehearsed, so that lanes stay busy though some handlers are slow.
const recordsPerLane = 4

// A rehearsal is a handler run before its record's turn, beside others. It
// changes nothing: it notes what it read and what it would write. When the turn
// comes, the writes stand if the reads still do. Otherwise the handler runs again.
type rehearsal struct {
	record.Record
	// usable is false if it needed its turn, or never ran.
	usable bool
	err    error
	reads  []access
	writes []access
	sends  []send
	size   int
}

type access struct {
	store      int
	key, value []byte
	time       int64
}

type send struct {
	output int
	record.Record
}

// rehearse runs the handlers of an input's next records, each key's in order in a lane of its own, unless the first is rehearsed already.
func (p *Processor) rehearse(ctx context.Context, in *input) {
	if len(in.ahead) > 0 {
		return
	}
	var ahead []*rehearsal
	size := 0
	for rec := range in.upcoming {
		// Such a tombstone's time is that of the records before it, which are yet to be taken.
		if len(ahead) == recordsPerLane*p.code.Lanes || (rec.Value == nil && in.code.Time != nil) {
			break
		}
		// Each record keeps its decompressed batch in memory until its turn.
		size += rec.MaxSize()
		if size > p.batch.maxRecordBytes {
			break
		}
		next := &rehearsal{Record: *rec}
		next.Headers, ahead = slices.Clone(rec.Headers), append(ahead, next)
	}
	var keys [][]*rehearsal
	place := map[string]int{}
	for _, next := range ahead {
		i, seen := place[string(next.Key)]
		if !seen {
			i, place[string(next.Key)], keys = len(keys), len(keys), append(keys, nil)
		}
		keys[i] = append(keys[i], next)
	}
	if len(keys) <= 1 {
		return
	}
	p.inLanes.Store(true)
	defer p.inLanes.Store(false)
	var taken atomic.Int64
	var running sync.WaitGroup
	for i := range min(len(keys), p.code.Lanes) {
		if i == len(p.lanes) {
			p.lanes = append(p.lanes, newLane(p))
		}
		l := p.lanes[i]
		l.maxBytes = p.batch.maxRecordBytes / len(ahead)
		running.Go(func() {
			for next := taken.Add(1); next <= int64(len(keys)); next = taken.Add(1) {
				l.run(ctx, in.index, keys[next-1])
			}
		})
	}
	running.Wait()
	in.ahead = ahead
}

type handler = func(*program.Call, *record.Record) error

// rehearsed returns what to run in a record's turn.
func (p *Processor) rehearsed(in *input, rec *record.Record, handle handler) handler {
	done := in.ahead[0]
	if done.Offset != rec.Offset {
		in.ahead = nil // An earlier record has come into the buffer.
		return handle
	}
	in.ahead = in.ahead[1:]
	if !done.usable {
		return handle
	}
	return func(call *program.Call, rec *record.Record) error {
		for _, read := range done.reads {
			store := p.changelogs[read.store]
			value, time, err := store.Get(read.key)
			if err != nil {
				return err
			}
			restamped := value != nil && store.Layout != topology.Plain && time != read.time
			if restamped || (value == nil) != (read.value == nil) || !bytes.Equal(value, read.value) {
				return handle(call, rec)
			}
		}
		rec.Time = done.Time
		err := done.err
		if err == nil {
			err = call.Begin()
		}
		for i := 0; i < len(done.writes) && err == nil; i++ {
			write := done.writes[i]
			err = p.changelogs[write.store].Put(write.key, write.value, write.time)
		}
		for i := 0; i < len(done.sends) && err == nil; i++ {
			err = p.outputs[done.sends[i].output].Send(&done.sends[i].Record)
		}
		return err
	}
}
