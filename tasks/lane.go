package tasks

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
)

// A lane rehearses one key's records at a time.
type lane struct {
	processor *Processor
	scope     *program.Scope
	maxBytes  int
	records   []*rehearsal
	// at is the record being rehearsed.
	at int
}

func newLane(p *Processor) *lane {
	scope := &program.Scope{Stage: p.scope.Stage, Log: p.scope.Log, Identifies: p.scope.Identifies, Time: program.Time{Now: p.scope.Now, MaxFuture: p.scope.MaxFuture, Shared: true}}
	l := &lane{processor: p, scope: scope}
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
		global.Get = func(key []byte) (record.Record, error) {
			l.processor.turnstile.Lock()
			defer l.processor.turnstile.Unlock()
			row, err := lookup(key)
			return cloned(&row), err
		}
		scope.Globals = append(scope.Globals, global)
	}
	return l
}

func (l *lane) run(ctx context.Context, input int, records []*rehearsal) {
	p := l.processor
	for l.records, l.at = records, 0; l.at < len(l.records) && ctx.Err() == nil; l.at++ {
		next := l.records[l.at]
		next.err = l.scope.Run(ctx, &p.sources[input], &next.Record, program.Mode{}, p.code.Inputs[input].Handle)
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
		s.processor.turnstile.Lock()
		defer s.processor.turnstile.Unlock()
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
	s.processor.turnstile.Lock()
	defer s.processor.turnstile.Unlock()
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
func (laneStore) Expire(int64, int64) error                    { return program.ErrNeedsTurn }
func (laneStore) Earliest() (int64, error)                     { return 0, program.ErrNeedsTurn }
func (laneStore) ByTime(program.Span) ([]program.Entry, error) { return nil, program.ErrNeedsTurn }

func (laneStore) Slots([]program.Entry, []byte, program.Period) ([]program.Entry, error) {
	return nil, program.ErrNeedsTurn
}

// Sequence is asked for only together with a clock, which already needs the record's turn.
func (laneStore) Sequence() int32 { return 0 }

type laneOutput struct {
	*lane
	output int
}

func (o laneOutput) Send(rec *record.Record) error {
	o.processor.turnstile.Lock()
	defer o.processor.turnstile.Unlock()
	if err := o.processor.outputs[o.output].admit(rec); err != nil {
		return err
	}
	present, err := o.hold(rec.MaxSize())
	if err != nil {
		return err
	}
	present.sends = append(present.sends, send{o.output, cloned(rec)})
	return nil
}

func cloned(rec *record.Record) record.Record {
	kept := record.Record{Key: bytes.Clone(rec.Key), Value: bytes.Clone(rec.Value), Time: rec.Time}
	for _, header := range rec.Headers {
		kept.Headers = append(kept.Headers, record.Header{Key: header.Key, Value: bytes.Clone(header.Value)})
	}
	return kept
}
