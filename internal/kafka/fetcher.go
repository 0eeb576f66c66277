package kafka

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/async"
)

const (
	maxFetchBytes = 16 << 20
	minPoll       = 2 * time.Millisecond
	// crowdedPoll is the longest poll while a stream is left out, and will soon want more.
	crowdedPoll = 10 * time.Millisecond
	// A new stream waits this long for a poll in flight before the poll is cut, at the cost of its connection.
	maxPollDelay = 100 * time.Millisecond
)

// A Fetcher serves any number of streams with one read_committed fetch at a time to each broker.
type Fetcher struct {
	client  *Client
	maxPoll time.Duration
	life    context.Context
	stop    context.CancelFunc

	fetched atomic.Int64

	mu      sync.Mutex
	brokers map[int32]*brokerLoop
}

// NewFetcher returns a fetcher whose long polls last up to maxPoll. A client must have only one.
func (c *Client) NewFetcher(maxPoll time.Duration) *Fetcher {
	life, stop := context.WithCancel(context.Background())
	return &Fetcher{client: c, maxPoll: maxPoll, life: life, stop: stop, brokers: map[int32]*brokerLoop{}}
}

// Close stops all fetching.
func (f *Fetcher) Close() { f.stop() }

// Fetched returns the bytes that streams have been given.
func (f *Fetcher) Fetched() int64 { return f.fetched.Load() }

// Open starts to fetch a partition, about limit bytes at a time. It calls
// changed, which must not block, when there is data or a new status.
func (f *Fetcher) Open(topic Topic, partition int32, from int64, limit int, changed func(Status)) *Stream {
	s := &Stream{
		fetcher: f, partition: Partition{topic.Name, partition}, id: topic.ID,
		limit: limit, changed: changed, next: from, status: Status{Stable: -1, High: -1},
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.attach(s)
	return s
}

// Watch is like Open, but keeps no data, and ends once the stable end has passed from.
func (f *Fetcher) Watch(topic Topic, partition int32, from int64, changed func(Status)) *Stream {
	return f.Open(topic, partition, from, 0, changed)
}

// brokerLoop is the streams that one broker leads.
type brokerLoop struct {
	id      int32
	streams map[*Stream]bool
	wake    async.Signal
	// A poll cannot be added to, so it lasts only as long as the streams have been unchanged.
	changedAt time.Time
	pollEnds  time.Time
	cutPoll   context.CancelFunc
}

func (b *brokerLoop) nudge() {
	b.changedAt = time.Now()
	if b.pollEnds.Sub(b.changedAt) > maxPollDelay {
		b.cutPoll()
	}
	b.wake.Raise()
}

func (f *Fetcher) attach(s *Stream) {
	var id int32
	id, s.epoch = f.client.leader(s.partition)
	if f.brokers[id] == nil {
		f.brokers[id] = &brokerLoop{id: id, streams: map[*Stream]bool{}, wake: async.NewSignal()}
		go f.serve(f.brokers[id])
	}
	s.broker = f.brokers[id]
	s.broker.streams[s] = true
	s.broker.nudge()
}

func (f *Fetcher) serve(b *brokerLoop) {
	for f.life.Err() == nil {
		if !f.poll(b) {
			select {
			case <-b.wake:
			case <-f.life.Done():
			}
		}
	}
}

// poll makes one fetch, if any stream has room.
func (f *Fetcher) poll(b *brokerLoop) bool {
	ctx, cut := context.WithCancel(f.life)
	defer cut()
	request, asked := f.plan(b, cut)
	if len(asked) == 0 {
		return false
	}
	response, err := request.RequestWith(ctx, f.client.main().Broker(int(b.id)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}

	f.mu.Lock()
	b.pollEnds = time.Time{}
	var outcome pollOutcome
	switch {
	case err == nil:
		outcome.accept(response, asked)
	case ctx.Err() == nil:
		for _, s := range asked {
			outcome.fail(s, err)
		}
	}
	f.mu.Unlock()

	outcome.notify()
	if len(outcome.astray) > 0 {
		go f.relocate(outcome.astray)
	}
	return true
}

// askedKey finds a stream from a response, which names topics by id.
type askedKey struct {
	id        TopicID
	partition int32
}

func (f *Fetcher) plan(b *brokerLoop, cut context.CancelFunc) (*kmsg.FetchRequest, map[askedKey]*Stream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxBytes, request.IsolationLevel, request.SessionEpoch = 1, maxFetchBytes, readCommitted, -1
	wait := min(max(time.Since(b.changedAt), minPoll), f.maxPoll)
	asked, topicAt := map[askedKey]*Stream{}, map[TopicID]int{}
	// The map's random order gives each partition its turn at the front, where a batch of any size is served.
	for s := range b.streams {
		key := askedKey{s.id, s.partition.Index}
		if s.full() || asked[key] != nil {
			wait = min(wait, crowdedPoll)
			continue
		}
		asked[key] = s
		if s.status.Stable < 0 {
			wait = 0
		}
		if _, listed := topicAt[s.id]; !listed {
			topicAt[s.id] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: s.partition.Topic, TopicID: s.id})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = s.partition.Index, s.next, int32(max(s.limit, 1))
		partition.CurrentLeaderEpoch = s.epoch
		topic := &request.Topics[topicAt[s.id]]
		topic.Partitions = append(topic.Partitions, partition)
	}
	request.MaxWaitMillis = int32(wait.Milliseconds())
	if len(asked) > 0 {
		b.pollEnds, b.cutPoll = time.Now().Add(wait), cut
	}
	return request, asked
}

func (f *Fetcher) relocate(streams []*Stream) {
	f.mu.Lock()
	pause := min(time.Since(streams[0].failingSince)/2+minPoll, time.Second)
	f.mu.Unlock()
	if !async.Sleep(f.life, pause) {
		return
	}
	var names []string
	for _, s := range streams {
		names = append(names, s.partition.Topic)
	}
	topics, err := f.client.Topics(f.life, names...)

	f.mu.Lock()
	var outcome pollOutcome
	for _, s := range streams {
		if err == nil && topics[s.partition.Topic].ID != s.id {
			outcome.fail(s, ErrTopicChanged)
		} else if s.broker != nil {
			f.attach(s)
		}
	}
	f.mu.Unlock()
	outcome.notify()
}
