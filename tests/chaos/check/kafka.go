package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type entry struct {
	Record
	offset, time int64
}

// A log is a topic's committed records, by partition.
type log [][]entry

func (l log) records() (all []Record) {
	for _, partition := range l {
		for _, e := range partition {
			all = append(all, e.Record)
		}
	}
	return all
}

func ends(ctx context.Context, admin *kadm.Client, topic string) (map[int32]kadm.ListedOffset, error) {
	listed, err := admin.ListEndOffsets(ctx, topic)
	return listed[topic], errors.Join(err, listed.Error())
}

// Lag returns how many offsets the app has yet to commit in the named topics.
func (s Site) Lag(ctx context.Context, names []string) (lag int64, err error) {
	committed, err := s.Admin.FetchOffsets(ctx, s.App)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		topic := s.Topic(name)
		partitions, err := ends(ctx, s.Admin, topic)
		if err != nil {
			return 0, err
		}
		for partition, end := range partitions {
			at, _ := committed.Lookup(topic, partition)
			lag += max(0, end.Offset-at.At)
		}
	}
	return lag, nil
}

// Bystander is the key of a header that marks records which the test itself has put in the app's outputs.
const Bystander = "bystander"

func (s Site) read(ctx context.Context, topic string) (log, error) {
	read := make(log, Partitions)
	err := s.scan(ctx, topic, func(r *kgo.Record) {
		if !r.Attrs.IsControl() && !slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == Bystander }) {
			read[r.Partition] = append(read[r.Partition], entry{Record{string(r.Key), string(r.Value)}, r.Offset, r.Timestamp.UnixMilli()})
		}
	})
	return read, err
}

// Commits returns when the brokers wrote each commit marker to each partition of one of the app's outputs.
func (s Site) Commits(ctx context.Context, name string) ([][]time.Time, error) {
	const commitKey = "\x00\x00\x00\x01"
	times := make([][]time.Time, Partitions)
	err := s.scan(ctx, s.Topic(name), func(r *kgo.Record) {
		if r.Attrs.IsControl() && string(r.Key) == commitKey {
			times[r.Partition] = append(times[r.Partition], r.Timestamp)
		}
	})
	return times, err
}

// scan gives each committed record and marker. It goes to the high watermarks, so it waits for any open
// transaction to end. On an unfinished site one may never do so, and it goes only to the stable ends.
func (s Site) scan(ctx context.Context, topic string, each func(*kgo.Record)) error {
	list := s.Admin.ListEndOffsets
	if s.Unfinished {
		list = s.Admin.ListCommittedOffsets
	}
	listed, err := list(ctx, topic)
	if err = errors.Join(err, listed.Error()); err != nil {
		return err
	}
	left := listed[topic]
	for partition, end := range left {
		if end.Offset == 0 {
			delete(left, partition)
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(8<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	for len(left) > 0 {
		fetches := s.poll(ctx, client)
		if len(fetches) == 0 && s.Unfinished {
			return ctx.Err()
		}
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s, with %d partitions to go: %w", topic, len(left), err)
		}
		for r := range fetches.RecordsAll() {
			each(r)
			if r.Offset+1 >= left[r.Partition].Offset {
				delete(left, r.Partition)
			}
		}
	}
	return nil
}

// poll gives up after a while on an unfinished site: the record just before a stable end may be an aborted one, which never comes.
func (s Site) poll(ctx context.Context, client *kgo.Client) kgo.Fetches {
	if !s.Unfinished {
		return client.PollFetches(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	fetches := client.PollFetches(ctx)
	if errors.Is(fetches.Err0(), context.DeadlineExceeded) {
		return nil
	}
	return fetches
}
