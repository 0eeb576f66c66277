package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/record"
)

// pollOutcome gathers, under the mutex, what is to be done outside it.
type pollOutcome struct {
	news   []func()
	astray []*Stream
}

func (o *pollOutcome) tell(s *Stream) {
	status := s.status
	o.news = append(o.news, func() { s.changed(status) })
}

func (o *pollOutcome) notify() {
	for _, tell := range o.news {
		tell()
	}
}

func (o *pollOutcome) accept(response *kmsg.FetchResponse, asked map[askedKey]*Stream) {
	total := 0
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			total += len(topic.Partitions[i].RecordBatches)
		}
	}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			if s := asked[askedKey{topic.TopicID, answer.Partition}]; s != nil && s.broker != nil {
				o.deliver(s, answer, total)
			}
		}
	}
}

func (o *pollOutcome) deliver(s *Stream, answer *kmsg.FetchResponseTopicPartition, responseBytes int) {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		o.fail(s, err)
		return
	}
	before := s.status
	s.status, s.failingSince = Status{Stable: answer.LastStableOffset, High: answer.HighWatermark}, time.Time{}
	data, next, err := record.Whole(answer.RecordBatches)
	switch {
	case s.limit == 0:
		if s.status.Stable > s.next {
			s.broker.changedAt = time.Now() // It will be watched again when its lease ends.
			s.detach()
		}
	case err != nil:
		o.fail(s, err)
	case next > s.next:
		if len(data) < responseBytes/4 {
			data = bytes.Clone(data) // A slow reader must not pin a large response.
		}
		s.chunks = append(s.chunks, chunk{record.NewReader(data, answer.AbortedTransactions, s.next), len(data)})
		s.next, s.queued = next, s.queued+len(data)
		s.fetcher.fetched.Add(int64(len(data)))
	}
	if len(s.chunks) > 0 || s.status.Stable != before.Stable || s.status.High != before.High {
		o.tell(s)
	}
}

// fail ends a stream, or sends it to find its leader again.
func (o *pollOutcome) fail(s *Stream, err error) {
	if s.broker == nil {
		return
	}
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		err = ErrOutOfRange
	} else if passing(err) && !errors.Is(err, ErrTopicChanged) && time.Since(s.failingSince) < patience {
		// It belongs to no broker for now, but is not closed.
		s.detach()
		s.broker = &brokerLoop{wake: async.NewSignal()}
		o.astray = append(o.astray, s)
		return
	}
	s.detach()
	s.status.Err = fmt.Errorf("read %v at offset %d: %w", s.partition, s.next, explain(err))
	o.tell(s)
}
