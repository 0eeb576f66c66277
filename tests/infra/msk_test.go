package infra

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	mskPrefix  = "arn:aws:kafka:" + region + ":" + account + ":"
	mskName    = "events/0a1b2c3d-1111-2222-3333-444455556666-s1"
	clusterARN = mskPrefix + "cluster/" + mskName
)

// An msk is a cluster that takes MSK's IAM sign-in over TLS, and notes the
// permissions that each request needs. The test's own clients use plain text, and go unnoted.
type msk struct {
	*kfake.Cluster
	t      *testing.T
	ledger *ledger
	tls    *tls.Config
	ca     string
}

func startMSK(t *testing.T, l *ledger) *msk {
	donor := httptest.NewTLSServer(nil) // Its certificate is for loopback, and signs itself.
	donor.Close()
	m := &msk{
		t: t, ledger: l, tls: &tls.Config{Certificates: donor.TLS.Certificates},
		ca: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
	}
	var err error
	m.Cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		inner, err := net.Listen(network, address)
		return mskListener{inner, m}, err
	}))
	must(t, err)
	t.Cleanup(m.Close)
	for _, key := range []kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate} {
		m.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			m.KeepControl()
			response := request.ResponseKind()
			if welcome, ok := response.(*kmsg.SASLAuthenticateResponse); ok {
				welcome.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
			}
			return response, nil, true
		})
	}
	return m
}

type mskListener struct {
	net.Listener
	cluster *msk
}

func (l mskListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &mskConn{Conn: conn, cluster: l.cluster}, nil
}

type mskConn struct {
	net.Conn
	cluster *msk
	opening sync.Once
	stream  io.ReadWriter
	secure  bool
	role    string
	// unread holds the start of a request.
	unread []byte
}

type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

func (c *mskConn) open() {
	const tlsHandshake = 0x16
	conn := bufferedConn{c.Conn, bufio.NewReader(c.Conn)}
	c.stream = conn
	if first, err := conn.buffer.Peek(1); err == nil && first[0] == tlsHandshake {
		c.stream, c.secure = tls.Server(conn, c.cluster.tls), true
	}
}

func (c *mskConn) Write(p []byte) (int, error) {
	c.opening.Do(c.open)
	return c.stream.Write(p)
}

func (c *mskConn) Read(p []byte) (int, error) {
	c.opening.Do(c.open)
	n, err := c.stream.Read(p)
	if c.secure {
		c.unread = append(c.unread, p[:n]...)
	}
	for len(c.unread) >= 4 && len(c.unread)-4 >= int(binary.BigEndian.Uint32(c.unread)) {
		frames := kbin.Reader{Src: c.unread}
		c.note(frames.Bytes())
		c.unread = frames.Src
	}
	return n, err
}

func (c *mskConn) note(frame []byte) {
	header := kbin.Reader{Src: frame}
	request := kmsg.RequestForKey(header.Int16())
	request.SetVersion(header.Int16())
	header.Int32()          // The correlation id.
	header.NullableString() // The client id.
	if request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := request.ReadFrom(header.Src); err != nil {
		c.cluster.t.Error(err)
	}
	if signIn, ok := request.(*kmsg.SASLAuthenticateRequest); ok {
		var signed map[string]string
		_ = json.Unmarshal(signIn.SASLAuthBytes, &signed) // No policy allows an empty role.
		c.role, _, _ = strings.Cut(signed["x-amz-credential"], "/")
	}
	c.noteNeeds(request)
}

// noteNeeds applies Kafka's table of ACLs by request, under the names that MSK gives them.
func (c *mskConn) noteNeeds(request kmsg.Request) {
	need := func(action, kind, name string) {
		c.cluster.ledger.add(c.role, "kafka-cluster:"+action, mskPrefix+kind+"/"+mskName+"/"+name)
	}
	topic := func(action, name string, id [16]byte) {
		if name == "" {
			info := c.cluster.TopicIDInfo(id)
			if info == nil {
				return // It has been deleted.
			}
			name = info.Topic
		}
		need(action, "topic", name)
	}
	transaction := func(id string) { need("AlterTransactionalId", "transactional-id", id) }
	member := func(group string) { need("AlterGroup", "group", group) }

	switch r := request.(type) {
	case *kmsg.ApiVersionsRequest, *kmsg.SASLHandshakeRequest:
	case *kmsg.SASLAuthenticateRequest:
		c.cluster.ledger.add(c.role, "kafka-cluster:Connect", clusterARN)
	case *kmsg.MetadataRequest:
		for _, t := range r.Topics {
			if t.Topic == nil {
				t.Topic = new("")
			}
			topic("DescribeTopic", *t.Topic, t.TopicID)
		}
	case *kmsg.ListOffsetsRequest:
		for _, t := range r.Topics {
			need("DescribeTopic", "topic", t.Topic)
		}
	case *kmsg.OffsetForLeaderEpochRequest:
		for _, t := range r.Topics {
			need("DescribeTopic", "topic", t.Topic)
		}
	case *kmsg.FetchRequest:
		for _, t := range r.Topics {
			topic("ReadData", t.Topic, t.TopicID)
		}
	case *kmsg.ProduceRequest:
		if r.TransactionID != nil {
			transaction(*r.TransactionID)
		}
		for _, t := range r.Topics {
			topic("WriteData", t.Topic, t.TopicID)
		}
	case *kmsg.CreateTopicsRequest:
		for _, t := range r.Topics {
			need("CreateTopic", "topic", t.Topic)
		}
	case *kmsg.DeleteRecordsRequest:
		for _, t := range r.Topics {
			need("DeleteTopic", "topic", t.Topic)
		}
	case *kmsg.DeleteTopicsRequest:
		for _, t := range r.Topics {
			topic("DeleteTopic", *cmp.Or(t.Topic, new("")), t.TopicID)
		}
	case *kmsg.DescribeGroupsRequest:
		for _, group := range r.Groups {
			need("DescribeGroup", "group", group)
		}
	case *kmsg.DescribeConfigsRequest:
		for _, resource := range r.Resources {
			need("DescribeTopicDynamicConfiguration", strings.ToLower(resource.ResourceType.String()), resource.ResourceName)
		}
	case *kmsg.FindCoordinatorRequest:
		keys := r.CoordinatorKeys
		if r.Version < 4 {
			keys = []string{r.CoordinatorKey}
		}
		for _, key := range keys {
			if r.CoordinatorType == 0 {
				need("DescribeGroup", "group", key)
			} else {
				need("DescribeTransactionalId", "transactional-id", key)
			}
		}
	case *kmsg.OffsetFetchRequest:
		if r.Version < 8 {
			need("DescribeGroup", "group", r.Group)
		}
		for _, t := range r.Topics {
			need("DescribeTopic", "topic", t.Topic)
		}
		for _, group := range r.Groups {
			need("DescribeGroup", "group", group.Group)
			for _, t := range group.Topics {
				topic("DescribeTopic", t.Topic, t.TopicID)
			}
		}
	case *kmsg.DescribeTransactionsRequest:
		for _, id := range r.TransactionalIDs {
			need("DescribeTransactionalId", "transactional-id", id)
		}
	case *kmsg.DescribeProducersRequest:
		for _, t := range r.Topics {
			need("ReadData", "topic", t.Topic)
		}
	case *kmsg.IncrementalAlterConfigsRequest:
		for _, resource := range r.Resources {
			need("AlterTopicDynamicConfiguration", "topic", resource.ResourceName)
		}
	case *kmsg.JoinGroupRequest:
		member(r.Group)
	case *kmsg.SyncGroupRequest:
		member(r.Group)
	case *kmsg.HeartbeatRequest:
		member(r.Group)
	case *kmsg.LeaveGroupRequest:
		member(r.Group)
	case *kmsg.InitProducerIDRequest:
		transaction(*r.TransactionalID)
	case *kmsg.EndTxnRequest:
		transaction(r.TransactionalID)
	case *kmsg.AddPartitionsToTxnRequest:
		transaction(r.TransactionalID)
		for _, t := range r.Topics {
			need("WriteData", "topic", t.Topic)
		}
	case *kmsg.AddOffsetsToTxnRequest:
		transaction(r.TransactionalID)
		member(r.Group)
	case *kmsg.TxnOffsetCommitRequest:
		transaction(r.TransactionalID)
		member(r.Group)
		for _, t := range r.Topics {
			need("ReadData", "topic", t.Topic)
		}
	default:
		c.cluster.t.Errorf("teach this test the permissions for %s", kmsg.NameForKey(request.Key()))
	}
}
