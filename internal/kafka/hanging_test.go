package kafka

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestADecisionIsProvedOnlyIfNothingHappenedBeforeTheFence(t *testing.T) {
	for _, c := range []struct {
		state string
		risen int16
		// behind is how far the hanging records' epoch is below the described one.
		behind int16
		want   Decision
	}{
		{"CompleteCommit", 1, 0, Commit},
		{"PrepareCommit", 1, 0, Commit},
		{"CompleteCommit", 2, 0, Unproven}, // The fence aborted a later one.
		{"CompleteCommit", 1, 1, Unproven}, // The records are an earlier holder's.
		{"CompleteAbort", 1, 1, Abort},     // It timed out.
		{"CompleteAbort", 1, 3, Unproven},
		{"Ongoing", 2, 0, Abort},
		{"Ongoing", 1, 0, Unproven}, // Its holder ended it first, either way.
		{"Empty", 1, 1, Unproven},
	} {
		p := &Producer{id: 7, earlier: earlier{decision: decisionOf(c.state, c.risen), epoch: 10}}
		if got := p.Decision([]Open{{ProducerID: 7, Epoch: 10 - c.behind}}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// The stable end stays at the first commit's records until a further transaction has ended, as if its marker were lost.
func TestALostMarkerIsSentAgainBeforeTheNextRecords(t *testing.T) {
	for name, c := range map[string]struct {
		inSync int
		pause  time.Duration
		want   []kmsg.Key
	}{
		"at once":                 {3, 0, []kmsg.Key{kmsg.Produce, kmsg.EndTxn, kmsg.Produce, kmsg.EndTxn}},
		"after a while":           {3, time.Minute, []kmsg.Key{kmsg.Produce, kmsg.EndTxn, kmsg.EndTxn, kmsg.EndTxn, kmsg.Produce, kmsg.EndTxn}},
		"at once, on one replica": {1, 0, []kmsg.Key{kmsg.Produce, kmsg.EndTxn, kmsg.EndTxn, kmsg.EndTxn, kmsg.Produce, kmsg.EndTxn}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3, 1)
			ok(t, r.MoveTopicPartition("t", 0, (r.CoordinatorFor("id")+1)%3))
			client := r.client()
			topic := r.topic(client)
			topic.InSync = c.inSync
			client.topics["t"] = topic

			var mu sync.Mutex
			var sent []kmsg.Key
			r.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				r.KeepControl()
				mu.Lock()
				defer mu.Unlock()
				switch key := kmsg.Key(request.Key()); {
				case key == kmsg.Produce || key == kmsg.EndTxn:
					sent = append(sent, key)
				case key == kmsg.ListOffsets && len(sent) == 2:
					response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
					response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "t", Partitions: make([]kmsg.ListOffsetsResponseTopicPartition, 1)}}
					return response, nil, true
				}
				return nil, nil, false
			})
			producer, err := client.TakeOver(r.ctx, TransactionalID{Name: "id"}, nil)
			ok(t, err)
			ok(t, producer.Commit(r.ctx, Transaction{Writes: []Write{writeTo(0, 1)}, Group: "g"}))
			// The test's own clock stands in for the pause, so that a slow machine adds none.
			if producer.leaderlessAfter([]Write{writeTo(0, 1)}) > 0 {
				producer.last.trustedUntil = time.Now().Add(20*time.Second - c.pause)
			}
			ok(t, producer.Commit(r.ctx, Transaction{Writes: []Write{writeTo(0, 2)}, Group: "g"}))
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(sent, c.want) {
				t.Errorf("sent %v, want %v", sent, c.want)
			}
		})
	}
}
