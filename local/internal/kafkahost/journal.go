package kafkahost

import (
	"encoding/json"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An intent is a request that takes several writes. If a kill interrupts them, the next start does the rest.
type intent struct {
	// Commit is the producer whose transaction commits, with these offsets.
	Commit  *producer    `json:"commit,omitempty"`
	Offsets []groupEntry `json:"offsets,omitempty"`
	// Delete holds the topics that are deleted.
	Delete []string `json:"delete,omitempty"`
}

type producer struct {
	ID    int64 `json:"id"`
	Epoch int16 `json:"epoch"`
}

// A journal sees each request just before kfake serves it. Its file holds the intent of the latest, if that has one.
type journal struct {
	cluster *kfake.Cluster
	dir     string
	file    *os.File
	written bool
	// staged holds the offsets of open transactions.
	staged  map[producer][]groupEntry
	closing atomic.Bool
}

// control drops the connection of a request that cannot be noted, so that it is not served.
func (j *journal) control(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive // kfake sets the order of the results.
	j.cluster.KeepControl()
	err := j.note(request)
	return nil, err, err != nil
}

func (j *journal) note(request kmsg.Request) error {
	if j.closing.Load() {
		return errors.New("the cluster is closing") // It then goes on serving, but no longer logs offsets.
	}
	if j.written {
		// That this request has its turn proves that the one before it is done.
		if err := j.file.Truncate(0); err != nil {
			return err
		}
		j.written = false
	}
	switch request := request.(type) {
	case *kmsg.TxnOffsetCommitRequest:
		j.stage(request)
	case *kmsg.EndTxnRequest:
		from := producer{request.ProducerID, request.ProducerEpoch}
		offsets := j.staged[from]
		delete(j.staged, from)
		if request.Commit {
			return j.write(intent{Commit: &from, Offsets: offsets})
		}
	case *kmsg.DeleteTopicsRequest:
		return j.write(intent{Delete: j.topicsOf(request)})
	case *kmsg.DeleteRecordsRequest:
		return j.noteStarts(request)
	}
	return nil
}

func (j *journal) write(next intent) error {
	data, _ := json.Marshal(next) // Plain data cannot fail.
	j.written = true
	_, err := j.file.WriteAt(data, 0)
	return err
}

func (j *journal) stage(request *kmsg.TxnOffsetCommitRequest) {
	from := producer{request.ProducerID, request.ProducerEpoch}
	for _, topic := range request.Topics {
		name := j.nameOf(&topic.Topic, topic.TopicID)
		for _, p := range topic.Partitions {
			j.staged[from] = append(j.staged[from], groupEntry{
				Type: "commit", Group: request.Group, Topic: name, Partition: p.Partition,
				Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata, CommittedAt: time.Now().UnixMilli(),
			})
		}
	}
}

func (j *journal) topicsOf(request *kmsg.DeleteTopicsRequest) []string {
	names := append([]string(nil), request.TopicNames...)
	for _, topic := range request.Topics {
		names = append(names, j.nameOf(topic.Topic, topic.TopicID))
	}
	return names
}

// nameOf returns the name of a topic that a request gives by name or by id.
func (j *journal) nameOf(name *string, id [16]byte) string {
	if name != nil && *name != "" {
		return *name
	}
	if topic := j.cluster.TopicIDInfo(id); topic != nil {
		return topic.Topic
	}
	return ""
}

// noteStarts stores where each log is about to start. A log that is trimmed whole has no other trace of its end.
func (j *journal) noteStarts(request *kmsg.DeleteRecordsRequest) error {
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			now := j.cluster.PartitionInfo(topic.Topic, p.Partition)
			if now == nil {
				continue
			}
			start := p.Offset
			if start == -1 {
				start = now.HighWatermark
			}
			if start <= now.LogStartOffset || start > now.HighWatermark {
				continue
			}
			if err := writeJSON(snapshotPath(partitionDir(j.dir, topic.Topic, p.Partition)), snapshot{Start: start, Epoch: now.Epoch}); err != nil {
				return err
			}
		}
	}
	return nil
}
