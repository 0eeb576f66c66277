package e2e

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/local"
)

// replayMetadata has broker 0 describe the topics as it did before, and counts the times that it was asked about one.
func replayMetadata(cluster *kfake.Cluster, before *kmsg.MetadataResponse, counted string) *atomic.Int32 {
	var count atomic.Int32
	cluster.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if cluster.CurrentNode() != 0 {
			return nil, nil, false
		}
		asked := request.(*kmsg.MetadataRequest).Topics
		names := func(topic string) bool {
			return slices.ContainsFunc(asked, func(a kmsg.MetadataRequestTopic) bool { return a.Topic != nil && *a.Topic == topic })
		}
		if names(counted) {
			count.Add(1)
		}
		answer := *before
		answer.Version = request.GetVersion()
		answer.Topics = slices.DeleteFunc(slices.Clone(before.Topics), func(topic kmsg.MetadataResponseTopic) bool { return asked != nil && !names(*topic.Topic) })
		return &answer, nil, true
	})
	return &count
}

func TestAPartitionThatOneBrokerHasNotHeardOfIsReadOnce(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	app := wadi.New(w.id)
	app.Stage("copy", wadi.Uses(w.out), wadi.Handle(w.in, func(ctx context.Context, r wadi.Record[string, string]) error {
		return w.out.Send(ctx, r.Key, r.Offset)
	}))
	w.start(app, local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
	w.quiet()
	before := must(kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), w.client()))(t)
	w.grow(w.in.Name(), 2)
	producer, consumer := w.client(kgo.RecordPartitioner(kgo.ManualPartitioner())), w.consumer()
	pass := func(key string) []int64 {
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: w.in.Name(), Partition: 1, Key: []byte(key), Value: []byte("x")}).FirstErr())
		return w.outputs(consumer, key)
	}
	equal(t, pass("first"), []int64{0})

	revision, lies := w.Status().Revision, replayMetadata(cluster, before, w.in.Name())
	// A new coordinator knows nothing but what it is told.
	for round := 0; round < 3 || (lies.Load() < 3 && round < 30); round++ {
		w.pause()()
		w.eventually("the coordinator has compared the topics", func() bool { return w.Status().Ready })
		equal(t, w.Status().Revision, revision)
	}
	equal(t, pass("second"), []int64{1})
}
