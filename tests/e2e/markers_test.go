package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/broker"
)

// The partitions of the lost broker have no other replica. It is down while transactions end, so Kafka skips their markers.
const keptBroker, lostBroker = 1, 3

// A markerCase is one app, whose second commit is caught just before its end. Its output is on the lost broker.
type markerCase struct {
	story string
	// These say what else is on the lost broker, and that the output is not after all.
	lostChangelog, lostOffsets, keptOutput bool
	// lives means that the sandbox goes on. Otherwise it dies, and its EndTxn arrives only if commits is set.
	lives, commits bool
	// erased means that someone else fences the task, and hurried that its successor starts before the broker is back.
	erased, hurried bool
	// wide means that two tasks commit as a block. With neighbour, its first successor is the one that had no record, alone.
	wide, neighbour bool
	// remedy is the flag of the command that it must ask for.
	remedy string

	*world
	block            topology.Block
	fingerprint      string
	armed            atomic.Bool
	caught, released chan struct{}
}

func TestLostMarkersAreMadeUpForOnApacheKafka(t *testing.T) {
	if os.Getenv("WADI_TEST_JAVA") == "" {
		t.Skip("needs a JDK: run make test-markers")
	}
	cases := []*markerCase{
		{story: "the producer knows that it committed", lives: true, commits: true},
		{story: "the id's state proves a commit", lostChangelog: true, lostOffsets: true, commits: true},
		{story: "the id's state proves an abort", hurried: true},
		{story: "the changelog proves a commit", lostChangelog: true, commits: true, erased: true},
		{story: "the changelog proves an abort", lostChangelog: true, erased: true},
		{story: "a person says commit", commits: true, erased: true, remedy: "--commit"},
		{story: "a person says abort", erased: true, remedy: "--abort"},
		{story: "a block's id proves a commit to one of its tasks", wide: true, neighbour: true, lostChangelog: true, lostOffsets: true, commits: true},
		{story: "a changelog proves a block's abort", wide: true, lostChangelog: true, erased: true},
		{story: "a person answers one task for its block", wide: true, neighbour: true, commits: true, erased: true, remedy: "--commit"},
		{story: "a person finds the block whose offsets are open", wide: true, lostOffsets: true, keptOutput: true, commits: true, erased: true},
	}
	cluster := must(broker.StartCluster(t.Context(), broker.ClusterConfig{Properties: map[string]string{
		"min.insync.replicas": "1", "transaction.state.log.min.isr": "1", "transaction.state.log.num.partitions": "1", "offsets.topic.num.partitions": "2",
	}}))(t)
	t.Cleanup(func() { check(t, cluster.Stop()) })
	lost := cluster.Brokers[lostBroker-1]
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4) // The first protocol, as tasks speak it.
	client := must(kgo.NewClient(kgo.SeedBrokers(cluster.Addrs(lost)...), kgo.MaxVersions(versions)))(t)
	t.Cleanup(client.Close)
	createOn(t, client, "__transaction_state", "compact", keptBroker)
	createOn(t, client, "__consumer_offsets", "compact", keptBroker, lostBroker)

	for _, c := range cases {
		c.begin(t, client, cluster.Addrs(lost))
	}
	for _, c := range cases {
		c.catchCommit()
	}
	check(t, syscall.Kill(lost.Pid(), syscall.SIGTERM))
	cases[0].eventually("the partitions have no leader", func() bool {
		request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(cases[0].out.Name())}}}
		return must(request.RequestWith(t.Context(), client.Broker(keptBroker)))(t).Topics[0].Partitions[0].Leader < 0
	})
	for _, c := range cases {
		c.endWithoutLeader(client)
	}
	check(t, lost.Restart(t.Context(), broker.Clean))
	for _, c := range cases {
		t.Log(c.story)
		c.recover()
	}
}

func createOn(t *testing.T, client *kgo.Client, name, policy string, brokers ...int32) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: &policy}}
	for i, id := range brokers {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: []int32{id}})
	}
	response := must((&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 30_000}).RequestWith(t.Context(), client))(t)
	check(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

func (c *markerCase) begin(t *testing.T, client *kgo.Client, brokers []string) {
	on := map[bool]int32{false: keptBroker, true: lostBroker}
	admin := kadm.NewClient(client)
	for c.world == nil {
		id := "t" + strings.ToLower(rand.Text()[:10])
		if admin.FindGroupCoordinators(t.Context(), id)[id].NodeID == on[c.lostOffsets] {
			c.world = named(id)
		}
	}
	c.t, c.admin, c.caught, c.released = t, admin, make(chan struct{}), make(chan struct{})
	c.block = topology.Block{Stage: "count", Width: 1}
	if c.wide {
		c.block.Width = 2
	}
	forEachTask := func(broker int32) []int32 { return slices.Repeat([]int32{broker}, int(c.block.Width)) }
	createOn(t, client, c.in.Name(), "delete", forEachTask(keptBroker)...)
	createOn(t, client, c.out.Name(), "delete", on[!c.keptOutput])
	createOn(t, client, c.changelog(), "compact", forEachTask(on[c.lostChangelog])...)
	c.start(c.app(func(ctx context.Context, r wadi.Record[string, string]) error {
		if r.Key != "a" {
			return nil
		}
		return c.count(ctx, r)
	}), local.Brokers(brokers...), local.Partitions(1), tap(c.intercept))
	c.countTo(1, 1)
	c.quiet()
	c.fingerprint = c.Status().Topology.Fingerprint()
}

func (c *markerCase) intercept(r *request) {
	if r.key != kmsg.EndTxn || !c.armed.Swap(false) {
		return
	}
	close(c.caught)
	r.held = !c.lives
	if c.lives {
		<-c.released
	}
}

func (c *markerCase) catchCommit() {
	c.armed.Store(true)
	c.send("a")
	<-c.caught
	if !c.lives {
		for _, coordinator := range c.Coordinators() {
			coordinator.Stop()
		}
		c.killBusySandboxes()
	}
}

func (c *markerCase) endWithoutLeader(client *kgo.Client) {
	id := c.block.TransactionalID(c.id)
	close(c.released)
	if c.commits && !c.lives {
		open := must(c.admin.DescribeTransactions(c.t.Context(), id))(c.t)[id]
		end := &kmsg.EndTxnRequest{TransactionalID: id, ProducerID: open.ProducerID, ProducerEpoch: open.ProducerEpoch, Commit: true}
		check(c.t, kerr.ErrorForCode(must(end.RequestWith(c.t.Context(), client))(c.t).ErrorCode))
	}
	if c.hurried {
		must(c.AddCoordinator())(c.t)
	}
	c.eventually("the transaction is complete: "+c.story, func() bool {
		if c.erased {
			fence := &kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 10_000, ProducerID: -1, ProducerEpoch: -1}
			return must(fence.RequestWith(c.t.Context(), client))(c.t).ErrorCode == 0
		}
		state := must(c.admin.DescribeTransactions(c.t.Context(), id))(c.t)[id].State
		return state == "CompleteCommit" || state == "Empty"
	})
}

// leaseAlone runs one task in a block of its own, and returns why it stopped. Key "a" belongs to partition 0.
func (c *markerCase) leaseAlone(partition int32) (cause string) {
	task := lease.Task{TaskID: topology.TaskID{Stage: "count", Partition: partition}, Role: lease.Run}
	order := lease.Lease{Fingerprint: c.fingerprint, For: time.Minute, Tasks: []lease.Task{task}}
	answer := must(c.Control().Invoke(c.t.Context(), control.Worker, must(json.Marshal(lease.Request{Version: lease.Version, Lease: &order}))(c.t)))(c.t)
	return must(lease.ParseResponse(answer))(c.t).Report.Tasks[0].Cause
}

// answerForOffsets does as the manual says when a halt cannot tell whose transaction is open.
func (c *markerCase) answerForOffsets() {
	remedy := c.remedyIn(c.leaseAlone(0), "wadi end-transaction count/0@")
	id := must(broker.HolderOfOffsets(c.t.Context(), c.Brokers(), c.id+":count:0", c.id+":count:0-1", c.id+":count:0-3"))(c.t)
	equal(c.t, id, c.block.TransactionalID(c.id))
	equal(c.t, must(broker.LastDecision(c.t.Context(), c.Brokers(), id))(c.t), true)
	c.run(remedy + c.aim())
	equal(c.t, c.leaseAlone(0), "")
}

// recover first sends a record that has no output, so that no ordinary commit can stand in for the lost one.
func (c *markerCase) recover() {
	if c.keptOutput {
		c.answerForOffsets()
	}
	var neighboursHalt string
	if c.neighbour {
		neighboursHalt = c.leaseAlone(1)
		equal(c.t, neighboursHalt != "", c.remedy != "")
	}
	if !c.lives && !c.hurried {
		c.send("nothing")
		must(c.AddCoordinator())(c.t)
	}
	if c.remedy != "" {
		halt := c.haltedBy("has lost the markers")
		contains(c.t, halt, c.out.Name()+"/0 from offset 2", "end-transaction "+c.block.String()+"@")
		if c.neighbour {
			equal(c.t, c.remedyIn(neighboursHalt, "wadi end-transaction"), c.remedyIn(halt, "wadi end-transaction"))
		}
		equal(c.t, must(broker.LastDecision(c.t.Context(), c.Brokers(), c.block.TransactionalID(c.id)))(c.t), c.commits)
		c.refused("wadi end-transaction count/7@00000000 --abort", "no task or block count/7")
		c.mend(strings.Replace(c.remedyIn(halt, "wadi end-transaction"), "--commit", c.remedy, 1))
	}
	c.resumed()
	c.eventually("no transaction is open: "+c.story, func() bool {
		stable, _ := c.admin.ListCommittedOffsets(c.t.Context(), c.out.Name())
		end, found := stable.Lookup(c.out.Name(), 0)
		return found && end.Offset > 2
	})
	c.expect(runOf(2, 2))
	c.countTo(3, 3)
	c.goCold()
	c.countTo(4, 4)
}
