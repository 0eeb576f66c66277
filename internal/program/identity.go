package program

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// An Identity tells one of the operators' results from all others, whichever attempt gives it. The zero one is the record in hand.
type Identity struct {
	// Of names the operator that made the result out of its state, and Sum what it made it of.
	Of  string
	Sum [12]byte
	// Nth counts the results of the same cause that have come the same way before.
	Nth int
}

// A Site is a place among the operators at which results are counted. Its address is its identity.
type Site struct{ _ byte }

// tracing follows the results of the record in hand through the operators.
type tracing struct {
	cause Identity
	// arrivals holds the counts of the present cause from base on.
	arrivals []arrival
	base     int
}

type arrival struct {
	site  *Site
	count int
}

// Identifies reports whether results reach a handler in this stage, which may ask for their identities.
func (c *Call) Identifies() bool { return c.scope.Identifies }

// Give runs forward for a result that an operator makes out of its state. Which record or job does that can
// differ between attempts, so the result is known by the operator's name, a key and some numbers instead.
func (c *Call) Give(of string, key []byte, numbers [4]int64, forward func() error) error {
	if !c.Identifies() {
		return forward()
	}
	t := &c.scope.tracing
	cause, base := t.cause, t.base
	defer func() { t.cause, t.arrivals, t.base = cause, t.arrivals[:t.base], base }()
	t.cause, t.base = Identity{Of: of, Sum: sum(key, numbers)}, len(t.arrivals)
	return forward()
}

func sum(key []byte, numbers [4]int64) [12]byte {
	data := make([]byte, 0, 128)
	for _, n := range numbers {
		data = binary.BigEndian.AppendUint64(data, uint64(n))
	}
	whole := sha256.Sum256(append(data, key...))
	return [12]byte(whole[:12])
}

// Arrive returns the identity of the result that has just reached a site.
func (c *Call) Arrive(site *Site) Identity {
	t := &c.scope.tracing
	i := slices.IndexFunc(t.arrivals[t.base:], func(a arrival) bool { return a.site == site })
	if i < 0 {
		t.arrivals = append(t.arrivals, arrival{site, 1})
		return t.cause
	}
	id := t.cause
	id.Nth = t.arrivals[t.base+i].count
	t.arrivals[t.base+i].count++
	return id
}

// Ticket is Arrive for an operator that holds the result back. It returns a number that can be stored and given to Give, or -1.
func (c *Call) Ticket(site *Site) int64 {
	if !c.Identifies() {
		return -1
	}
	id := c.Arrive(site)
	source, offset := id.Of+string(id.Sum[:]), int64(-1)
	if id.Of == "" {
		source, offset = c.Source.TopicID, c.Offset
	}
	digest := sum([]byte(source), [4]int64{offset, int64(id.Nth)})
	return int64(binary.BigEndian.Uint64(digest[:]) >> 1)
}

type identityKey struct{}

// As returns the context in which a handler takes a result.
func (c *Call) As(id Identity) context.Context {
	if id == (Identity{}) {
		return c
	}
	return context.WithValue(c, identityKey{}, id)
}

// IdentityOf returns that of the result that a handler was given.
func IdentityOf(ctx context.Context) Identity {
	id, _ := ctx.Value(identityKey{}).(Identity)
	return id
}
