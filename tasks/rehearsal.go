package tasks

import (
	"bytes"
	"context"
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

// Rehearsing reports whether some of an input's rehearsed records have not yet had their turn.
func (p *Processor) Rehearsing(input int) bool { return len(p.ahead[input]) > 0 }

// Rehearse runs the handlers of an input's next records, each key's in order in
// a lane of its own, if the stage allows that and the head is not yet rehearsed.
func (p *Processor) Rehearse(ctx context.Context, input int, head *record.Record, rest *record.Reader) {
	if p.code.Lanes <= 1 || len(p.ahead[input]) > 0 {
		return
	}
	ahead := []*rehearsal{{Record: *head}}
	for more := rest.Fork(); len(ahead) < recordsPerLane*p.code.Lanes; {
		next := &rehearsal{}
		if !more.Next(&next.Record) {
			break
		}
		ahead = append(ahead, next)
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
	if len(keys) == 1 {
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
				l.run(ctx, input, keys[next-1])
			}
		})
	}
	running.Wait()
	p.ahead[input] = ahead
}

type handler = func(*program.Call, *record.Record) error

// rehearsed returns what to run in a record's turn.
func (p *Processor) rehearsed(input int, rec *record.Record, handle handler) handler {
	done := p.ahead[input][0]
	if p.ahead[input] = p.ahead[input][1:]; !done.usable || done.Offset != rec.Offset {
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
