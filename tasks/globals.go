package tasks

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
)

// A running task compares its global tables with ends that may be endsLife old, so that tasks share them. It thus falls behind by 250 ms at most.
const (
	compareEvery = 200 * time.Millisecond
	endsLife     = 50 * time.Millisecond
)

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

// compare reports whether the global tables' ends have moved.
func (l *Leased) compare(ctx context.Context) (behind bool, err error) {
	since := time.Now().Add(-endsLife)
	if since.Before(l.turn.began) {
		since = l.turn.began
	}
	partitions := l.stage.GlobalPartitions()
	ends, _, err := l.block.globalEnds.since(ctx, since, func() (map[kafka.Partition]int64, error) { return l.shared.Kafka.StableEnds(ctx, partitions...) })
	if err != nil {
		return false, err
	}
	for i, store := range l.State.Stores[len(l.stage.Stores):] {
		behind = behind || store.Offset() != ends[partitions[i]]
	}
	return behind, nil
}

// follow catches up with the global tables. Nothing may be uncommitted.
func (l *Leased) follow(ctx context.Context) error {
	err := l.hydrate(ctx, l.ownEnds, state.Target{Final: true, Proof: l.proof, AsOf: time.Now()})
	if err != nil {
		l.committed = nil // The stores may have gone back to an earlier base.
	}
	return err
}

// globalReaches reports whether the log of a global table's store, which was last said to end at end, still holds what has been read.
func (l *Leased) globalReaches(ctx context.Context, store int, read kafka.Offset, end int64) (bool, error) {
	partition := l.stage.GlobalPartitions()[store-len(l.stage.Stores)]
	end, err := l.shared.awaitEnd(ctx, partition, end, read.At)
	if err != nil || end < read.At {
		return false, err
	}
	cut, err := l.shared.Kafka.Cut(ctx, l.turn.Topics[partition.Topic], partition.Index, read)
	return cut >= read.At, err
}

// ownEnds returns the changelogs' ends as the task has written them.
func (l *Leased) ownEnds(_ context.Context, changelogs ...kafka.Partition) (map[kafka.Partition]int64, error) {
	ends := map[kafka.Partition]int64{}
	for i, changelog := range changelogs {
		ends[changelog] = l.State.Stores[i].Offset()
	}
	return ends, nil
}
