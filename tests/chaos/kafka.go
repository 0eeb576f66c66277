package main

import (
	"context"
	"fmt"

	"github.com/wadi-streams/wadi/tests/broker"
)

// A kafka is what a series of runs shares: a lone broker, a cluster, or neither if each run embeds kfake.
type kafka struct {
	title   string
	lone    *broker.Broker
	cluster *broker.Cluster
	addrs   []string
	// compaction holds the changelogs' settings while there are faults.
	compaction []string

	log  func() string
	stop func() error
}

func (k kafka) real() bool { return len(k.addrs) > 0 }

// quickStart spares a broker that lives for seconds most of its compiling.
var quickStart = []string{"env", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}

func startKafka(ctx context.Context, kind string, transactionVersion int) (kafka, error) {
	title := fmt.Sprintf("Apache Kafka, transaction.version %d", transactionVersion)
	properties := map[string]string{"group.min.session.timeout.ms": "1000"}
	switch kind {
	case "real":
		properties["log.cleaner.dedupe.buffer.size"] = "16777216" // It is cleared for every pass.
		b, err := broker.Start(ctx, broker.Config{TransactionVersion: transactionVersion, Prefix: quickStart, Properties: properties})
		if err != nil {
			return kafka{}, err
		}
		// A rebuild from the changelog must end within delete.retention.ms, or the task rightly halts.
		compaction := []string{"segment.ms=500", "min.cleanable.dirty.ratio=0.01", "delete.retention.ms=3000"}
		return kafka{title: title, lone: b, addrs: []string{b.Addr()}, compaction: compaction, log: b.Log, stop: b.Stop}, nil
	case "cluster":
		c, err := broker.StartCluster(ctx, broker.ClusterConfig{TransactionVersion: transactionVersion, Properties: properties})
		if err != nil {
			return kafka{}, err
		}
		// Tombstones and markers stay, since a replica that was away for longer than they last would never get them.
		compaction := []string{"segment.ms=3000", "min.cleanable.dirty.ratio=0.01"}
		return kafka{title: "three brokers of " + title, cluster: c, addrs: c.Addrs(), compaction: compaction, log: c.Log, stop: c.Stop}, nil
	}
	return kafka{title: kind, log: func() string { return "" }, stop: func() error { return nil }}, nil
}
