package kafka

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/record"
)

func (r *rig) commitOne(p *Producer, partition int32) error {
	var batches record.Writer
	batches.Append(&record.Record{Value: []byte("x"), Time: time.Now().UnixMilli()}, math.MaxInt)
	write := Write{Partition: Partition{"t", partition}, Batches: batches.Batches(), At: Anywhere}
	return p.Commit(r.ctx, Transaction{Writes: []Write{write}, Group: "g", Offsets: Offsets{write.Partition: {At: 1}}})
}

func TestOnlyCommitsThatOverlapOpenMoreConnections(t *testing.T) {
	r := newRig(t, 1, 2)
	client := r.client()
	r.topic(client)
	producers := make([]*Producer, 20)
	var fences errgroup.Group
	for i := range producers {
		fences.Go(func() (err error) {
			producers[i], err = client.Fence(r.ctx, TransactionalID{Name: fmt.Sprint("id-", i)})
			return err
		})
	}
	ok(t, fences.Wait())
	for _, p := range producers {
		ok(t, r.commitOne(p, 0))
	}
	if opened := r.ports[0].accepted.Load(); opened != 2 {
		t.Fatalf("fences, and commits in turn, opened %d connections, want one for records and one for the rest", opened)
	}

	// A commit that the broker holds up must not hold up another.
	held, passed := make(chan struct{}), make(chan struct{})
	r.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.DropControl()
		close(held)
		r.SleepControl(func() { <-passed })
		return nil, nil, false
	})
	var slow errgroup.Group
	slow.Go(func() error { return r.commitOne(producers[0], 0) })
	<-held
	err := r.commitOne(producers[1], 1)
	close(passed)
	ok(t, err)
	ok(t, slow.Wait())
}

func TestSpacedWatchesShareTheirFetches(t *testing.T) {
	const partitions, gap = 32, 300 * time.Millisecond
	r := newRig(t, 1, partitions)
	client := r.client()
	fetcher, topic := r.fetcher(client), r.topic(client)
	producer, err := client.Fence(r.ctx, TransactionalID{Name: "id"})
	ok(t, err)
	var fetches atomic.Int64
	on(r, kmsg.Fetch, func(*kmsg.FetchRequest) kmsg.Response { fetches.Add(1); return nil })

	fetcher.SpaceWatches(gap)
	began := time.Now()
	var unseen sync.WaitGroup
	var late atomic.Int64
	for partition := range int32(partitions) {
		unseen.Add(1)
		fetcher.Watch(topic, partition, 0, func(status Status) {
			if status.Unwatched > 0 {
				late.Add(1)
			}
			if status.Stable > 0 {
				unseen.Done()
			}
		})
		ok(t, r.commitOne(producer, partition))
	}
	unseen.Wait()
	if most := 1 + int64(time.Since(began)/gap); fetches.Load() > most || late.Load() == 0 {
		t.Errorf("%d fetches, want at most %d; %d watches were told that they were late", fetches.Load(), most, late.Load())
	}

	// A reader does not wait for the gap.
	fetcher.SpaceWatches(time.Hour)
	defer fetcher.Watch(topic, 1, 2, func(Status) {}).Close()
	r.tail(func(changed func(Status)) *Stream { return fetcher.Open(topic, 0, 0, 1<<20, changed) }).expect(1)
}
