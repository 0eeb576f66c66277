package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/tests/broker"
)

// rig is what all runs share: a broker on this process's core, and a second core kept for the processor.
type rig struct {
	// warm means that the broker has been warmed up.
	warm bool
	settings
	broker       *broker.Broker
	admin        *kadm.Client
	processorPin []string
	// The harness keeps to its own core while anything is measured.
	ownCore, bothCores string
	// programs is the folder that holds Wadi's function and coordinator.
	programs string
}

func newRig(ctx context.Context, set settings) (_ *rig, err error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, fmt.Errorf("the benchmarks need Linux: %w", err)
	}
	status, err := self.NewStatus()
	if err != nil {
		return nil, err
	}
	cores := status.CpusAllowedList
	if len(cores) < 2 {
		return nil, fmt.Errorf("the benchmarks need two cores, and may use %d", len(cores))
	}
	ours, processors := fmt.Sprint(cores[0]), fmt.Sprint(cores[len(cores)-1])

	programs, err := os.MkdirTemp("", "wadi-bench-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(programs)
		}
	}()
	built := make(chan error, 1)
	go func() { built <- buildWadi(ctx, programs) }()

	log.Printf("Starting Kafka on core %s. Processors get core %s.", ours, processors)
	b, err := broker.Start(ctx, broker.Config{Prefix: []string{"taskset", "-c", ours}, Properties: brokerTuning})
	if buildErr := <-built; err != nil {
		return nil, err
	} else if buildErr != nil {
		return nil, errors.Join(buildErr, b.Stop())
	}
	r := &rig{settings: set, broker: b, processorPin: []string{"taskset", "-c", processors}, ownCore: ours, bothCores: ours + "," + processors, programs: programs}
	client, err := r.connect()
	if err != nil {
		_ = b.Stop()
		return nil, err
	}
	r.admin = kadm.NewClient(client)
	return r, nil
}

// pin moves the harness to these cores.
func (r *rig) pin(ctx context.Context, cores string) error {
	if out, err := exec.CommandContext(context.WithoutCancel(ctx), "taskset", "-a", "-p", "-c", cores, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return fmt.Errorf("pin the harness: %w: %s", err, out)
	}
	runtime.SetDefaultGOMAXPROCS()
	return nil
}

func (r *rig) close() error {
	r.admin.Close()
	return errors.Join(r.broker.Stop(), os.RemoveAll(r.programs))
}

func (r *rig) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	// A topic is unknown to the broker for a moment after it is created.
	return kgo.NewClient(append(opts, kgo.SeedBrokers(r.broker.Addr()), kgo.MetadataMinAge(pollInterval), kgo.UnknownTopicRetries(-1))...)
}

func (r *rig) createTopic(ctx context.Context, name string, partitions int) error {
	const defaultReplicas = -1
	if _, err := r.admin.CreateTopic(ctx, int32(partitions), defaultReplicas, nil, name); err != nil {
		return fmt.Errorf("create topic %s: %w", name, err)
	}
	return nil
}

// deleteTopics deletes every topic whose name starts with prefix.
func (r *rig) deleteTopics(ctx context.Context, prefix string) error {
	topics, err := r.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	for _, name := range topics.Names() {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		// The list may still name a topic that was deleted a moment ago.
		if _, err := r.admin.DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("delete topic %s: %w", name, err)
		}
	}
	return nil
}
