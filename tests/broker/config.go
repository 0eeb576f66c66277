package broker

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
)

// Config describes a lone broker. The zero value is one on a free port, with transaction version 2.
type Config struct {
	// Version is the Kafka release. The default is the one in tests/peer/pom.xml.
	Version Version
	// Port is the loopback port for clients; 0 picks a free one.
	Port int
	// Properties adds to the server's properties, or overrides them.
	Properties map[string]string
	// TransactionVersion is Kafka's transaction.version feature, 1 or 2; 0 means 2.
	// Releases before 4.0 lack the feature, and have only the first protocol.
	TransactionVersion int
	// Prefix is a command to run the broker under, such as taskset -c 0. It must exec its
	// arguments, so that the process it starts is the broker.
	Prefix []string
	// Proxy, if set, is the host:port that a second listener advertises. Have the proxy forward
	// to [Broker.ProxyTarget]: its clients then stay on it, and clients of [Broker.Addr] never meet it.
	Proxy string
	// Listeners adds listeners, by name, with their security protocols, such as SASL_SSL.
	// Properties holds their other settings, and [Broker.Listener] gives their addresses.
	Listeners map[string]string
}

// listeners holds the addresses that a broker binds.
type listeners struct {
	client, controller, proxied string
	named                       map[string]string
}

// reserve finds n free addresses, holding each until it has them all so that they differ. The first has the given port, unless that is 0.
func reserve(n, port int) (addrs []string, err error) {
	for range n {
		l, err := listen(port)
		if err != nil {
			return nil, fmt.Errorf("reserve a port for Kafka (is another broker running?): %w", err)
		}
		defer l.Close()
		addrs, port = append(addrs, l.Addr().String()), 0
	}
	return addrs, nil
}

// listen picks, for 0, a port below those that the system gives out. One of those
// could go to some client's connection while the broker starts or is down.
func listen(port int) (l net.Listener, err error) {
	const first, count, tries = 10_000, 20_000, 20
	for range tries {
		l, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", cmp.Or(port, first+rand.IntN(count))))
		if err == nil {
			break
		}
	}
	return l, err
}

func (c Config) reserve() (listeners, error) {
	addrs, err := reserve(3+len(c.Listeners), c.Port)
	if err != nil {
		return listeners{}, err
	}
	on := listeners{client: addrs[0], controller: addrs[1], proxied: addrs[2], named: map[string]string{}}
	for i, name := range slices.Sorted(maps.Keys(c.Listeners)) {
		on.named[name] = addrs[3+i]
	}
	return on, nil
}

// properties are the settings of a Java program.
type properties map[string]string

// with returns a copy that has the changes.
func (p properties) with(changes properties) properties {
	changed := maps.Clone(p)
	maps.Copy(changed, changes)
	return changed
}

func (p properties) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&text, "%s=%s\n", name, p[name])
	}
	return text.String()
}

// forTests holds what every server has.
var forTests = properties{
	"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,PROXIED:PLAINTEXT",

	// Background work that tests wait for comes round quickly.
	"group.initial.rebalance.delay.ms":                            "0",
	"log.cleaner.backoff.ms":                                      "200",
	"log.initial.task.delay.ms":                                   "500",
	"log.retention.check.interval.ms":                             "500",
	"log.segment.delete.delay.ms":                                 "500",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",

	// Otherwise those quick checks would at once delete records with old event times.
	// A topic opts in with its own retention.ms.
	"log.retention.ms": "-1",
}

// replication gives every topic, Kafka's own too, so many replicas. Kafka's own get as many partitions.
func replication(replicas, inSync int) properties {
	all, enough := strconv.Itoa(replicas), strconv.Itoa(inSync)
	return properties{
		"default.replication.factor":                       all,
		"min.insync.replicas":                              enough,
		"offsets.topic.replication.factor":                 all,
		"offsets.topic.num.partitions":                     all,
		"transaction.state.log.replication.factor":         all,
		"transaction.state.log.min.isr":                    enough,
		"transaction.state.log.num.partitions":             all,
		"share.coordinator.state.topic.replication.factor": all,
		"share.coordinator.state.topic.min.isr":            enough,
	}
}

// kraft makes a server one node of a cluster whose only controller is the voter, given as id@host:port.
func kraft(id int, roles, voter string) properties {
	return properties{
		"node.id": strconv.Itoa(id), "process.roles": roles,
		"controller.quorum.voters": voter, "controller.listener.names": "CONTROLLER",
	}
}

func (c Config) serverProperties(on listeners) properties {
	p := forTests.with(replication(1, 1))
	p["listeners"], p["advertised.listeners"] = "PLAINTEXT://"+on.client, "PLAINTEXT://"+on.client
	if c.Version.needsZooKeeper() {
		p["broker.id"], p["zookeeper.connect"] = "1", on.controller
	} else {
		p = p.with(kraft(1, "broker,controller", "1@"+on.controller))
		p["listeners"] += ",CONTROLLER://" + on.controller
	}
	if c.Proxy != "" {
		p["listeners"] += ",PROXIED://" + on.proxied
		p["advertised.listeners"] += ",PROXIED://" + c.Proxy
	}
	for name, protocol := range c.Listeners {
		p["listeners"] += "," + name + "://" + on.named[name]
		p["advertised.listeners"] += "," + name + "://" + on.named[name]
		p["listener.security.protocol.map"] += "," + name + ":" + protocol
	}
	return p.with(c.Properties)
}
