package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/chaos/check"
)

// An incident lasts from a broker fault until the cluster is whole and the app has caught up.
type incident struct {
	kind         local.FaultKind
	began, ended time.Time
	// amid is true if the app had faults of its own meanwhile.
	amid bool
}

// progress holds, for each of some partitions, the times at which a write to it took effect.
type progress [][]time.Time

// longestPause returns the longest that any partition went without a write during an incident.
func (p progress) longestPause(in incident) (longest time.Duration) {
	for _, times := range p {
		last := in.began
		for _, at := range times {
			if at.After(last) && last.Before(in.ended) {
				longest, last = max(longest, at.Sub(last)), at
			}
		}
		longest = max(longest, in.ended.Sub(last))
	}
	return longest
}

// A plainProducer is the yardstick for the app's pauses: franz-go with its default timeouts
// and retries, and no transactions. It writes to the partitions of the app's steady outputs.
type plainProducer struct {
	client       *kgo.Client
	cancel       context.CancelFunc
	working      sync.WaitGroup
	acknowledged progress
}

func (r *run) startPlainProducer(ctx context.Context) (*plainProducer, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &plainProducer{client: client, cancel: cancel, acknowledged: make(progress, len(r.app.Steady)*check.Partitions)}
	for i := range p.acknowledged {
		topic, partition := r.site.Topic(r.app.Steady[i/check.Partitions]), int32(i%check.Partitions)
		p.working.Go(func() {
			for async.Sleep(ctx, 50*time.Millisecond) {
				record := &kgo.Record{Topic: topic, Partition: partition, Headers: []kgo.RecordHeader{{Key: check.Bystander}}}
				if err := client.ProduceSync(ctx, record).FirstErr(); err == nil {
					p.acknowledged[i] = append(p.acknowledged[i], time.Now())
				}
			}
		})
	}
	return p, nil
}

func (p *plainProducer) stop() progress {
	p.cancel()
	p.client.Close()
	p.working.Wait()
	return p.acknowledged
}

// reportPauses prints how long each incident held up the app's commits, the plain producer, and the input without which the app has nothing to commit.
func (r *run) reportPauses(ctx context.Context, incidents []incident, plain progress) error {
	// A transaction that never ends must not hang this read. A later check finds it.
	site := r.site
	site.Unfinished = true
	var commits progress
	for _, name := range r.app.Steady {
		times, err := site.Commits(ctx, name)
		if err != nil {
			return err
		}
		commits = append(commits, times...)
	}
	for _, in := range incidents {
		company := "alone"
		if in.amid {
			company = "amid other faults"
		}
		ours, theirs := commits.longestPause(in).Seconds(), plain.longestPause(in).Seconds()
		fmt.Printf("  %-14s Wadi paused %4.1fs, a plain producer %4.1fs: %+5.1fs (%s; the input paused %.1fs)\n",
			in.kind, ours, theirs, ours-theirs, company, progress{r.fed}.longestPause(in).Seconds())
	}
	return nil
}
