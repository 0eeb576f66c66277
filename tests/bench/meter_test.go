package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAMeterCountsRequestsAndConnections(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	m, err := newMeter(1)
	if err != nil {
		t.Fatal(err)
	}
	defer m.close()
	go m.forward(0, cluster.ListenAddrs()[0])

	// Each client's connection stays open, and asks for the versions once.
	for clients := 1; clients <= 2; clients++ {
		client, err := kgo.NewClient(kgo.SeedBrokers(m.addrs()...), kgo.DisableClientMetrics())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		for range 3 {
			if _, err := kmsg.NewPtrListGroupsRequest().RequestWith(t.Context(), client.SeedBrokers()[0]); err != nil {
				t.Fatal(err)
			}
		}
		if got := m.read(); got.requests[kmsg.ListGroups] != 3 || got.requests[kmsg.ApiVersions] != 1 || got.opened != 1 || got.mostOpen != clients {
			t.Errorf("client %d is counted as %+v", clients, got)
		}
	}
}
