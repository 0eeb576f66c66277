package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchByID is the first version of Fetch that names topics by their ids.
const fetchByID = 13

// confirm checks an older Fetch's answers. One is good only if the broker that gave it described
// the topic with the stream's id both before and after: no id ever comes back. It returns the
// streams whose answers are not, each with its error, or with nil if it need only fetch again.
func (f *Fetcher) confirm(b *brokerLoop, answers map[*Stream]*kmsg.FetchResponseTopicPartition) map[*Stream]error {
	var served []*Stream
	for s, answer := range answers {
		if s.limit > 0 && (len(answer.RecordBatches) > 0 || answer.ErrorCode == kerr.OffsetOutOfRange.Code) {
			served = append(served, s)
		}
	}
	refused := f.misnamed(b, served)
	var confirmed []TopicID
	for _, s := range served {
		if refused[s] == nil && !b.confirmed[s.id] {
			refused[s], confirmed = nil, append(confirmed, s.id)
		}
	}
	for _, id := range confirmed {
		b.confirmed[id] = true
	}
	return refused
}

// misnamed returns the streams whose topics a broker does not now describe with their ids. It may
// just be behind, so the errors are ones that may pass.
func (f *Fetcher) misnamed(b *brokerLoop, streams []*Stream) map[*Stream]error {
	refused := map[*Stream]error{}
	if len(streams) == 0 {
		return refused
	}
	topics, err := describeAt(f.life, f.client.main().Broker(int(b.id)), topicNames(streams))
	for _, s := range streams {
		if err != nil {
			refused[s] = err
		} else if topics[s.partition.Topic].ID != s.id {
			refused[s] = kerr.InconsistentTopicID
		}
	}
	return refused
}

func topicNames(streams []*Stream) (names []string) {
	for _, s := range streams {
		names = append(names, s.partition.Topic)
	}
	return names
}
