package tasks

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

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
	var lanes []*lane
	byKey := map[string]*lane{}
	var turnstile sync.Mutex
	for _, next := range ahead {
		l := byKey[string(next.Key)]
		if l == nil {
			l = &lane{processor: p, turnstile: &turnstile, maxBytes: p.batch.maxRecordBytes / len(ahead)}
			byKey[string(next.Key)], lanes = l, append(lanes, l)
		}
		l.records = append(l.records, next)
	}
	if len(lanes) == 1 {
		return
	}
	p.inLanes.Store(true)
	defer p.inLanes.Store(false)
	var running errgroup.Group
	running.SetLimit(p.code.Lanes)
	for _, l := range lanes {
		running.Go(func() error {
			l.run(ctx, input)
			return nil
		})
	}
	_ = running.Wait() // Each rehearsal keeps its own error.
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

// A lane rehearses one key's records.
type lane struct {
	processor *Processor
	// turnstile lets one lane at a time into the task's stores.
	turnstile *sync.Mutex
	maxBytes  int
	records   []*rehearsal
	// at is the record being rehearsed.
	at int
}

func (l *lane) run(ctx context.Context, input int) {
	p := l.processor
	scope := &program.Scope{Stage: p.scope.Stage, Log: p.scope.Log, Time: program.Time{Now: p.scope.Now, MaxFuture: p.scope.MaxFuture, Shared: true}}
	for i, store := range p.scope.Stores {
		store.KeyValue = laneStore{l, i}
		scope.Stores = append(scope.Stores, store)
	}
	for i, output := range p.scope.Outputs {
		output.Sink = laneOutput{l, i}
		scope.Outputs = append(scope.Outputs, output)
	}
	for _, global := range p.scope.Globals {
		lookup := global.Get
		global.Get = func(key []byte) ([]byte, error) {
			l.turnstile.Lock()
			defer l.turnstile.Unlock()
			value, err := lookup(key)
			return bytes.Clone(value), err
		}
		scope.Globals = append(scope.Globals, global)
	}
	for ; l.at < len(l.records) && ctx.Err() == nil; l.at++ {
		next := l.records[l.at]
		next.err = scope.Run(ctx, &p.sources[input], &next.Record, program.Mode{}, p.code.Inputs[input].Handle)
		if next.usable = !errors.Is(next.err, program.ErrNeedsTurn); next.err != nil {
			return // The key's later records must wait to see what becomes of this one.
		}
	}
}

// hold counts bytes that wait in memory for the record's turn.
func (l *lane) hold(size int) (*rehearsal, error) {
	present := l.records[l.at]
	if present.size += size; present.size > l.maxBytes {
		return nil, program.ErrNeedsTurn
	}
	return present, nil
}

type laneStore struct {
	*lane
	store int
}

func (s laneStore) Get(key []byte) (value []byte, time int64, err error) {
	written, by := s.written(key)
	if by == s.at {
		return written.value, written.time, nil
	}
	if value, time = written.value, written.time; by < 0 {
		s.turnstile.Lock()
		defer s.turnstile.Unlock()
		if value, time, err = s.processor.changelogs[s.store].Get(key); err != nil {
			return nil, 0, err
		}
		value = bytes.Clone(value)
	}
	present, err := s.hold(entrySize(key, value))
	if err == nil {
		present.reads = append(present.reads, access{s.store, bytes.Clone(key), value, time})
	}
	return value, time, err
}

// written finds the lane's last write to a key, and which of its records made it, or -1.
func (s laneStore) written(key []byte) (access, int) {
	for by := s.at; by >= 0; by-- {
		for _, write := range slices.Backward(s.records[by].writes) {
			if write.store == s.store && bytes.Equal(write.key, key) {
				return write, by
			}
		}
	}
	return access{}, -1
}

func (s laneStore) Put(key, value []byte, time int64) error {
	s.turnstile.Lock()
	defer s.turnstile.Unlock()
	if _, err := s.processor.changelogs[s.store].admit(key, value, time); err != nil {
		return err
	}
	present, err := s.hold(entrySize(key, value))
	if err == nil {
		present.writes = append(present.writes, access{s.store, bytes.Clone(key), bytes.Clone(value), time})
	}
	return err
}

func (laneStore) Scan([]byte, []byte) (program.Cursor, error)  { return nil, program.ErrNeedsTurn }
func (laneStore) Earliest() (int64, error)                     { return 0, program.ErrNeedsTurn }
func (laneStore) ByTime(program.Span) ([]program.Entry, error) { return nil, program.ErrNeedsTurn }

func (laneStore) Slots([]program.Entry, []byte, int64, int64) ([]program.Entry, error) {
	return nil, program.ErrNeedsTurn
}

// Sequence is asked for only together with a clock, which already needs the record's turn.
func (laneStore) Sequence() int32 { return 0 }

type laneOutput struct {
	*lane
	output int
}

func (o laneOutput) Send(rec *record.Record) error {
	o.turnstile.Lock()
	defer o.turnstile.Unlock()
	if err := o.processor.outputs[o.output].admit(rec); err != nil {
		return err
	}
	present, err := o.hold(rec.MaxSize())
	if err != nil {
		return err
	}
	kept := record.Record{Key: bytes.Clone(rec.Key), Value: bytes.Clone(rec.Value), Time: rec.Time}
	for _, header := range rec.Headers {
		kept.Headers = append(kept.Headers, record.Header{Key: header.Key, Value: bytes.Clone(header.Value)})
	}
	present.sends = append(present.sends, send{o.output, kept})
	return nil
}
