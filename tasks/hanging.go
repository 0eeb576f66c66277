package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// errUnsettled means that offsets or a changelog were still held by a transaction after the fence.
var errUnsettled = errors.New("a transaction has not ended")

// pendingPatience is how long offsets may stay unsettled after a fence before their marker is taken to be lost.
const pendingPatience = time.Second

// leftovers is what a task finds after its fence, when every earlier transaction of its id should have ended.
type leftovers struct {
	// hanging is where one has not, and foreign where another producer's is open in a changelog.
	hanging, foreign []kafka.Open
	// pending means that a transaction holds the offsets, so that a later checkpoint may come.
	pending bool
	offsets kafka.Offsets
}

func (r *run) findLeftovers(ctx context.Context, producer Producer) (left leftovers, err error) {
	var inOutputs, inChangelogs []kafka.Open
	since, app, inputs := time.Now(), r.shared.Program.Topology.App, r.stage.InputsOf(r.id.Partition)
	reads, ctx := errgroup.WithContext(ctx)
	if !producer.First() {
		reads.Go(func() (err error) { inOutputs, err = r.openInOutputs(ctx, since); return err })
	}
	reads.Go(func() (err error) {
		inChangelogs, err = r.shared.Kafka.OpenTransactions(ctx, r.stage.ChangelogsOf(r.id.Partition)...)
		return err
	})
	reads.Go(func() (err error) {
		left.offsets, err = producer.OffsetsWithin(ctx, app, inputs, pendingPatience)
		if left.pending = errors.Is(err, kerr.UnstableOffsetCommit); left.pending {
			left.offsets, err = r.shared.Kafka.Committed(ctx, app, inputs)
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		return left, err
	}
	left.hanging = producer.Own(slices.Concat(inChangelogs, inOutputs))
	if producer.Superseded(left.hanging) {
		return left, fmt.Errorf("another lease has taken the task over: %w", kerr.ProducerFenced)
	}
	left.foreign = slices.DeleteFunc(inChangelogs, func(o kafka.Open) bool { return slices.Contains(left.hanging, o) })
	return left, nil
}

// openOutputs holds what was last found open in each stage's outputs, so that tasks that fence together share the requests.
type openOutputs struct {
	sync.Mutex
	at   map[string]time.Time
	open map[string][]kafka.Open
}

func (r *run) openInOutputs(ctx context.Context, since time.Time) ([]kafka.Open, error) {
	known, stage := &r.shared.openOutputs, r.id.Stage
	known.Lock()
	defer known.Unlock()
	if known.at[stage].After(since) {
		return known.open[stage], nil
	}
	var partitions []kafka.Partition
	for _, out := range r.processor.outputs {
		partitions = append(partitions, kafka.Partitions(out.topic, int32(len(r.turn.Topics[out.topic].Leaders)))...)
	}
	at := time.Now()
	open, err := r.shared.Kafka.OpenTransactions(ctx, partitions...)
	if known.at == nil {
		known.at, known.open = map[string]time.Time{}, map[string][]kafka.Open{}
	}
	if err == nil {
		known.at[stage], known.open[stage] = at, open
	}
	return open, err
}

// endLeftovers ends a hanging transaction as it was decided, and returns the offsets once nothing is open.
// What people have said of such transactions is in committed.
func (r *run) endLeftovers(ctx context.Context, producer Producer, left leftovers, committed map[string]bool) (kafka.Offsets, error) {
	const maxTries = 3
	for try := 1; len(left.hanging) > 0 || left.pending; try++ {
		name, decision := left.name(r.id.String()), r.decide(producer, left)
		if commit, said := committed[name]; said && decision == kafka.Unproven {
			decision = map[bool]kafka.Decision{true: kafka.Commit, false: kafka.Abort}[commit]
		}
		if decision == kafka.Unproven || try > maxTries {
			return nil, left.explain(name)
		}
		r.log.Warn("ending a transaction whose markers are missing", "name", name, "where", left.String(), "committed", decision == kafka.Commit)
		err := producer.End(ctx, left.hanging, r.shared.Program.Topology.App, decision)
		if err == nil {
			async.Sleep(ctx, 20*time.Millisecond<<(2*try)) // The markers follow the answer.
			left, err = r.findLeftovers(ctx, producer)
		}
		if err != nil {
			return nil, err
		}
		left.hanging = slices.DeleteFunc(left.hanging, unowned) // What is still open there is another's.
	}
	if len(left.foreign) > 0 {
		return nil, fmt.Errorf("%w, of producer %d, which is not this task, at offset %d of changelog %v: stop whatever else writes there; if nothing does, end it with Kafka's transactions tool, or run `wadi reset`",
			errUnsettled, left.foreign[0].ProducerID, left.foreign[0].Start, left.foreign[0].Partition)
	}
	return left.offsets, nil
}

func unowned(o kafka.Open) bool { return o.ProducerID == kafka.Anyone }

// decide returns how a hanging transaction ended. If the fence found no trace of that, a
// changelog may tell: the checkpoint covers its records there only if it was committed.
func (r *run) decide(producer Producer, left leftovers) kafka.Decision {
	decision := producer.Decision(left.hanging)
	several := slices.ContainsFunc(left.hanging, func(o kafka.Open) bool { return !unowned(o) && o.Epoch != left.hanging[0].Epoch })
	if decision != kafka.Unproven || left.pending || several {
		return decision
	}
	proof := checkpoint.ChangelogsOf(checkpoint.OfTask(left.offsets, r.stage.InputsOf(r.id.Partition)))
	for _, store := range r.stage.Stores {
		span, proven := proof.Of(store.ID)
		switch i := slices.IndexFunc(left.hanging, func(o kafka.Open) bool { return o.Topic == store.Changelog }); {
		case i < 0 || !proven:
		case left.hanging[i].Start < span.End:
			return kafka.Commit
		default:
			return kafka.Abort
		}
	}
	return kafka.Unproven
}

// String says where the transaction is open.
func (l leftovers) String() string {
	var places []string
	for _, o := range l.hanging {
		places = append(places, fmt.Sprintf("%v from offset %d", o.Partition, o.Start))
	}
	slices.Sort(places)
	if l.pending {
		places = append(places, "the task's offsets")
	}
	return strings.Join(places, ", ")
}

// name is the same at each attempt, and never that of a later transaction.
func (l leftovers) name(task string) string {
	return fmt.Sprintf("%s@%08x", task, checkpoint.TagOf(fmt.Sprint(l.String(), l.offsets)))
}

// explain returns why the task cannot go on.
func (l leftovers) explain(name string) error {
	const maxPlacesBytes = 300
	places := clip(l.String(), maxPlacesBytes)
	remedy := fmt.Sprintf("find out how it was decided (see docs/repair.md), and run `wadi end-transaction %s --commit` or `--abort`", name)
	switch {
	case slices.ContainsFunc(l.hanging, func(o kafka.Open) bool { return !unowned(o) }):
		return fault.Haltf("Kafka has lost the markers of a transaction of this task, which is still open in %s: %s", places, remedy)
	case len(l.hanging) > 0:
		return fmt.Errorf("%w in %s, and may be this task's: let the app's Kafka principal read that topic, so that it can ask whose it is", errUnsettled, places)
	}
	return fmt.Errorf("%w in %s: if nothing else commits for this group, Kafka has lost its marker: %s", errUnsettled, places, remedy)
}
