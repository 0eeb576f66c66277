package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrTruncated means that the leader's log lacks records that were read before. The error is a [*Truncated].
var ErrTruncated = errors.New("the log was truncated")

// Truncated says where the leader's log parts from what was read.
type Truncated struct {
	// At is the first offset that is known to differ. It is exact unless the log was truncated more than once.
	At int64
}

func (t *Truncated) Error() string { return fmt.Sprintf("%v at offset %d", ErrTruncated, t.At) }
func (t *Truncated) Unwrap() error { return ErrTruncated }

// noEpoch stands for a leader epoch that is not known, or that a broker does not keep.
const noEpoch = -1

// unchecked reports whether the leader has yet to show that it holds what the stream has read.
// The leader that wrote or served the last batch need not.
func (s *Stream) unchecked() bool {
	return s.batchEpoch != noEpoch && s.epoch != noEpoch && s.epoch != s.batchEpoch && s.epoch != s.checkedEpoch
}

// checkLogs asks a broker, for its unchecked streams, where their last batches' epochs end.
func (f *Fetcher) checkLogs(b *brokerLoop) {
	var outcome pollOutcome
	defer f.conclude(&outcome)
	request, asked := f.planCheck(b, &outcome)
	if len(asked) == 0 {
		return
	}
	leader := f.client.main().Broker(int(b.id))
	response, err := request.RequestWith(f.life, leader)
	answers := map[Partition]kmsg.OffsetForLeaderEpochResponseTopicPartition{}
	if err == nil {
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				answers[Partition{topic.Topic, answer.Partition}] = answer
			}
		}
	}
	// Only this loop moves its streams on, so they can be read without the mutex.
	verdicts, truncated := map[*Stream]error{}, []*Stream{}
	for partition, s := range asked {
		answer, answered := answers[partition]
		switch {
		case unsupported(err):
			verdicts[s] = nil // The order of the batches' epochs is all that such a broker offers.
		case err != nil:
			verdicts[s] = err
		case !answered:
			verdicts[s] = errSaysNothing
		default:
			verdicts[s] = judgeEpochEnd(answer, s.batchEpoch, s.next)
		}
		if errors.Is(verdicts[s], ErrTruncated) {
			truncated = append(truncated, s)
		}
	}
	// The request goes by name, and a re-created topic would look truncated.
	for s, err := range f.misnamed(b, truncated) {
		verdicts[s] = err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for s, err := range verdicts {
		if err != nil {
			outcome.fail(s, err)
		} else {
			s.checkedEpoch = s.epoch
		}
	}
}

func (f *Fetcher) planCheck(b *brokerLoop, outcome *pollOutcome) (*kmsg.OffsetForLeaderEpochRequest, map[Partition]*Stream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	asked, topicAt := map[Partition]*Stream{}, map[string]int{}
	for s := range b.streams {
		switch {
		case !s.unchecked():
		case s.epoch < s.batchEpoch:
			outcome.fail(s, fmt.Errorf("the cluster gives leader epoch %d, but %d has been read, so its brokers are behind", s.epoch, s.batchEpoch))
		case asked[s.partition] != nil:
			b.wake.Raise()
		default:
			asked[s.partition] = s
			if _, listed := topicAt[s.partition.Topic]; !listed {
				topicAt[s.partition.Topic] = len(request.Topics)
				request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: s.partition.Topic})
			}
			topic := &request.Topics[topicAt[s.partition.Topic]]
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: s.partition.Index, CurrentLeaderEpoch: s.epoch, LeaderEpoch: s.batchEpoch,
			})
		}
	}
	return request, asked
}

// judgeEpochEnd takes the leader's word on where the latest epoch up to the given one ends.
// If that is an earlier epoch and ends late enough, compaction may just have emptied the
// given one. Then, as when the leader cannot say, [judgeBatches] decides.
func judgeEpochEnd(answer kmsg.OffsetForLeaderEpochResponseTopicPartition, epoch int32, next int64) error {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return err
	}
	if answer.LeaderEpoch <= epoch && answer.EndOffset >= 0 && answer.EndOffset < next {
		return &Truncated{At: answer.EndOffset}
	}
	return nil
}

// judgeBatches returns the leader epoch of the last of some whole batches, which were
// fetched at next after a batch of the given epoch. In one log, epochs never go down.
func judgeBatches(data []byte, epoch int32, next int64) (last int32, err error) {
	const lengthAt, epochAt = 8, 12
	for last = epoch; len(data) > 0; data = data[epochAt+int(binary.BigEndian.Uint32(data[lengthAt:])):] {
		last = max(int32(binary.BigEndian.Uint32(data[epochAt:])), noEpoch)
		if last != noEpoch && last < epoch {
			return epoch, &Truncated{At: next - 1}
		}
	}
	return last, nil
}

// Cut returns where a partition's log parts from what was read up to a committed offset, or that offset if it does not.
func (f *Fetcher) Cut(ctx context.Context, topic Topic, partition int32, read Offset) (int64, error) {
	if read.LeaderEpoch == noEpoch || read.LeaderEpoch == f.client.LeaderEpoch(Partition{topic.Name, partition}) {
		return read.At, nil
	}
	err := firstAnswer(ctx, func(changed func(Status)) *Stream {
		return f.OpenAfter(topic, partition, read.At, read.LeaderEpoch, 1, changed)
	})
	if truncated, found := errors.AsType[*Truncated](err); found {
		return truncated.At, nil
	}
	if errors.Is(err, ErrOutOfRange) {
		err = nil
	}
	return read.At, err
}
