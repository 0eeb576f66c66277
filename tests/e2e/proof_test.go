package e2e

import (
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/query"
)

// emptyChangelog deletes all its records, which Kafka allows only under the policy "delete".
func (w *world) emptyChangelog() {
	ctx := w.t.Context()
	setPolicy := func(policy string) {
		must(w.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, w.changelog()))(w.t)
	}
	resume := w.pause()
	setPolicy("delete")
	w.eventually("the records are deleted", func() bool {
		deleted, err := w.admin.DeleteRecords(ctx, must(w.admin.ListEndOffsets(ctx, w.changelog()))(w.t).Offsets())
		return err == nil && deleted.Error() == nil
	})
	setPolicy("compact")
	w.Lambda.RetireAll()
	resume()
}

func TestAnEmptiedChangelogNeverRestartsACount(t *testing.T) {
	t.Run("a snapshot has it", func(t *testing.T) {
		w := newWorld(t)
		w.start(w.app(w.count), local.Partitions(1), snapshotOften)
		w.countTo(1, 8)
		w.goCold()
		w.emptyChangelog()
		w.countTo(9, 9)

		w.goCold()
		w.deleteObjects(w.objects("/count/")...)
		w.send("a")
		w.haltedBy("were deleted, and no snapshot has")
	})
	t.Run("nothing has it", func(t *testing.T) {
		w := newWorld(t)
		w.start(w.app(w.count), local.Partitions(1))
		w.countTo(1, 8)
		w.goCold()
		w.emptyChangelog()
		w.send("a")
		halt := w.haltedBy("were deleted, and no snapshot has")
		equal(t, w.committed(), 8)
		_, _, err := query.Open(w.Control(), w.counts).Get(t.Context(), "a")
		contains(t, err.Error(), "were deleted")

		contains(t, w.mend(w.remedyIn(halt, "wadi accept-loss")), "give up")
		w.expect(runOf(1, 1))
		w.goCold()
		w.countTo(2, 2)
	})
}

// threeFakeBrokers is for stories in which one broker lies, which a real one cannot be made to.
func (w *world) threeFakeBrokers() *kfake.Cluster {
	if realBrokers != "" {
		w.t.Skip("the story needs kfake")
	}
	cluster := must(kfake.NewCluster(kfake.NumBrokers(3), kfake.GroupMinSessionTimeout(time.Second)))(w.t)
	w.t.Cleanup(cluster.Close)
	return cluster
}

// outputs waits until an ordinary consumer has read the key, and returns all the counts that it has read by then.
func (w *world) outputs(consumer *kgo.Client, key string) (counts []int64) {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	for found := false; !found; check(w.t, ctx.Err()) {
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			counts, found = append(counts, int64(binary.BigEndian.Uint64(r.Value))), found || string(r.Key) == key
		}
	}
	return counts
}

func (w *world) consumer() *kgo.Client {
	return w.client(kgo.ConsumeTopics(w.out.Name()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20*time.Millisecond))
}

// offsetsApp has no store, and sends each record's offset.
func (w *world) offsetsApp() *wadi.App {
	app := wadi.New(w.id)
	app.Stage("count", wadi.Uses(w.out), wadi.Handle(w.in, func(ctx context.Context, r wadi.Record[string, string]) error {
		return w.out.Send(ctx, r.Key, r.Offset)
	}))
	return app
}

func TestOffsetsFromADeposedCoordinatorRepeatNothing(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	w.start(w.offsetsApp(), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
	w.send("first")
	w.quiet()
	old, _ := must(w.admin.FetchOffsets(t.Context(), w.id))(t).Lookup(w.in.Name(), 0)
	w.send("second")
	w.goCold()

	// The next task to fence is told of the offsets as they were, as by a broker that has not heard that it is deposed.
	var lied atomic.Bool
	cluster.ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !request.(*kmsg.OffsetFetchRequest).RequireStable {
			return nil, nil, false
		}
		lied.Store(true)
		response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
		response.Topics = []kmsg.OffsetFetchResponseTopic{{Topic: old.Topic, Partitions: []kmsg.OffsetFetchResponseTopicPartition{
			{Offset: old.At, LeaderEpoch: old.LeaderEpoch, Metadata: &old.Metadata},
		}}}
		return response, nil, true
	})
	w.send("third")
	equal(t, w.outputs(w.consumer(), "third"), []int64{0, 1, 2})
	equal(t, lied.Load(), true)
}

// understateEnd has the leader say, while lie allows, that the changelog is empty.
func (w *world) understateEnd(cluster *kfake.Cluster, lie func() bool) {
	cluster.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if asked := request.(*kmsg.ListOffsetsRequest).Topics; len(asked) != 1 || asked[0].Topic != w.changelog() || !lie() {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: w.changelog(), Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Timestamp: -1}}}}
		return response, nil, true
	})
}

func TestAChangelogThatSeemsShortIsNotBelieved(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	w.start(w.app(func(ctx context.Context, r wadi.Record[string, string]) error {
		if r.Key == "a" {
			return w.count(ctx, r)
		}
		n, _, err := w.counts.Get(ctx, "a") // A batch that writes no changelog would not notice where that ends.
		if err != nil {
			return err
		}
		return w.out.Send(ctx, r.Key, n)
	}), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
	w.countTo(1, 3)
	w.goCold()

	var lies atomic.Int32
	w.understateEnd(cluster, func() bool { return lies.Add(-1) >= 0 })
	lies.Store(10)
	w.counted(map[string][]int64{"behind": {3}}, "behind")

	w.goCold()
	lies.Store(1 << 30)
	w.send("truncated")
	halt := w.haltedBy("ends at offset 0")
	equal(t, w.committed(), 4)
	lies.Store(0)
	w.mend(w.remedyIn(halt, "wadi drop store"))
}

func TestMarkersOfAnyLengthFailNoCommitButAForeignRecordDoes(t *testing.T) {
	w := newWorld(t)
	var between atomic.Pointer[func()]
	w.start(w.app(func(ctx context.Context, r wadi.Record[string, string]) error {
		if write := between.Swap(nil); write != nil {
			(*write)()
		}
		return w.count(ctx, r)
	}), local.Partitions(1))
	w.countTo(1, 2)
	hundred := func() *kgo.Record {
		return &kgo.Record{Topic: w.changelog(), Key: []byte("a"), Value: binary.BigEndian.AppendUint64(nil, 100)}
	}
	between.Store(new(func() { w.transact(hundred())(kgo.TryAbort) }))
	w.countTo(3, 4)
	w.countTo(5, 6)
	equal(t, slices.ContainsFunc(w.reports(), func(r lease.TaskReport) bool { return r.Outcome != lease.OK }), false)

	between.Store(new(func() { w.transact(hundred())(kgo.TryCommit) }))
	w.countTo(101, 101)
}

func TestAnOpenTransactionOfAnotherInAChangelogIsNamed(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 2)
	w.goCold()
	end := w.transact(&kgo.Record{Topic: w.changelog(), Key: []byte("a"), Value: make([]byte, 8)})
	w.send("a")
	w.eventually("the status names it", func() bool {
		return slices.ContainsFunc(w.reports(), func(r lease.TaskReport) bool { return r.Blocked })
	})
	contains(t, w.reports()[0].Cause, "not this task", w.changelog())
	end(kgo.TryAbort)
	w.resumed()
	w.expect(runOf(3, 3))
}

func TestAnInputThatWasTruncatedAndHasGrownAgainHalts(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	w.start(w.app(w.count), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
	w.countTo(1, 100)
	resume := w.pause()

	// A new leader says that the old one's records end at 60. So the 40 after those stand for ones that it has taken since.
	check(t, cluster.MoveTopicPartition(w.in.Name(), 0, (cluster.LeaderFor(w.in.Name(), 0)+1)%3))
	var accepted atomic.Bool
	cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		asked := request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0]
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: asked.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{
			{LeaderEpoch: asked.Partitions[0].LeaderEpoch, EndOffset: 60},
		}}}
		return response, nil, asked.Topic == w.in.Name() && !accepted.Load()
	})
	w.send(as(50)...)
	resume()
	accept := w.remedyIn(w.haltedBy("truncated to offset 60"), "wadi accept-loss")
	equal(t, w.committed(), 100)

	resume = w.pause()
	contains(t, w.run(accept), "back from 100 to 60")
	accepted.Store(true)
	resume()
	w.resumed()
	w.expect(runOf(101, 190))
}

func TestAChangelogThatLostItsLastRecordAndHasGrownAgainHalts(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	w.start(w.app(w.count), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
	elect := func() {
		check(t, cluster.MoveTopicPartition(w.changelog(), 0, (cluster.LeaderFor(w.changelog(), 0)+1)%3))
	}
	w.countTo(1, 1)
	w.goCold()
	elect()
	w.countTo(2, 2)
	w.goCold()

	// kfake cannot truncate, so the checkpoint is made to claim a record that the log has as aborted.
	resume := w.pause()
	w.transact(&kgo.Record{Topic: w.changelog(), Key: []byte("a"), Value: make([]byte, 8)})(kgo.TryAbort)
	offset, _ := must(w.admin.FetchOffsets(t.Context(), w.id))(t).Lookup(w.in.Name(), 0)
	c := checkpoint.Decode(kafka.Offset{At: offset.At, Metadata: offset.Metadata})
	c.Changelogs = c.Changelogs.With(kafka.TopicID(w.changelogID()), kafka.Span{End: cluster.PartitionInfo(w.changelog(), 0).HighWatermark - 1})
	offset.Metadata = c.Encode().Metadata
	var claimed kadm.Offsets
	claimed.Add(offset.Offset)
	w.eventually("the group is empty", func() bool { return w.admin.CommitAllOffsets(t.Context(), w.id, claimed) == nil })
	elect()
	w.send("a")
	resume()
	w.haltedBy("no longer holds the record")
	equal(t, w.committed(), 2)
}

func TestOffsetsThatAreOlderThanTheChangelogHalt(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 1)
	w.quiet()
	older := must(w.admin.FetchOffsets(t.Context(), w.id))(t).Offsets()
	w.countTo(2, 2)
	w.goCold()

	resume := w.pause()
	w.eventually("the group is empty", func() bool { return w.admin.CommitAllOffsets(t.Context(), w.id, older) == nil })
	resume()
	halt := w.haltedBy("half a transaction")
	equal(t, w.committed(), 1)
	contains(t, w.mend(w.remedyIn(halt, "wadi accept-loss")), "do not cover")
	w.expect(runOf(3, 3))
}
