package broker_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/tests/broker"
)

func TestAVersionThatCannotRunIsRefused(t *testing.T) {
	for remedy, configs := range map[string][]broker.Config{
		"from 2.8.0 on": {{Version: "2.7.2"}, {Version: "3.9"}, {Version: "../3.9.1"}},
		"4.0 or later":  {{Version: "3.9.1", TransactionVersion: 2}, {Version: "3.10.0", TransactionVersion: 2}},
	} {
		for _, config := range configs {
			if _, err := broker.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), remedy) {
				t.Errorf("%s: got %v, want %q", config.Version, err, remedy)
			}
		}
	}
}

func TestAClusterMovesItsLeadersAndKeepsItsRecords(t *testing.T) {
	if os.Getenv("WADI_TEST_JAVA") == "" {
		t.Skip("needs Java: run make test-broker")
	}
	ctx := t.Context()
	c, err := broker.StartCluster(ctx, broker.ClusterConfig{})
	must(t, err)
	defer func() { must(t, c.Stop()) }()
	first := c.Brokers[0].Addr()
	must(t, connect(t, first, kgo.AllowAutoTopicCreation()).ProduceSync(ctx, &kgo.Record{Topic: "kept"}).FirstErr())
	must(t, c.AwaitInSync(ctx))

	leader := func(down ...*broker.Broker) *broker.Broker {
		topics, err := kadm.NewClient(connect(t, c.Addrs(down...)[0])).ListTopics(ctx, "kept")
		must(t, err)
		p := topics["kept"].Partitions[0]
		if len(p.Replicas) != 3 || len(p.ISR) != 3-len(down) {
			t.Fatalf("the replicas are %v, with %v in sync and %d down", p.Replicas, p.ISR, len(down))
		}
		return c.Brokers[slices.IndexFunc(c.Brokers, func(b *broker.Broker) bool { return b.ID() == p.Leader })]
	}
	wantMoved := func(by string, from, to *broker.Broker) {
		if from == to {
			t.Errorf("broker %d still leads after %s", from.ID(), by)
		}
	}

	old := leader()
	must(t, c.Elect(ctx))
	wantMoved("an election", old, leader())

	old = leader()
	must(t, c.Reassign(ctx, old))
	wantMoved("a reassignment", old, leader())

	old = leader()
	must(t, old.Freeze())
	must(t, c.AwaitFailover(ctx, old))
	wantMoved("a freeze", old, leader(old))
	must(t, old.Thaw())
	must(t, c.AwaitInSync(ctx))

	if got := connect(t, first, kgo.ConsumeTopics("kept")).PollFetches(ctx).NumRecords(); got != 1 {
		t.Errorf("read %d records, want 1", got)
	}
	must(t, c.Stop())
	for _, b := range c.Brokers {
		wantGone(t, b.Pid())
	}
}
