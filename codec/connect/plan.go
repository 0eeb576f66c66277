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
	schema        *schema
	read, readKey reader
	style         uint32
}

func newPlan(around frame, s *schema, m *model) *plan {
	// The copies let go of the record.
	around = frame{strings.Clone(around.before), strings.Clone(around.after)}
	b := binder{fromDebezium: strings.HasSuffix(s.Name, ".Envelope") || strings.HasSuffix(s.Name, ".Value")}
	forKeys := b
	forKeys.isKey = true
	return &plan{around, s, b.bind(s, m), forKeys.bind(s, m), crc32.ChecksumIEEE([]byte(around.before + null + around.after))}
}

// The bounds of one codec's cache, apart from its recent plans. Its bytes are those of frames, and a plan takes a few times as many.
const (
	maxCachedPlans = 1000
	maxCachedBytes = 4 * maxSchemaBytes
)

// A planCache starts afresh when it is full.
type planCache struct {
	// recent has the plans last found or made. A few take turns when a codec serves a store too, or a table has changed.
	recent [8]atomic.Pointer[plan]
	turn   atomic.Uint32

	mu    sync.Mutex
	plans map[frame]*plan
	bytes int
}

// cut takes apart an envelope that has a recent frame. Its schema is then only compared.
func (c *planCache) cut(data []byte) (envelope, bool) {
	for i := range c.recent {
		p := c.recent[i].Load()
		if p == nil {
			break
		}
		if payload, ok := p.cut(data); ok {
			return envelope{p, payload}, true
		}
	}
	return envelope{}, false
}

// remember puts a plan in place of the oldest recent one.
func (c *planCache) remember(p *plan) {
	c.recent[(c.turn.Add(1)-1)%uint32(len(c.recent))].Store(p)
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
