package connect

import (
	"hash/crc32"
	"strings"
	"sync"
	"sync/atomic"
)

// A plan is all that follows from a frame, and so is worked out once for the records that share it.
type plan struct {
	frame
	schema *schema
	read   reader
	style  uint32
}

func newPlan(around frame, s *schema, m *model) *plan {
	// The copies let go of the record.
	around = frame{strings.Clone(around.before), strings.Clone(around.after)}
	b := binder{fromDebezium: strings.HasSuffix(s.Name, ".Envelope") || strings.HasSuffix(s.Name, ".Value")}
	return &plan{around, s, b.bind(s, m), crc32.ChecksumIEEE([]byte(around.before + null + around.after))}
}

// The bounds of one codec's cache. Its bytes are those of frames, and a plan takes a few times as many.
const (
	maxCachedPlans = 1000
	maxCachedBytes = 4 * maxSchemaBytes
)

// A planCache starts afresh when it is full.
type planCache struct {
	last atomic.Pointer[plan]

	mu    sync.Mutex
	plans map[frame]*plan
	bytes int
}

func (c *planCache) find(around frame) *plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plans[around]
}

func (c *planCache) add(p *plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := len(p.before) + len(p.after)
	if c.plans == nil || len(c.plans) == maxCachedPlans || c.bytes+size > maxCachedBytes {
		c.plans, c.bytes = map[frame]*plan{}, 0
	}
	c.plans[p.frame] = p
	c.bytes += size
}
