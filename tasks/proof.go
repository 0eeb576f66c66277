package tasks

import (
	"context"
	"errors"
	"fmt"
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

// A haltAfterCommit is a halt that first commits the task's checkpoints again, with the given proof.
type haltAfterCommit struct {
	error
	proof checkpoint.Changelogs
}

func (h haltAfterCommit) Unwrap() error { return h.error }

// hydrateToProof brings the stores to their changelogs' ends, and believes only what agrees with the checkpoints.
func (l *Leased) hydrateToProof(ctx context.Context) error {
	l.proof, l.markers = nil, newMarkers()
	if len(l.State.Stores) == 0 {
		return nil
	}
	committed := checkpoint.ChangelogsOf(l.place.checkpoints)
	ends := func(ctx context.Context, changelogs ...kafka.Partition) (map[kafka.Partition]int64, error) {
		return l.provenEnds(ctx, changelogs, committed)
	}
	if err := l.hydrate(ctx, ends, state.Target{Final: true, Proof: committed, AsOf: l.place.asOf}); err != nil {
		return err
	}
	if err := l.checkTails(ctx, committed); err != nil {
		return err
	}
	if err := l.checkBeyond(ctx, committed); err != nil {
		return err
	}
	return l.adopt(ctx, committed)
}

// checkBeyond halts if a changelog has records of the task's own that its checkpoints do not cover. It would take their input twice.
func (l *Leased) checkBeyond(ctx context.Context, proof checkpoint.Changelogs) error {
	for i, changelog := range l.stage.ChangelogsOf(l.id.Partition) {
		span, _ := proof.Of(l.stage.Stores[i].ID)
		end := l.State.Stores[i].Offset()
		if span.End == 0 || end-span.End < 2 { // A record and its marker take two offsets at least.
			continue
		}
		beyond := int64(-1)
		err := l.shared.Kafka.Read(ctx, l.turn.Topics[changelog.Topic], changelog.Index, span.End, end, l.fetchBytes(), func(data *record.Reader) error {
			for rec := new(record.Record); data.Next(rec); {
				if beyond < 0 && l.place.hold.owns(data.Producer()) {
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
		// The offsets may only have come from a broker that is behind. A commit of the same ones tells.
		return haltAfterCommit{fault.Haltf("changelog %v has this task's records from offset %d, but the group does not have the offsets that were committed with them, so Kafka has lost those or committed half a transaction: "+
			"run `wadi reset` to rebuild the state from the input, or `wadi accept-loss --topic %s` to go on and take that input twice", changelog, beyond, changelog.Topic), proof}
	}
	return nil
}

// checkTails looks for each changelog's last committed record. A log that lost it may be long enough
// again, from aborted records and markers, and Kafka may have aborted it while it committed the offsets.
func (l *Leased) checkTails(ctx context.Context, proof checkpoint.Changelogs) error {
	for i, changelog := range l.stage.ChangelogsOf(l.id.Partition) {
		span, _ := proof.Of(l.stage.Stores[i].ID)
		if span.End == 0 {
			continue
		}
		lost, err := tailIsLost(ctx, l.shared.Kafka, l.turn.Topics[changelog.Topic], changelog.Index, span.End, l.State.Stores[i].Offset())
		switch {
		case err != nil && !errors.Is(err, kafka.ErrOutOfRange): // Hydration has judged a deleted head.
			return err
		case lost: // Compaction will remove what shows it, so the checkpoints must remember.
			span.End = checkpoint.Lost
			return haltAfterCommit{lostTail(changelog, l.stage.Stores[i].Name), proof.With(l.stage.Stores[i].ID, span)}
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
		data.Next(new(record.Record)) // This passes the marker, which ends the read.
		return nil
	})
	return lost, err
}

func lostTail(changelog kafka.Partition, store string) error {
	return lostWrites(fmt.Sprintf("changelog %v no longer holds the record that the task last committed there", changelog), store)
}

func lostWrites(how, store string) error {
	return fault.Haltf("%s, so store %q has lost writes, as after an unclean leader election: run `wadi reset` to rebuild it from the input, or `wadi drop store %s` to go on with it empty", how, store, store)
}

// provenEnds returns the changelogs' ends that were read after the fence, unless one is short of what was committed.
func (l *Leased) provenEnds(ctx context.Context, changelogs []kafka.Partition, proof checkpoint.Changelogs) (map[kafka.Partition]int64, error) {
	ends := map[kafka.Partition]int64{}
	for i, changelog := range changelogs {
		span, _ := proof.Of(l.stage.Stores[i].ID)
		if span.End == checkpoint.Lost {
			return nil, lostTail(changelog, l.stage.Stores[i].Name)
		}
		end, err := l.shared.awaitEnd(ctx, changelog, l.place.ends[changelog], span.End)
		if err != nil {
			return nil, err
		}
		if end < span.End {
			return nil, lostWrites(fmt.Sprintf("changelog %v ends at offset %d, but the task committed records up to %d", changelog, end, span.End-1), l.stage.Stores[i].Name)
		}
		ends[changelog] = end
	}
	return ends, nil
}

// awaitEnd looks for a partition's leader again, for a while, as long as its end is short of an offset that it is known to have reached.
func (s *Shared) awaitEnd(ctx context.Context, partition kafka.Partition, end, reached int64) (int64, error) {
	for began := time.Now(); end < reached && time.Since(began) <= shortLogPatience; {
		async.Sleep(ctx, time.Millisecond+time.Since(began)/4)
		if _, err := s.Kafka.Topics(ctx, partition.Topic); err != nil {
			return 0, err
		}
		ends, err := s.Kafka.Ends(ctx, partition)
		if err != nil {
			return 0, err
		}
		end = ends[partition]
	}
	return end, nil
}

// adopt sets the task's proof. A changelog that the checkpoints do not know is taken as it stands.
func (l *Leased) adopt(ctx context.Context, committed checkpoint.Changelogs) error {
	changelogs := l.stage.ChangelogsOf(l.id.Partition)
	var unknown []kafka.Partition
	for i, store := range l.stage.Stores {
		if _, known := committed.Of(store.ID); !known && l.State.Stores[i].Offset() > 0 {
			unknown = append(unknown, changelogs[i])
		}
	}
	starts, err := l.shared.Kafka.Starts(ctx, unknown...)
	for i, store := range l.stage.Stores {
		span, known := committed.Of(store.ID)
		if !known {
			span = kafka.Span{Start: starts[changelogs[i]]}
		}
		l.proof = l.proof.With(store.ID, span)
	}
	return err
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
