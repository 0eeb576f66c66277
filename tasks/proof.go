package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/state"
)

// shortLogPatience is how long a changelog may seem shorter than was committed before that is put down to the log, and not to a broker that is behind.
const shortLogPatience = 2 * time.Second

// hydrateToProof brings the stores to their changelogs' ends, and believes only what agrees with the checkpoints.
func (r *run) hydrateToProof(ctx context.Context, producer Producer) error {
	r.proof, r.markers = nil, newMarkers()
	if len(r.state.Stores) == 0 {
		return nil
	}
	committed := checkpoint.ChangelogsOf(r.committed)
	ends := func(ctx context.Context, changelogs ...kafka.Partition) (map[kafka.Partition]int64, error) {
		return r.provenEnds(ctx, changelogs, committed)
	}
	if err := r.hydrate(ctx, ends, state.Target{Final: true, Proof: committed}); err != nil {
		return err
	}
	if err := r.checkTails(ctx, committed); err != nil {
		return err
	}
	if err := r.checkBeyond(ctx, producer, committed); err != nil {
		return err
	}
	return r.adopt(ctx, committed)
}

// checkBeyond halts if a changelog has records of the task's own that its checkpoints do not cover. It would take their input twice.
func (r *run) checkBeyond(ctx context.Context, producer Producer, proof checkpoint.Changelogs) error {
	for i, changelog := range r.stage.ChangelogsOf(r.id.Partition) {
		span, _ := proof.Of(r.stage.Stores[i].ID)
		end := r.state.Stores[i].Offset()
		if span.End == 0 || end-span.End < 2 { // A record and its marker take two offsets at least.
			continue
		}
		beyond := int64(-1)
		err := r.shared.Kafka.Read(ctx, r.turn.Topics[changelog.Topic], changelog.Index, span.End, end, r.fetchBytes(), func(data *record.Reader) error {
			for rec := new(record.Record); data.Next(rec); {
				if beyond < 0 && data.Producer() == producer.ID() {
					beyond = rec.Offset
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, kafka.ErrOutOfRange) {
			return err
		}
		if beyond < 0 {
			continue
		}
		// The offsets may only have been read from a broker that is behind. A commit of the same ones tells.
		if err := producer.Commit(ctx, kafka.Transaction{Group: r.shared.Program.Topology.App, Offsets: r.offsetsOf(r.committed)}); err != nil {
			return err
		}
		return fault.Haltf("changelog %v has this task's records from offset %d, but the group does not have the offsets that were committed with them, so Kafka has lost those or committed half a transaction: "+
			"run `wadi reset` to rebuild the state from the input, or `wadi accept-loss --topic %s` to go on and take that input twice", changelog, beyond, changelog.Topic)
	}
	return nil
}

// checkTails looks for each changelog's last committed record. A log that lost it may be long enough
// again, from aborted records and markers, and Kafka may have aborted it while it committed the offsets.
func (r *run) checkTails(ctx context.Context, proof checkpoint.Changelogs) error {
	for i, changelog := range r.stage.ChangelogsOf(r.id.Partition) {
		span, _ := proof.Of(r.stage.Stores[i].ID)
		if span.End == 0 {
			continue
		}
		lost, err := tailIsLost(ctx, r.shared.Kafka, r.turn.Topics[changelog.Topic], changelog.Index, span.End, r.state.Stores[i].Offset())
		switch {
		case err != nil && !errors.Is(err, kafka.ErrOutOfRange): // Hydration has judged a deleted head.
			return err
		case lost:
			return lostWrites(fmt.Sprintf("offset %d of changelog %v no longer holds the record that the task committed there", span.End-1, changelog), r.stage.Stores[i].Name)
		}
	}
	return nil
}

// tailIsLost reports whether the offset before committed holds no committed record, for another reason than compaction.
func tailIsLost(ctx context.Context, cluster Cluster, changelog kafka.Topic, partition int32, committed, end int64) (lost bool, err error) {
	last, found := committed-1, false
	err = cluster.Read(ctx, changelog, partition, last, committed, 1, func(data *record.Reader) error {
		var rec record.Record
		found = data.Next(&rec) && rec.Offset == last
		lost = !found && !data.SawGap() && data.Position() > last && data.Err() == nil
		return nil
	})
	if err != nil || found || lost {
		return lost, err
	}
	// Compaction removes aborted records too, but keeps their marker for longer. As a changelog has one writer, that comes next.
	err = cluster.Read(ctx, changelog, partition, committed, min(committed+1, end), 1, func(data *record.Reader) error {
		lost = data.AbortsAt(committed)
		for rec := new(record.Record); data.Next(rec); {
		}
		return nil
	})
	return lost, err
}

func lostWrites(how, store string) error {
	return fault.Haltf("%s, so store %q has lost writes, as after an unclean leader election: run `wadi reset` to rebuild it from the input, or `wadi drop store %s` to go on with it empty", how, store, store)
}

// provenEnds reads the changelogs' ends, and looks for their leaders again while one is short of what was committed.
func (r *run) provenEnds(ctx context.Context, changelogs []kafka.Partition, proof checkpoint.Changelogs) (map[kafka.Partition]int64, error) {
	for began := time.Now(); ; {
		ends, err := r.shared.Kafka.Ends(ctx, changelogs...)
		if err != nil {
			return nil, err
		}
		short, reached := -1, int64(0)
		for i, store := range r.stage.Stores {
			if span, _ := proof.Of(store.ID); ends[changelogs[i]] < span.End {
				short, reached = i, span.End
			}
		}
		if short < 0 {
			return ends, nil
		}
		changelog, store, waited := changelogs[short], r.stage.Stores[short].Name, time.Since(began)
		if waited > shortLogPatience {
			return nil, lostWrites(fmt.Sprintf("changelog %v ends at offset %d, but the task committed records up to %d", changelog, ends[changelog], reached-1), store)
		}
		async.Sleep(ctx, time.Millisecond+waited/4)
		if _, err := r.shared.Kafka.Topics(ctx, changelog.Topic); err != nil {
			return nil, err
		}
	}
}

// adopt sets the task's proof. A changelog that the checkpoints do not know is taken as it stands.
func (r *run) adopt(ctx context.Context, committed checkpoint.Changelogs) error {
	changelogs := r.stage.ChangelogsOf(r.id.Partition)
	var unknown []kafka.Partition
	for i, store := range r.stage.Stores {
		if _, known := committed.Of(store.ID); !known && r.state.Stores[i].Offset() > 0 {
			unknown = append(unknown, changelogs[i])
		}
	}
	starts, err := r.shared.Kafka.Starts(ctx, unknown...)
	for i, store := range r.stage.Stores {
		span, known := committed.Of(store.ID)
		if !known {
			span = kafka.Span{Start: starts[changelogs[i]]}
		}
		r.proof = r.proof.With(store.ID, span)
	}
	return err
}

// proven returns a batch's checkpoints, with the changelogs' ends once it has landed.
func (r *run) proven(batch *sealedBatch) []checkpoint.Checkpoint {
	proof, checkpoints := batch.checkpoints[0].Changelogs, slices.Clone(batch.checkpoints)
	for i, changelog := range r.stage.ChangelogsOf(r.id.Partition) {
		if landed, written := batch.landed[changelog]; written {
			before, _ := proof.Of(r.stage.Stores[i].ID)
			proof = proof.With(r.stage.Stores[i].ID, kafka.Span{Start: before.Start, End: landed.End})
		}
	}
	for i := range checkpoints {
		checkpoints[i].Changelogs = proof
	}
	return checkpoints
}

func explainLostHead(err error, s *state.State, changelogs []kafka.Partition) error {
	head, lost := errors.AsType[*state.LostHead](err)
	if !lost {
		return err
	}
	changelog, store := changelogs[head.Store], s.Stores[head.Store].Name
	what := fmt.Sprintf("offsets %d to %d of changelog %v were deleted, and no snapshot has what they held of store %q", head.Lost.Start, head.Lost.End-1, changelog, store)
	return fault.Haltf("%s: run `wadi reset` to rebuild it from the input, or `wadi accept-loss --topic %s` to go on with what is left", what, changelog.Topic)
}
