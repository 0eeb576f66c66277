package kafka

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// doubtFor is how long a broker that failed or was slow is asked last.
	doubtFor = 30 * time.Second
	// mostAsked is how many listed brokers, and how many seeds, one request may go to.
	mostAsked = 3
)

// A directory is where the brokers are, and which of them answer. All of a client's connections go by it.
type directory struct {
	seeds []string
	// salt gives each process its own order of brokers.
	salt maphash.Seed

	mu       sync.Mutex
	listed   map[int32]string
	listedAt time.Time
	// listings holds every address that has been listed.
	listings  map[string]listing
	doubtedAt map[string]time.Time
	turn      int
}

// A listing lasts until the cluster describes itself without its address.
type listing struct {
	life context.Context
	end  context.CancelFunc
}

func newDirectory(seeds []string) *directory {
	return &directory{seeds: seeds, salt: maphash.MakeSeed(), listed: map[int32]string{}, listings: map[string]listing{}, doubtedAt: map[string]time.Time{}}
}

func addressOf(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// replace takes in the brokers of a description. Kafka leaves out those that it has given up on.
func (d *directory) replace(brokers []kmsg.MetadataResponseBroker) {
	if len(brokers) == 0 {
		return // A broker that is starting may know of none.
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.listed)
	for _, broker := range brokers {
		d.listed[broker.NodeID] = addressOf(broker.Host, broker.Port)
	}
	d.listedAt = time.Now()
	d.relist()
}

func (d *directory) add(id int32, address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.listed[id] = address
	d.relist()
}

func (d *directory) relist() {
	current := map[string]bool{}
	for _, address := range d.listed {
		current[address] = true
		if known, found := d.listings[address]; !found || known.life.Err() != nil {
			life, end := context.WithCancel(context.Background())
			d.listings[address] = listing{life, end}
		}
	}
	for address, known := range d.listings {
		if !current[address] {
			known.end()
		}
	}
}

// address returns where a broker is listed, or "".
func (d *directory) address(id int32) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.listed[id]
}

// lifeOf returns a context that ends when the cluster stops listing an address. That of a mere seed never does.
func (d *directory) lifeOf(address string) context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known, found := d.listings[address]; found {
		return known.life
	}
	return context.Background()
}

// age returns how old the list is, by the wall clock, which runs while a sandbox is frozen.
func (d *directory) age() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.listedAt.Round(0)).Abs()
}

func (d *directory) doubt(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.doubtedAt[address] = time.Now()
}

func (d *directory) trust(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.doubtedAt, address)
}

func (d *directory) doubted(address string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.doubtedAt[address]) < doubtFor
}

// nextOrder returns whom to ask what any broker can answer. Two brokers take turns
// at the front: one might be behind for good, and more would cost connections.
func (d *directory) nextOrder() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.doubtedAt, func(_ string, at time.Time) bool { return time.Since(at) >= doubtFor })
	best := func(addresses []string) []string {
		slices.SortFunc(addresses, func(a, b string) int {
			return cmp.Or(d.doubtedAt[a].Compare(d.doubtedAt[b]), cmp.Compare(maphash.String(d.salt, a), maphash.String(d.salt, b)))
		})
		addresses = slices.Compact(addresses)
		return addresses[:min(len(addresses), mostAsked)]
	}
	order := best(slices.Collect(maps.Values(d.listed)))
	d.turn++
	if len(order) > 1 && d.turn%2 == 1 && d.doubtedAt[order[1]].IsZero() {
		order[0], order[1] = order[1], order[0]
	}
	return append(order, best(slices.DeleteFunc(slices.Clone(d.seeds), func(seed string) bool { return slices.Contains(order, seed) }))...)
}
