package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/tests/bench/workload"
)

const (
	feedTick = 5 * time.Millisecond
	// Traffic is calm once no partition's output has been calmWait behind for calmFor.
	calmWait, calmFor = time.Second, 3 * time.Second
	calmPatience      = 75 * time.Second
)

// traffic sends an application live input, and notes when each output reaches a read_committed
// reader. Every side gives an output its input's timestamp, which is when that was sent.
type traffic struct {
	job
	rig              *rig
	producer, reader *kgo.Client
	working          sync.WaitGroup
	stopFeed         func()

	sending sync.Mutex
	book    *book
	want    *workload.Digest
	sent    atomic.Int64

	mu       sync.Mutex
	arrivals arrivals
	newest   map[int32]time.Time
}

// openTraffic creates the job's topics.
func (r *rig) openTraffic(ctx context.Context, j job, inputs int, b *book) (*traffic, error) {
	if err := errors.Join(r.createTopic(ctx, j.Input, inputs), r.createTopic(ctx, j.Output, min(inputs, burstPartitions))); err != nil {
		return nil, err
	}
	t := &traffic{job: j, rig: r, book: b, want: workload.NewDigest(workload.InOrder), newest: map[int32]time.Time{}, stopFeed: func() {}}
	var err error
	if t.producer, err = r.producerTo(j.Input); err != nil {
		return nil, err
	}
	t.reader, err = r.connect(kgo.ConsumeTopics(j.Output), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		t.producer.Close()
		return nil, err
	}
	t.working.Go(t.read)
	return t, nil
}

func (r *rig) producerTo(topic string, more ...kgo.Opt) (*kgo.Client, error) {
	return r.connect(append([]kgo.Opt{
		kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(50_000),
	}, more...)...)
}

func (t *traffic) close() {
	t.stopFeed()
	t.producer.Close()
	t.reader.Close()
	t.working.Wait()
}

func (t *traffic) read() {
	for {
		fetches := t.reader.PollFetches(context.Background())
		now := time.Now()
		if fetches.IsClientClosed() {
			return
		}
		if err := fetches.Err(); err != nil {
			t.fail(fmt.Errorf("read %s: %w", t.Output, err))
			return
		}
		t.mu.Lock()
		for record := range fetches.RecordsAll() {
			t.arrivals = append(t.arrivals, arrival{record.Partition, record.Timestamp.UnixNano(), now.UnixNano()})
			t.newest[record.Partition] = record.Timestamp
		}
		t.mu.Unlock()
	}
}

// seen returns the outputs so far, in their order of arrival.
func (t *traffic) seen() arrivals {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.arrivals
}

func (t *traffic) outstanding() int { return int(t.sent.Load()) - len(t.seen()) }

func (j job) failIfRefused(_ *kgo.Record, err error) {
	if err != nil && !errors.Is(err, kgo.ErrClientClosed) {
		j.fail(fmt.Errorf("send a record: %w", err))
	}
}

func (t *traffic) produce(ctx context.Context, client *kgo.Client, n int, nextKey func() int) {
	t.sending.Lock()
	defer t.sending.Unlock()
	for range n {
		key := nextKey()
		input, output := t.book.next(key)
		t.want.Add(workload.Key(key), output)
		t.sent.Add(1)
		client.Produce(ctx, &kgo.Record{Key: workload.Key(key), Value: input}, t.failIfRefused)
	}
}

// send sends n records now.
func (t *traffic) send(ctx context.Context, n int) { t.produce(ctx, t.producer, n, t.book.anyKey) }

// release makes n records appear at one moment, by committing them together, and returns that moment.
func (t *traffic) release(ctx context.Context, n int, nextKey func() int) (time.Time, error) {
	client, err := t.rig.producerTo(t.Input, kgo.TransactionalID(t.Input), kgo.ProducerLinger(50*time.Millisecond))
	if err != nil {
		return time.Time{}, err
	}
	defer client.Close()
	if err := client.BeginTransaction(); err != nil {
		return time.Time{}, err
	}
	t.produce(ctx, client, n, nextKey)
	if err := client.Flush(ctx); err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	return now, client.EndTransaction(ctx, kgo.TryCommit)
}

// feed sends so many records a second, however the application fares, until drain is called.
func (t *traffic) feed(ctx context.Context, rate int) {
	var stop atomic.Bool
	var feeding sync.WaitGroup
	t.stopFeed = func() { stop.Store(true); feeding.Wait() }
	feeding.Go(func() {
		for began, fed := time.Now(), 0; !stop.Load() && sleep(ctx, feedTick) == nil; {
			due := int(time.Since(began).Seconds()*float64(rate) + 0.5)
			t.send(ctx, due-fed)
			fed = due
		}
	})
}

// drain stops the feed, and waits for an output to every input.
func (t *traffic) drain(ctx context.Context) error {
	t.stopFeed()
	if err := until(ctx, "the outputs", func() bool { return t.outstanding() <= 0 }); err != nil {
		return fmt.Errorf("with %d of %d missing: %w", t.outstanding(), t.sent.Load(), err)
	}
	return nil
}

// greet returns once the application is up, and has had a few records.
func (t *traffic) greet(ctx context.Context) error {
	t.send(ctx, 200)
	return t.drain(ctx)
}

// prime fills the stores and warms the code, in helpings too small to overload a worker.
func (t *traffic) prime(ctx context.Context, records int) error {
	const helpings, pause = 20, 60 * time.Millisecond
	err := t.greet(ctx)
	for i := 0; i < helpings && err == nil; i++ {
		t.send(ctx, records/helpings)
		err = errors.Join(t.drain(ctx), sleep(ctx, pause))
	}
	return err
}

// calm returns once the application has been keeping up with the feed for a while.
func (t *traffic) calm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, calmPatience)
	defer cancel()
	since := time.Now()
	return until(ctx, "the application to keep up", func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, newest := range t.newest {
			if time.Since(newest) > calmWait {
				since = time.Now()
			}
		}
		return time.Since(since) > calmFor
	})
}

// check drains, and then compares the whole output topic with the book.
func (t *traffic) check(ctx context.Context) error {
	if err := t.drain(ctx); err != nil {
		return err
	}
	return t.rig.checkOutput(ctx, t.Output, t.want)
}
