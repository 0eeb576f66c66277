package kafka

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/topology"
)

// A half is a transaction that is open in both partitions of a rig. kfake lists neither a transaction's
// group nor a producer that has its marker, so the half answers as Kafka would, and as each case says.
type half struct {
	*rig
	holder  *Producer
	witness Witness
	// commits counts the requests to commit.
	commits atomic.Int32

	// ungrouped means that the holder is still sending records.
	ungrouped bool
	// behind, if set, is a broker that still describes the holder's transaction before.
	behind *int32
	// state changes the first partition's answer. It is told which broker is asked, and how often the id has been described.
	state func(s *kmsg.DescribeProducersResponseTopicPartition, node int32, described int)
	// deposedAfter, if set, is how many descriptions are a deposed coordinator's, which has decided to commit.
	deposedAfter int
	described    int
}

func marked(s *kmsg.DescribeProducersResponseTopicPartition, _ int32, _ int) {
	s.ActiveProducers[0].CurrentTxnStartOffset = -1
}

func newHalf(t *testing.T) *half {
	h := &half{rig: newRig(t, 3, 2), state: func(*kmsg.DescribeProducersResponseTopicPartition, int32, int) {}}
	client := h.client()
	h.topic(client)
	var err error
	h.holder, err = client.Fence(h.ctx, TransactionalID{Name: "id"})
	ok(t, err)
	writes := []Write{writeTo(0, 1), writeTo(1, 1)}
	ok(t, h.holder.addPartitions(h.ctx, writes))
	landed, err := h.holder.produce(h.ctx, writes)
	ok(t, err)
	h.witness = h.holder.Witness(landed)
	return h
}

// commitWitness has the group's offsets hold a witness.
func (h *half) commitWitness(witness Witness) {
	other, err := h.client().Fence(h.ctx, TransactionalID{Name: "other"})
	ok(h.t, err)
	ok(h.t, other.Commit(h.ctx, Transaction{Group: "g", Offsets: Offsets{{"t", 1}: {Metadata: strconv.FormatInt(int64(witness), 10)}}}))
}

func (h *half) describeTransactions(request *kmsg.DescribeTransactionsRequest) kmsg.Response {
	if h.commits.Load() > 0 {
		return nil
	}
	h.described++
	d := description{TransactionalID: "id", State: "Ongoing", ProducerID: h.holder.id, ProducerEpoch: h.holder.epoch}
	d.Topics = []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "t", Partitions: []int32{0, 1}}, {Topic: topology.OffsetsTopic, Partitions: []int32{7}}}
	if h.ungrouped && (h.behind == nil || *h.behind != h.CurrentNode()) {
		d.Topics = d.Topics[:1]
	}
	if h.described <= h.deposedAfter {
		d.State = "PrepareCommit"
	}
	response := request.ResponseKind().(*kmsg.DescribeTransactionsResponse)
	response.TransactionStates = []description{d}
	return response
}

func (h *half) describeProducers(request *kmsg.DescribeProducersRequest) kmsg.Response {
	topic := kmsg.DescribeProducersResponseTopic{Topic: "t"}
	for _, index := range request.Topics[0].Partitions {
		answer := kmsg.DescribeProducersResponseTopicPartition{Partition: index}
		answer.ActiveProducers = []kmsg.DescribeProducersResponseTopicPartitionActiveProducer{{ProducerID: h.holder.id, ProducerEpoch: int32(h.holder.epoch)}}
		if index == 0 {
			h.state(&answer, h.CurrentNode(), h.described)
		}
		topic.Partitions = append(topic.Partitions, answer)
	}
	response := request.ResponseKind().(*kmsg.DescribeProducersResponse)
	response.Topics = []kmsg.DescribeProducersResponseTopic{topic}
	return response
}

// fence returns whether the fence committed the transaction.
func (h *half) fence() bool {
	on(h.rig, kmsg.DescribeTransactions, h.describeTransactions)
	on(h.rig, kmsg.DescribeProducers, h.describeProducers)
	on(h.rig, kmsg.EndTxn, func(*kmsg.EndTxnRequest) kmsg.Response { h.commits.Add(1); return nil })
	client := h.client()
	producer, err := client.Fence(h.ctx, TransactionalID{Name: "id", Group: "g", Witness: func(o Offset) Witness {
		witness, _ := strconv.ParseInt(o.Metadata, 10, 64)
		return Witness(witness)
	}})
	ok(h.t, err)
	if producer.Finished() != (h.commits.Load() > 0) {
		h.t.Errorf("it sent %d commits, and Finished is %t", h.commits.Load(), producer.Finished())
	}
	if producer.Finished() {
		h.fromStart(client).expect(1)
	}
	return producer.Finished()
}

func TestAFenceCommitsATransactionThatHasACommitMarker(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*half){
		"in a partition":       func(h *half) { h.state = marked },
		"in the offsets alone": func(h *half) { h.commitWitness(h.witness) },
		"of a coordinator that is deposed during the fence": func(h *half) {
			h.state, h.deposedAfter = marked, 1
			h.ControlKey(kmsg.InitProducerID.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				response := request.ResponseKind().(*kmsg.InitProducerIDResponse)
				response.ErrorCode = kerr.NotCoordinator.Code
				return response, nil, true
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHalf(t)
			arrange(h)
			if !h.fence() {
				t.Error("it aborted the rest")
			}
		})
	}
}

func TestAFenceCommitsNoOtherTransaction(t *testing.T) {
	t.Parallel()
	type answer = kmsg.DescribeProducersResponseTopicPartition
	for name, arrange := range map[string]func(*half){
		"it has no marker":                     func(*half) {},
		"the marker is the one before's":       func(h *half) { h.state, h.ungrouped = marked, true },
		"the witness is the one before's":      func(h *half) { h.commitWitness(h.witness + 2) },
		"the partition knows no such producer": func(h *half) { h.state = func(s *answer, _ int32, _ int) { s.ActiveProducers = nil } },
		"the principal may not read a partition": func(h *half) {
			h.state = func(s *answer, _ int32, _ int) { *s = answer{ErrorCode: kerr.TopicAuthorizationFailed.Code} }
		},
		"the marker is of the broker's own abort": func(h *half) {
			h.state = func(s *answer, _ int32, _ int) { marked(s, 0, 0); s.ActiveProducers[0].ProducerEpoch++ }
		},
		"a live holder commits one between every two requests": func(h *half) {
			h.state = func(s *answer, _ int32, described int) {
				marked(s, 0, 0)
				s.ActiveProducers[0].LastSequence = int32(described)
			}
		},
		"a deposed leader lacks the records": func(h *half) {
			deposed := h.LeaderFor("t", 0)
			old, err := metadataRequest([]string{"t"}).RequestWith(h.ctx, h.holder.lane)
			ok(h.t, err)
			ok(h.t, h.MoveTopicPartition("t", 0, (deposed+1)%3))
			on(h.rig, kmsg.Metadata, func(*kmsg.MetadataRequest) kmsg.Response {
				if h.CurrentNode() == (deposed+1)%3 {
					return nil
				}
				return old
			})
			h.state = func(s *answer, node int32, _ int) {
				if node == deposed {
					marked(s, 0, 0)
				}
			}
		},
		"a deposed coordinator describes it": func(h *half) {
			deposed, found := (h.CoordinatorFor("id")+1)%3, false
			on(h.rig, kmsg.FindCoordinator, func(request *kmsg.FindCoordinatorRequest) kmsg.Response {
				if found {
					return nil
				}
				response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
				response.NodeID, response.Host, response.Port, found = deposed, "127.0.0.1", h.portOf(deposed), true
				return response
			})
			h.state, h.ungrouped, h.behind = marked, true, &deposed
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHalf(t)
			arrange(h)
			if h.fence() {
				t.Error("it committed")
			}
		})
	}
}

func (r *rig) portOf(node int32) int32 { return int32(r.ports[node].Addr().(*net.TCPAddr).Port) }

// These are what a fence's proof takes for granted.
func TestAProducerKeepsToWhatAFenceReliesOn(t *testing.T) {
	t.Parallel()
	transaction := func() Transaction {
		return Transaction{Writes: []Write{writeTo(0, 1)}, Group: "g", Offsets: Offsets{{"t", 0}: {At: 1}}}
	}
	const add, produce, group, offsets, end = kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn
	for name, c := range map[string]struct {
		// refuse is the kind of request whose first one gets the code.
		refuse kmsg.Key
		code   *kerr.Error
		act    func(context.Context, *Producer) error
		want   []kmsg.Key
	}{
		"it does not abort once it has added the group": {offsets, kerr.OffsetMetadataTooLarge,
			func(ctx context.Context, p *Producer) error { return p.Commit(ctx, transaction()) },
			[]kmsg.Key{add, produce, group, offsets}},
		"a commit that a deposed coordinator may have logged is its last": {end, kerr.NotCoordinator,
			func(ctx context.Context, p *Producer) error {
				return errors.Join(p.Commit(ctx, transaction()), p.Commit(ctx, transaction()))
			},
			[]kmsg.Key{add, produce, group, offsets, end, end}},
		"a transaction without records never has both partitions and the group": {-1, nil,
			func(ctx context.Context, p *Producer) error {
				return p.End(ctx, []Open{{Partition: Partition{"t", 0}}}, "g", Abort)
			},
			[]kmsg.Key{add, end, group, end}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 1)
			client := r.client()
			r.topic(client)
			producer, err := client.Fence(r.ctx, TransactionalID{Name: "id"})
			ok(t, err)
			var mu sync.Mutex
			var sent []kmsg.Key
			r.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				r.KeepControl()
				mu.Lock()
				defer mu.Unlock()
				key := kmsg.Key(request.Key())
				refused := key == c.refuse && !slices.Contains(sent, key)
				if slices.Contains([]kmsg.Key{add, produce, group, offsets, end}, key) {
					sent = append(sent, key)
				}
				if !refused {
					return nil, nil, false
				}
				response := request.ResponseKind()
				switch response := response.(type) {
				case *kmsg.EndTxnResponse:
					response.ErrorCode = c.code.Code
				case *kmsg.TxnOffsetCommitResponse:
					response.Topics = []kmsg.TxnOffsetCommitResponseTopic{{Partitions: []kmsg.TxnOffsetCommitResponseTopicPartition{{ErrorCode: c.code.Code}}}}
				}
				return response, nil, true
			})
			err = c.act(r.ctx, producer)
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(sent, c.want) || (err != nil) != (c.code != nil) {
				t.Errorf("sent %v, want %v: %v", sent, c.want, err)
			}
		})
	}
}
