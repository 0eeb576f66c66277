package kafka

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/record"
)

// A rig is a cluster whose brokers can fall silent. Its clients' requests do not time out within a test, so one that waits on a silent broker fails.
type rig struct {
	*kfake.Cluster
	t     *testing.T
	ctx   context.Context
	seeds []string

	mu    sync.Mutex
	ports []*port
}

// A port is a broker's listener. While silent it takes connections and requests, and answers none.
type port struct {
	net.Listener
	silent   atomic.Bool
	accepted atomic.Int32
}

func (p *port) Accept() (net.Conn, error) {
	conn, err := p.Listener.Accept()
	if err != nil {
		return nil, err
	}
	p.accepted.Add(1)
	return portConn{conn, p}, nil
}

func (p *port) Close() error {
	if p.silent.Load() {
		return nil
	}
	return p.Listener.Close()
}

type portConn struct {
	net.Conn
	port *port
}

func (c portConn) Read(b []byte) (int, error) {
	for {
		n, err := c.Conn.Read(b)
		if err != nil || !c.port.silent.Load() {
			return n, err
		}
	}
}

// newRig returns a cluster whose topic "t" has the given partitions.
func newRig(t *testing.T, brokers int, partitions int32, options ...kfake.Opt) *rig {
	t.Parallel()
	r := &rig{t: t}
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeout(t.Context(), 25*time.Second)
	t.Cleanup(cancel)
	listen := kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = listener.Close() })
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ports = append(r.ports, &port{Listener: listener})
		return r.ports[len(r.ports)-1], nil
	})
	var err error
	r.Cluster, err = kfake.NewCluster(append(options, kfake.NumBrokers(brokers), kfake.SeedTopics(partitions, "t"), listen)...)
	ok(t, err)
	t.Cleanup(r.Close)
	r.seeds = r.ListenAddrs()
	return r
}

// failOver silences a broker, and has the cluster go on without it.
func (r *rig) failOver(node int32) {
	r.ports[node].silent.Store(true)
	ok(r.t, r.RemoveNode(node))
}

func (r *rig) client() *Client {
	client, err := NewClient([]kgo.Opt{kgo.SeedBrokers(r.seeds...), kgo.RequestTimeoutOverhead(time.Minute), kgo.DisableClientMetrics()})
	ok(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) fetcher(client *Client) *Fetcher {
	fetcher := client.NewFetcher(50 * time.Millisecond)
	r.t.Cleanup(fetcher.Close)
	return fetcher
}

func (r *rig) topic(client *Client) Topic {
	topics, err := client.Topics(r.ctx, "t")
	ok(r.t, err)
	return topics["t"]
}

// write adds n records to the first partition, outside any transaction.
func (r *rig) write(n int) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(r.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ok(r.t, err)
	defer producer.Close()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: "t", Value: []byte("x")}
	}
	ok(r.t, producer.ProduceSync(r.ctx, records...).FirstErr())
}

// on lets answer reply to every request of a kind in the cluster's stead, unless it returns nil.
func on[R kmsg.Request](r *rig, key kmsg.Key, answer func(R) kmsg.Response) {
	r.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.KeepControl()
		response := answer(request.(R))
		return response, nil, response != nil
	})
}

// nothing answers a fetch of one partition with its end, and no data.
func nothing(request *kmsg.FetchRequest, end int64) kmsg.Response {
	answer := kmsg.NewFetchResponseTopicPartition()
	answer.HighWatermark, answer.LastStableOffset = end, end
	response := request.ResponseKind().(*kmsg.FetchResponse)
	response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", TopicID: request.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
	return response
}

// A tail takes a stream's records.
type tail struct {
	*Stream
	rig     *rig
	changed async.Signal
}

func (r *rig) tail(open func(changed func(Status)) *Stream) tail {
	changed := async.NewSignal()
	stream := open(func(Status) { changed.Raise() })
	r.t.Cleanup(stream.Close)
	return tail{stream, r, changed}
}

// take returns how many records came before it had n, or the stream ended.
func (t tail) take(n int) (taken int, err error) {
	for taken < n {
		data, found, status := t.Take()
		for rec := new(record.Record); data.Next(rec); {
			taken++
		}
		if status.Err != nil {
			return taken, status.Err
		}
		if !found {
			select {
			case <-t.changed:
			case <-t.rig.ctx.Done():
				return taken, t.rig.ctx.Err()
			}
		}
	}
	return taken, nil
}

func (t tail) expect(n int) {
	t.rig.t.Helper()
	if taken, err := t.take(n); taken != n || err != nil {
		t.rig.t.Fatalf("took %d records, want %d: %v", taken, n, err)
	}
}

func (r *rig) fromStart(client *Client) tail {
	return r.tail(func(changed func(Status)) *Stream {
		return r.fetcher(client).Open(r.topic(client), 0, 0, 1<<20, changed)
	})
}
