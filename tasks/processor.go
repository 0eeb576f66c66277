// Package tasks runs one task: it opens it, fetches, processes and commits.
package tasks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/state"
)

// A Processor runs one task's handlers into a batch in memory. It knows nothing of brokers.
type Processor struct {
	code       *program.Stage
	stage      manifest.Stage
	partition  int32
	state      *state.State
	scope      program.Scope
	sources    []program.Source
	outputs    []*output
	changelogs []*changelog
	batch      batch
	// joins means that state ties the inputs together, so they must place keys alike.
	joins    bool
	wakeMark string
	// ahead holds, by input, what handlers that ran before their turn did.
	ahead   [][]*rehearsal
	lanes   []*lane
	inLanes atomic.Bool
	// turnstile lets one lane at a time into the task's stores.
	turnstile sync.Mutex
}

// NewProcessor returns the processor of one partition of a stage. Configure and Resume it before use.
func NewProcessor(p *program.Program, stage manifest.Stage, partition int32, st *state.State, now func() int64, log *slog.Logger) *Processor {
	described, code, _ := p.Stage(stage.Name)
	processor := &Processor{
		code: code, stage: stage, partition: partition, state: st,
		scope: program.Scope{Stage: stage.Name, Log: log, Time: program.Time{Now: now, MaxFuture: code.MaxFuture, Clocks: code.Clocks}},
		batch: batch{partitioner: record.NewPartitioner(), clock: now}, wakeMark: described.WakeMark(),
		joins: len(stage.Inputs) > 1 && len(stage.Stores) > 0 && stage.Partitions > 1 && !code.AnyPartitioner,
	}
	for _, input := range stage.Inputs {
		processor.sources = append(processor.sources, program.Source{App: p.Topology.App, Topic: input.Topic, TopicID: input.ID.String(), Partition: partition})
	}
	for i, topic := range described.Outputs {
		out := &output{destination: destination{batch: &processor.batch, topic: topic}, home: partition, unhashed: code.Outputs[i].Unhashed}
		processor.outputs = append(processor.outputs, out)
		processor.scope.Outputs = append(processor.scope.Outputs, program.BoundOutput{Declared: code.Outputs[i].Name, Topic: topic, Sink: out})
	}
	for i, store := range stage.Stores {
		log := &changelog{destination{batch: &processor.batch, topic: store.Changelog}, st.Stores[i]}
		processor.changelogs = append(processor.changelogs, log)
		processor.scope.Stores = append(processor.scope.Stores, program.BoundStore{Declared: code.Stores[i], Changelog: store.Changelog, KeyValue: log})
	}
	parts := st.Stores[len(stage.Stores):]
	for i, global := range stage.Globals {
		lookup := globalLookup(parts[:global.Partitions], processor.batch.partitioner)
		processor.scope.Globals = append(processor.scope.Globals, program.BoundGlobal{Declared: code.Globals[i].Name, Topic: global.Topic, Get: lookup})
		parts = parts[global.Partitions:]
	}
	return processor
}

// OpenState returns the empty state of one partition of a stage.
func OpenState(host *state.Host, p *program.Program, stage manifest.Stage, partition int32, log *slog.Logger) *state.State {
	described, code, _ := p.Stage(stage.Name)
	specs := make([]state.Spec, len(stage.Stores))
	for i, store := range stage.Stores {
		specs[i] = state.Spec{Name: store.Name, Changelog: store.ID, InMemory: described.Stores[i].InMemory, Layout: described.Stores[i].Layout, Header: code.Stores[i].Header}
	}
	specs = append(specs, globalSpecs(stage)...)
	return host.Open(snapshotFolder(p, stage, partition), specs, log)
}

func snapshotFolder(p *program.Program, stage manifest.Stage, partition int32) string {
	return fmt.Sprintf("%s/%s/%d", p.Topology.App, stage.Name, partition)
}

// Configure drops any batch, and says what the topics accept and how much memory the function has.
func (p *Processor) Configure(topics kafka.Topics, configs map[string]kafka.Config, memoryBytes int64) {
	p.batch = batch{partitioner: p.batch.partitioner, clock: p.batch.clock, maxRecordBytes: int(memoryBytes / 8)}
	p.batch.tick()
	p.ahead, p.lanes = make([][]*rehearsal, len(p.sources)), nil
	for _, out := range p.outputs {
		out.configure(configs, len(topics[out.topic].Leaders))
	}
	for _, log := range p.changelogs {
		log.configure(configs, 1)
	}
}

// errInterrupted means that the lease ran out during a handler.
var errInterrupted = errors.New("the lease ended before the handler returned")

// Process runs the handler of an input on one record, which takes effect whole
// or not at all. It reports whether the record was bad and was passed over.
// After an error the record is still to be done.
func (p *Processor) Process(ctx context.Context, input int, rec *record.Record) (bad bool, err error) {
	if p.joins && rec.Key != nil {
		if home := p.batch.partitioner.Partition(rec.Key, int(p.stage.Partitions)); home != int(p.partition) {
			return false, fault.Haltf("%s has a key that murmur2 puts in partition %d, so it would never meet the same key in the stage's other inputs: repartition the topic through a stage that copies it, or give its producer the murmur2 partitioner; if all inputs share another partitioner, add wadi.AnyPartitioner to the stage",
				p.name(input, rec), home)
		}
	}
	handle := p.code.Inputs[input].Handle
	if len(p.ahead[input]) > 0 {
		handle = p.rehearsed(input, rec, handle)
	}
	stamped := rec.Time
	p.state.Expect(input, rec.Key)
	if err = p.perform(ctx, &p.sources[input], rec, program.Mode{}, handle); err == nil {
		return false, nil
	}
	if rec.Time = stamped; blameless(err) {
		return false, fmt.Errorf("at %s: %w", p.name(input, rec), err)
	}
	return true, p.Reject(input, rec, err)
}

// blameless reports whether an error is not the fault of the record or job that met it.
func blameless(err error) bool { return errors.Is(err, errInterrupted) || fault.Of(err) != fault.None }

// perform runs a handler or a job, and keeps all that it did or nothing.
func (p *Processor) perform(ctx context.Context, source *program.Source, rec *record.Record, mode program.Mode, handle func(*program.Call, *record.Record) error) error {
	err := p.scope.Run(ctx, source, rec, mode, handle)
	if ctx.Err() != nil {
		err = errInterrupted // Even if the handler swallowed it, what it did may be cut short.
	}
	if err == nil {
		p.batch.keep()
		p.state.Keep()
		p.scope.Keep()
		return nil
	}
	p.batch.undo()
	p.state.Undo()
	p.scope.Undo()
	if _, drained := errors.AsType[program.InDrain](err); drained && !mode.Deferred && !blameless(err) {
		mode.Deferred = true
		return p.perform(ctx, source, rec, mode, handle)
	}
	return err
}

func (p *Processor) name(input int, rec *record.Record) string {
	return fmt.Sprintf("offset %d of %s/%d", rec.Offset, p.sources[input].Topic, p.partition)
}

// Size returns about how many bytes the open batch holds.
func (p *Processor) Size() int { return p.batch.size + p.state.Pending() }

// Seal closes the open batch and returns its writes. They are valid until the
// next Seal, which must wait for the state to hear that they are committed.
func (p *Processor) Seal() []kafka.Write {
	var writes []kafka.Write
	side := p.batch.side
	for _, log := range p.changelogs {
		writer := &log.writers[side][0]
		at := log.Drain(writer, log.splitAt)
		if batches := writer.Batches(); len(batches) > 0 {
			writes = append(writes, kafka.Write{Partition: kafka.Partition{Topic: log.topic, Index: p.partition}, Batches: batches, At: at})
		}
		log.recycle(1 - side)
	}
	for _, out := range p.outputs {
		for i := range out.writers[side] {
			if batches := out.writers[side][i].Batches(); len(batches) > 0 {
				writes = append(writes, kafka.Write{Partition: kafka.Partition{Topic: out.topic, Index: int32(i)}, Batches: batches, At: kafka.Anywhere})
			}
		}
		out.recycle(1 - side)
	}
	p.state.Seal()
	p.batch.side, p.batch.size, p.batch.kept = 1-side, 0, 0
	p.batch.tick()
	return writes
}
