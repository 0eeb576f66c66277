package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/tests/bench/workload"
)

const partitions = workload.Partitions

// input is a workload's records in their topics, and the output that they call for.
type input struct {
	topic, other string
	records      int
	want         *workload.Digest
}

func (r *rig) load(ctx context.Context, w workload.Workload, n int) (*input, error) {
	in := &input{topic: fmt.Sprint(w.Name, "-input-", n), records: n}
	err := r.createTopic(ctx, in.topic, partitions)
	if w.Joins {
		in.other = in.topic + "-other"
		err = errors.Join(err, r.createTopic(ctx, in.other, partitions))
	}
	if err != nil {
		return nil, err
	}
	client, err := r.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(50_000))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	failOnError := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	in.want = w.Generate(n, func(r workload.Record) {
		record := &kgo.Record{Topic: in.topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Timestamp: time.UnixMilli(r.Time)}
		if r.Other {
			record.Topic = in.other
		}
		client.Produce(ctx, record, failOnError)
	})
	_ = client.Flush(ctx) // fails only with ctx
	if in.want.Len() == 0 {
		fail(fmt.Errorf("%d records lead to no output, so nothing could be checked: raise RECORDS", n))
	}
	return in, context.Cause(ctx)
}

// checkOutput compares all of a topic's committed records with those expected.
func (r *rig) checkOutput(ctx context.Context, topic string, want *workload.Digest) error {
	ends, err := r.admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return err
	}
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	client, err := r.connect(kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	got := want.Blank()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				got.Add(record.Key, record.Value)
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return want.Check(got)
}
