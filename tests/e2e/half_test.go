package e2e

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/broker"
)

func TestAnAbortedTailHaltsEvenOnceItIsCompactedAway(t *testing.T) {
	for name, end := range map[string]kgo.TransactionEndTry{"aborted": kgo.TryAbort, "committed": kgo.TryCommit} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			cluster := w.threeFakeBrokers()
			w.start(w.app(w.count), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
			w.countTo(1, 1)
			w.goCold()

			// The checkpoint is made to claim a record that compaction removes. kfake keeps its marker only if the producer has another.
			resume := w.pause()
			producer := w.client(kgo.TransactionalID(w.id))
			write := func(key string, end kgo.TransactionEndTry) int64 {
				check(t, producer.BeginTransaction())
				rec := must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: w.changelog(), Key: []byte(key), Value: make([]byte, 16)}).First())(t)
				check(t, producer.EndTransaction(t.Context(), end))
				return rec.Offset
			}
			last := write("b", end)
			write("b", kgo.TryCommit)
			write("c", kgo.TryCommit)
			cluster.Compact()
			offset, _ := must(w.admin.FetchOffsets(t.Context(), w.id))(t).Lookup(w.in.Name(), 0)
			c := checkpoint.Decode(kafka.Offset{At: offset.At, Metadata: offset.Metadata})
			c.Changelogs = c.Changelogs.With(kafka.TopicID(w.changelogID()), kafka.Span{End: last + 1})
			offset.Metadata = c.Encode().Metadata
			var claimed kadm.Offsets
			claimed.Add(offset.Offset)
			w.eventually("the group is empty", func() bool { return w.admin.CommitAllOffsets(t.Context(), w.id, claimed) == nil })
			w.send("a")
			resume()
			if end == kgo.TryCommit {
				w.expect(runOf(2, 2))
				return
			}
			w.haltedBy("no longer holds the record")
			equal(t, w.committed(), 1)
		})
	}
}

func TestACommitOfRecordsHoldsAWitness(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	var witnessed atomic.Bool
	cluster.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		offset := request.(*kmsg.TxnOffsetCommitRequest).Topics[0].Partitions[0]
		if checkpoint.Decode(kafka.Offset{At: offset.Offset, Metadata: *offset.Metadata}).Witness != 0 {
			witnessed.Store(true)
		}
		return nil, nil, false
	})
	w.start(w.app(w.count), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
	w.countTo(1, 1)
	equal(t, witnessed.Load(), true)
}

func TestASkipFencesEveryBlockThatHoldsItsTask(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(func(context.Context, wadi.Record[string, string]) error { return errors.New("oh no") }), local.Partitions(1))
	w.send("a")
	skip := w.remedyIn(w.haltedBy("oh no"), "wadi skip") + w.aim()
	w.pause()
	client := wadiClient(t, w.Brokers())
	var holders []*kafka.Producer
	for block := range topology.Path(topology.TaskID{Stage: "count"}) {
		holders = append(holders, must(client.Fence(t.Context(), checkpoint.TransactionalID(w.id, block)))(t))
	}
	w.run(skip)
	for i, holder := range holders {
		if err := holder.Commit(t.Context(), kafka.Transaction{Group: w.id}); !kafka.Fenced(err) {
			t.Errorf("the block of %d can still commit: %v", 1<<i, err)
		}
	}
}

// A halfCase is one transactional id, whose nth transaction writes a record to each of its partitions and commits offset n.
type halfCase struct {
	story string
	// leaders are those of its topic's partitions.
	leaders []int32

	t     *testing.T
	topic string
	input kafka.Partition
	id    kafka.TransactionalID
}

const killedBroker = 1

func TestHalfATransactionIsFinishedOnApacheKafka(t *testing.T) {
	if os.Getenv("WADI_TEST_JAVA") == "" {
		t.Skip("needs a JDK: run make test-markers")
	}
	cluster := must(broker.StartCluster(t.Context(), broker.ClusterConfig{Properties: map[string]string{
		"transaction.state.log.num.partitions": "1", "offsets.topic.num.partitions": "1",
		"broker.session.timeout.ms": "12000", // The killed broker must start again sooner.
	}}))(t)
	t.Cleanup(func() { check(t, cluster.Stop()) })
	killed, others := cluster.Brokers[killedBroker-1], cluster.Brokers[killedBroker:]
	admin := must(kgo.NewClient(kgo.SeedBrokers(cluster.Addrs(killed)...)))(t)
	t.Cleanup(admin.Close)
	createLedBy(t, admin, "__transaction_state", killedBroker)
	createLedBy(t, admin, "__consumer_offsets", 2)
	live := &halfCase{story: "a live holder", leaders: []int32{1, 2, 3}}
	halves := []*halfCase{
		{story: "some partitions get the marker", leaders: []int32{1, 2, 3}},
		{story: "only the offsets get the marker", leaders: []int32{killedBroker}},
	}
	for i, c := range append(halves, live) {
		c.t, c.topic = t, fmt.Sprint("t", i)
		c.input, c.id = kafka.Partition{Topic: c.topic}, checkpoint.TransactionalID("app", topology.Block{Stage: c.topic, Width: 1})
		createLedBy(t, admin, c.topic, c.leaders...)
	}
	check(t, cluster.AwaitInSync(t.Context()))
	client := wadiClient(t, cluster.Addrs(killed))
	live.fenceAtWork(client, wadiClient(t, cluster.Addrs()))

	// Each holder commits once, and is then caught at its second commit. Only the coordinator hears that.
	ctx, die := context.WithCancel(t.Context())
	defer die()
	var caught, holders sync.WaitGroup
	release := make(chan struct{})
	for _, c := range halves {
		ends := 0
		caught.Add(1)
		holder := wadiClient(t, cluster.Addrs(), beforeEndTxn(func() {
			ends++
			if ends == 2 {
				caught.Done()
				<-release
			}
		}))
		must(holder.Topics(ctx, c.topic))(t)
		producer := must(holder.Fence(ctx, c.id))(t)
		check(t, c.commit(ctx, producer, 1))
		holders.Go(func() { _ = c.commit(ctx, producer, 2) }) // It gets no answer.
	}
	caught.Wait()
	for _, b := range others {
		check(t, b.Freeze())
	}
	time.Sleep(800 * time.Millisecond) // The followers' fetches have returned, so that none can carry the decision.
	close(release)
	time.Sleep(300 * time.Millisecond)
	die()
	check(t, syscall.Kill(killed.Pid(), syscall.SIGKILL))
	holders.Wait()
	for _, b := range others {
		check(t, b.Thaw())
	}

	var fences sync.WaitGroup
	finished := make([]bool, len(halves))
	for i, c := range halves {
		fences.Go(func() {
			for range 4 { // Each waits 10 s for a coordinator.
				if producer, err := client.Fence(t.Context(), c.id); err == nil {
					finished[i] = producer.Finished()
					return
				}
			}
		})
	}
	restarted := killed.Restart(t.Context(), broker.Kill)
	fences.Wait()
	check(t, restarted)
	for i, c := range halves {
		if n := c.committed(client); n != 2 || !finished[i] {
			t.Errorf("%s: %d transactions are committed, and the fence finished one: %t", c.story, n, finished[i])
		}
	}
}

// fenceAtWork fences a holder that commits back to back, again and again. No fence may commit for it.
func (c *halfCase) fenceAtWork(client, holder *kafka.Client) {
	ctx := c.t.Context()
	must(holder.Topics(ctx, c.topic))(c.t)
	for round := range 40 {
		producer := must(holder.Fence(ctx, c.id))(c.t)
		n := c.committed(client) + 1
		check(c.t, c.commit(ctx, producer, n))
		var work sync.WaitGroup
		work.Go(func() {
			for err := error(nil); err == nil; n++ {
				err = c.commit(ctx, producer, n+1)
			}
		})
		time.Sleep(time.Duration(round) * time.Millisecond)
		finished := must(client.Fence(ctx, c.id))(c.t).Finished()
		work.Wait()
		equal(c.t, finished, false)
	}
	c.committed(client)
}

func (c *halfCase) commit(ctx context.Context, producer *kafka.Producer, n int64) error {
	transaction := kafka.Transaction{Group: c.id.Group}
	for _, partition := range kafka.Partitions(c.topic, int32(len(c.leaders))) {
		var batches record.Writer
		batches.Append(&record.Record{Value: []byte("x"), Time: time.Now().UnixMilli()}, math.MaxInt)
		transaction.Writes = append(transaction.Writes, kafka.Write{Partition: partition, Batches: batches.Batches(), At: kafka.Anywhere})
	}
	transaction.Landed = func(_ context.Context, landed map[kafka.Partition]kafka.Span) (kafka.Offsets, error) {
		next := checkpoint.At(n)
		next.Witness = producer.Witness(landed)
		return kafka.Offsets{c.input: next.Encode()}, nil
	}
	return producer.Commit(ctx, transaction)
}

// committed returns how many transactions the offsets have, and checks that each partition has as many.
func (c *halfCase) committed(client *kafka.Client) int64 {
	ctx := c.t.Context()
	fetcher := client.NewFetcher(10 * time.Millisecond)
	defer fetcher.Close()
	n := must(client.Settled(ctx, c.id.Group, []kafka.Partition{c.input}))(c.t)[c.input].At
	topic := must(client.Topics(ctx, c.topic))(c.t)[c.topic]
	for partition, end := range must(client.Ends(ctx, kafka.Partitions(c.topic, int32(len(c.leaders)))...))(c.t) {
		var records int64
		check(c.t, fetcher.Read(ctx, topic, partition.Index, 0, end, 1<<20, func(data *record.Reader) error {
			for rec := new(record.Record); data.Next(rec); {
				records++
			}
			return nil
		}))
		if records != n {
			c.t.Errorf("%s: %v has %d transactions, and the offsets %d", c.story, partition, records, n)
		}
	}
	return n
}

func wadiClient(t *testing.T, brokers []string, options ...kgo.Opt) *kafka.Client {
	client := must(kafka.NewClient(append(options, kgo.SeedBrokers(brokers...))))(t)
	t.Cleanup(client.Close)
	return client
}

// createLedBy creates a topic that has three replicas of each partition.
func createLedBy(t *testing.T, client *kgo.Client, name string, leaders ...int32) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i, id := range leaders {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: []int32{id, id%3 + 1, (id+1)%3 + 1}})
	}
	response := must((&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 30_000}).RequestWith(t.Context(), client))(t)
	check(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

func beforeEndTxn(call func()) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return endTxnConn{conn, call}, nil
	})
}

type endTxnConn struct {
	net.Conn
	before func()
}

// Write is given one whole request, whose key follows its length.
func (c endTxnConn) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.EndTxn {
		c.before()
	}
	return c.Conn.Write(request)
}
