package tasks

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
)

// globalsEvery is how far a running task lets its global tables fall behind.
const globalsEvery = 250 * time.Millisecond

// globalSpecs makes each partition of a global table a store, with that partition for its changelog. The first holds all the rows.
func globalSpecs(stage manifest.Stage, code *program.Stage) (specs []state.Spec) {
	for i, global := range stage.Globals {
		form := globalForm(global.Topic, code.Globals[i].KeyCodec)
		for partition := range uint32(global.Partitions) {
			id := global.ID
			binary.BigEndian.PutUint32(id[12:], binary.BigEndian.Uint32(id[12:])+partition)
			specs = append(specs, state.Spec{Name: global.Topic, Changelog: id, Layout: topology.Timestamped, Global: true, Form: form})
		}
	}
	return specs
}

// bindGlobal makes a table follow its partitions' stores.
func (p *Processor) bindGlobal(declared *program.Topic, topic string, partitions []*state.Store) {
	table := &globalTable{topic: topic, keys: declared.KeyCodec, rows: partitions[0]}
	table.home = func(key []byte) int32 { return int32(p.batch.partitioner.Partition(key, len(partitions))) }
	table.reject = func(partition int32, rec *record.Record, cause error) error {
		at := fmt.Sprintf("offset %d of %s/%d", rec.Offset, topic, partition)
		if !p.code.SkipBad && rec.Value != nil {
			return fault.Haltf("the key at %s, a global table, cannot be read: %w: deploy a codec that reads it, or give the stage wadi.SkipBadRecords", at, cause)
		}
		p.scope.Log.Warn("bad record", "at", at, "cause", clip(cause.Error(), maxMessageBytes), "deadLettered", false)
		return nil
	}
	for i, store := range partitions {
		store.Follow = func(ctx context.Context, rec *record.Record) error { return table.apply(ctx, int32(i), rec) }
	}
	table.rows.CaughtUp = table.caughtUp
	p.scope.Globals = append(p.scope.Globals, program.BoundGlobal{Declared: declared.Name, Topic: topic, Get: table.lookup})
}

// refreshGlobals catches up with the global tables, if their ends have moved.
func (r *run) refreshGlobals(ctx context.Context) error {
	if len(r.stage.Globals) == 0 || time.Since(r.globalsAt) < globalsEvery {
		return nil
	}
	r.globalsAt = time.Now()
	partitions := r.stage.GlobalPartitions()
	ends, err := r.shared.Kafka.StableEnds(ctx, partitions...)
	if err != nil {
		return err
	}
	for i, store := range r.state.Stores[len(r.stage.Stores):] {
		if store.Offset() == ends[partitions[i]] {
			continue
		}
		if err := r.flush(ctx); err != nil {
			return err
		}
		if err = r.hydrate(r.turn.Interrupt, r.ownEnds, state.Target{Final: true, Proof: r.proof}); err != nil {
			r.producer = nil // The stores may have gone back to an earlier base.
		}
		break
	}
	return err
}

// globalReaches reports whether the log of a global table's store, which was last said to end at end, still holds
// what has been read. A broker that is behind gets the same time to catch up, or to lose the lead, as a changelog's.
func (r *run) globalReaches(ctx context.Context, store int, read kafka.Offset, end int64) (bool, error) {
	partition := r.stage.GlobalPartitions()[store-len(r.stage.Stores)]
	for began := time.Now(); end < read.At; {
		if time.Since(began) > shortLogPatience {
			return false, nil
		}
		async.Sleep(ctx, time.Millisecond+time.Since(began)/4)
		if _, err := r.shared.Kafka.Topics(ctx, partition.Topic); err != nil {
			return false, err
		}
		ends, err := r.shared.Kafka.Ends(ctx, partition)
		if err != nil {
			return false, err
		}
		end = ends[partition]
	}
	cut, err := r.shared.Kafka.Cut(ctx, r.turn.Topics[partition.Topic], partition.Index, read)
	return cut >= read.At, err
}

// ownEnds returns the changelogs' ends as the task has written them.
func (r *run) ownEnds(_ context.Context, changelogs ...kafka.Partition) (map[kafka.Partition]int64, error) {
	ends := map[kafka.Partition]int64{}
	for i, changelog := range changelogs {
		ends[changelog] = r.state.Stores[i].Offset()
	}
	return ends, nil
}
