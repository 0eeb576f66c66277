package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/tests/bench/workload"
)

const (
	rowBytes = workload.KeyBytes + workload.ValueBytes
	// breather follows a phase that writes much, so that the disk has caught up before the next.
	breather = 5 * time.Second
)

// estate is a large store of the wide handler, built once and shared by all the runs of a case.
// The sides write changelogs alike, so they take turns at one topic, and one book follows them all.
type estate struct {
	*bench
	job  job
	book *book
	// wadi and its traffic last from run to run, as its snapshots must. They are nil without that side.
	wadi    *deployment
	traffic *traffic

	// tail counts the changelog records since Wadi's upkeep, and uploaded the bytes sent to S3 by then.
	tail     int
	uploaded int64
	// uploadRatio is the bytes uploaded for each byte changed, between the last upkeep and the one before.
	uploadRatio float64
}

// buildEstate writes a row for each key straight to the changelog, and has Wadi take a snapshot.
// The rows are in key order, which spares both sides compactions and so shortens the peer's restore.
func (b *bench) buildEstate(ctx context.Context, label string, keys int, variables ...string) (_ *estate, err error) {
	log.Printf("%s: building %d MB of state", b.name, keys*rowBytes/1e6)
	e := &estate{bench: b, job: b.job(label), book: newBook(keys)}
	if _, err := b.admin.CreateTopic(ctx, partitions, 1, map[string]*string{"cleanup.policy": new("compact")}, e.changelog()); err != nil {
		return nil, err
	}
	key := -1
	if err := e.write(ctx, keys, func() int { key++; return key }); err != nil || !b.has(wadiSide) {
		return e, err
	}

	if e.traffic, err = b.openTraffic(ctx, e.job, partitions, e.book); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.close())
		}
	}()
	// Wadi takes over a changelog only with offsets that say which input it reflects.
	offsets := kadm.Offsets{}
	for partition := range int32(partitions) {
		offsets.AddOffset(e.job.Input, partition, 0, -1)
	}
	if err := b.admin.CommitAllOffsets(ctx, e.job.App, offsets); err != nil {
		return nil, err
	}
	d, err := deploy(ctx, e.job, variables...)
	if err != nil {
		return nil, err
	}
	e.wadi = d
	return e, e.snapshot(ctx)
}

func (e *estate) close() error {
	if e.traffic != nil {
		e.traffic.close()
	}
	if e.wadi != nil {
		return e.wadi.Stop()
	}
	return nil
}

func (e *estate) changelog() string { return e.job.App + "-rows-changelog" }

// peerSetting has an application of Kafka Streams use the estate's changelog in place of its own.
func (e *estate) peerSetting() string { return "__internal.override.topic.prefix__=" + e.job.App }

// write changes n rows. No side may be running.
func (e *estate) write(ctx context.Context, n int, nextKey func() int) error {
	client, err := e.producerTo(e.changelog(), kgo.ProducerLinger(50*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for i := 0; i < n && ctx.Err() == nil; i++ {
		key := nextKey()
		client.Produce(ctx, &kgo.Record{Key: workload.Key(key), Value: e.book.row(key)}, e.job.failIfRefused)
	}
	e.tail += n
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return sleep(ctx, breather/time.Duration(e.Shrink))
}

// snapshot leaves Wadi as a long quiet spell would: with no tail, and no sandbox.
func (e *estate) snapshot(ctx context.Context) error {
	if err := errors.Join(e.wadi.keepUp(ctx, e.traffic, "--max-concurrency=1"), e.wadi.goCold(ctx)); err != nil {
		return err
	}
	uploaded := e.wadi.runner.Bill().S3.BytesUp
	e.uploadRatio = float64(uploaded-e.uploaded) / float64(e.tail*rowBytes)
	e.tail, e.uploaded = 0, uploaded
	return sleep(ctx, breather/time.Duration(e.Shrink))
}
