// Package broker runs real Apache Kafka on loopback, for tests and benchmarks: a lone [Broker], or a
// [Cluster] of three. It needs a JDK, and Maven to fetch the jars once.
package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/tests/peer"
)

// quickStart spares a JVM that lives for seconds most of its compiling.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// Broker is a running Kafka. It dies with the process that started it, even one that is killed.
// Pid, Restart, Freeze, Thaw and Stop must not be called concurrently.
type Broker struct {
	id        int32
	on        listeners
	server    server
	zooKeeper server
}

// Start returns once a new lone broker serves clients. The context bounds only the start.
func Start(ctx context.Context, c Config) (*Broker, error) {
	if err := c.Version.check(); err != nil {
		return nil, err
	}
	on, err := c.reserve()
	if err != nil {
		return nil, err
	}
	b := &Broker{id: 1, on: on}
	if err := b.start(ctx, c); err != nil {
		return nil, errors.Join(err, b.Stop())
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context, c Config) error {
	features, err := c.Version.features(c.TransactionVersion)
	if err != nil {
		return err
	}
	if c.Version.needsZooKeeper() {
		b.zooKeeper.jvm = peer.JVM{Kafka: string(c.Version), Flags: append([]string{"-Xmx128m"}, quickStart...)}
		if err := b.zooKeeper.startZooKeeper(ctx, b.on.controller); err != nil {
			return err
		}
	}
	b.server.jvm = peer.JVM{Kafka: string(c.Version), Prefix: c.Prefix, Flags: []string{"-Xms1g", "-Xmx1g"}}
	if err := b.server.startKafka(ctx, c.serverProperties(b.on), features); err != nil {
		return err
	}
	return b.awaitReady(ctx)
}

// ID returns the broker's node id.
func (b *Broker) ID() int32 { return b.id }

// Addr returns the host:port for clients.
func (b *Broker) Addr() string { return b.on.client }

// Listener returns the host:port of one of [Config.Listeners].
func (b *Broker) Listener(name string) string { return b.on.named[name] }

// ProxyTarget returns the host:port to which [Config.Proxy] should forward.
func (b *Broker) ProxyTarget() string { return b.on.proxied }

// Pid returns the broker's process id, which changes at each restart.
func (b *Broker) Pid() int { return b.server.process.Pid }

// Log returns the warnings and errors that the broker has logged, through all its restarts.
func (b *Broker) Log() string { return b.server.log() }

// Shutdown is a way of ending the broker's process.
type Shutdown syscall.Signal

// The ways to end a broker.
const (
	Clean = Shutdown(syscall.SIGTERM)
	Kill  = Shutdown(syscall.SIGKILL)
)

// Restart ends the broker, and returns once it serves clients again, on the same ports and data.
// Under ZooKeeper it must be Clean, as a killed broker's session outlives it.
func (b *Broker) Restart(ctx context.Context, how Shutdown) error {
	if err := b.server.end(ctx, how); err != nil {
		return err
	}
	if err := b.server.launch(ctx); err != nil {
		return err
	}
	return b.awaitReady(ctx)
}

// Freeze stops the broker with SIGSTOP. It still accepts connections, and answers nothing.
func (b *Broker) Freeze() error { return b.server.process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen broker go on.
func (b *Broker) Thaw() error { return b.server.process.Signal(syscall.SIGCONT) }

// Stop kills the broker and removes its data. It may be called more than once.
func (b *Broker) Stop() error { return errors.Join(b.server.remove(), b.zooKeeper.remove()) }

// Tool runs one of Kafka's own tools against this broker, as [RunTool] does.
func (b *Broker) Tool(ctx context.Context, class string, args ...string) (string, error) {
	return RunTool(ctx, b.Addr(), class, args...)
}

// RunTool runs one of Kafka's own tools against the broker at addr, and returns its standard
// output. The class is named from org.apache.kafka.tools, as in "TopicCommand" or
// "consumer.group.ConsumerGroupCommand". The tools are of the default release, whatever the broker's.
func RunTool(ctx context.Context, addr, class string, args ...string) (string, error) {
	return runJava(ctx, "", "org.apache.kafka.tools."+class, append([]string{"--bootstrap-server", addr}, args...)...)
}

func runJava(ctx context.Context, version, class string, args ...string) (string, error) {
	cmd, err := peer.JVM{Kafka: version, Flags: quickStart}.Command(ctx, class, args...)
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", class, err, out, &stderr)
	}
	return string(out), err
}

// awaitReady waits until the broker lists itself, which it does only once it may lead partitions.
func (b *Broker) awaitReady(ctx context.Context) error {
	return b.awaitMetadata(ctx, func(metadata *kmsg.MetadataResponse) error {
		if !lists(metadata, b) {
			return fmt.Errorf("broker %d is not listed", b.id)
		}
		return nil
	})
}

func lists(metadata *kmsg.MetadataResponse, b *Broker) bool {
	return slices.ContainsFunc(metadata.Brokers, func(listed kmsg.MetadataResponseBroker) bool { return listed.NodeID == b.id })
}

// awaitMetadata waits until this broker's own view of the cluster and all its topics passes a check.
func (b *Broker) awaitMetadata(ctx context.Context, check func(*kmsg.MetadataResponse) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	return b.server.await(ctx, func(ctx context.Context) error {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		return check(metadata)
	})
}
