package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
)

// Limits on one record, so that a few bytes cannot take all of the function's memory or time.
const (
	maxDepth = 1000
	maxBytes = 64 << 20
	// maxFreeValues bounds the values that take no bytes, such as the items of an array of nulls.
	maxFreeValues = 1 << 20
)

var (
	errMalformed = errors.New("it is not valid Avro for its schema")
	errTooDeep   = fmt.Errorf("its Avro data is nested more than %d deep", maxDepth)
	errTooLarge  = fmt.Errorf("its Avro data would take more than %d MiB, or holds millions of empty values", maxBytes>>20)
)

func trailing(rest []byte) error { return fmt.Errorf("%d bytes follow its Avro data", len(rest)) }

// A step reads one value from a cursor, and writes it as another schema has it.
type step func(*cursor)

// A cursor is the state of a rewrite. After its first error it reads only zeros.
type cursor struct {
	in, out []byte
	err     error
	// path is the field in which err happened.
	path string
	// depth and values are what is left of the limits.
	depth, values int
	// spans is a stack of the places in out that records and maps have yet to put in order.
	spans []span
}

type span struct{ start, end int }

var cursors = sync.Pool{New: func() any { return new(cursor) }}

func newCursor() *cursor { return cursors.Get().(*cursor) }

func (c *cursor) release() {
	c.in = nil
	cursors.Put(c)
}

// run rewrites all of data. The result is the cursor's, until it is run again or released.
func (c *cursor) run(s step, data []byte) ([]byte, error) {
	c.start(data)
	s(c)
	switch {
	case c.err != nil:
		return nil, fmt.Errorf("%w%s", c.err, inField(c.path))
	case len(c.in) > 0:
		return nil, trailing(c.in)
	}
	return c.out, nil
}

func (c *cursor) start(data []byte) {
	const valuesPerByte = 8
	*c = cursor{in: data, out: c.out[:0], spans: c.spans[:0], depth: maxDepth, values: maxFreeValues + valuesPerByte*len(data)}
}

// inPlace rewrites buf[start:].
func (s step) inPlace(buf []byte, start int) ([]byte, error) {
	c := newCursor()
	defer c.release()
	out, err := c.run(s, buf[start:])
	return append(buf[:start], out...), err
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.in, c.err = nil, err
	}
}

// nested runs the step of a value that is part of another, within the limits.
func (c *cursor) nested(s step) {
	c.values--
	switch {
	case c.depth == 0:
		c.fail(errTooDeep)
	case c.values < 0 || len(c.out) > maxBytes:
		c.fail(errTooLarge)
	default:
		c.depth--
		s(c)
		c.depth++
	}
}

func (c *cursor) long() int64 {
	n, size := binary.Varint(c.in)
	if size <= 0 {
		c.fail(errMalformed)
		return 0
	}
	c.in = c.in[size:]
	return n
}

// within reads a number that must lie from least to most.
func (c *cursor) within(least, most int64) int64 {
	n := c.long()
	if n < least || n > most {
		c.fail(errMalformed)
		return 0
	}
	return n
}

func (c *cursor) int() int64 { return c.within(math.MinInt32, math.MaxInt32) }

// index reads the place of one of so many symbols or branches.
func (c *cursor) index(count int) (i int, ok bool) {
	i = int(c.within(0, int64(count)-1))
	return i, c.err == nil
}

func (c *cursor) take(size int) []byte {
	if size > len(c.in) {
		c.fail(errMalformed)
		return nil
	}
	taken := c.in[:size]
	c.in = c.in[size:]
	return taken
}

func (c *cursor) bytes() []byte { return c.take(int(c.within(0, math.MaxInt32))) }

// items calls item for each item of an array or map, in however many blocks they come, and returns their number.
func (c *cursor) items(item step) (total int64) {
	for count := c.int(); count != 0; count = c.int() {
		if count < 0 {
			count = -count
			c.long() // The block's size.
		}
		total += count
		for ; count > 0 && c.err == nil; count-- {
			c.nested(item)
		}
	}
	return total
}

func (c *cursor) putLong(n int64) { c.out = binary.AppendVarint(c.out, n) }

func (c *cursor) putBytes(data []byte) {
	c.putLong(int64(len(data)))
	c.out = append(c.out, data...)
}

// insertLong writes a number before what has been written since start.
func (c *cursor) insertLong(start int, n int64) {
	var number [binary.MaxVarintLen64]byte
	c.out = slices.Insert(c.out, start, binary.AppendVarint(number[:0], n)...)
}

// arrange replaces what has been written since start with the given parts of it.
func (c *cursor) arrange(start int, parts []span) {
	end := len(c.out)
	for _, part := range parts {
		c.out = append(c.out, c.out[part.start:part.end]...)
	}
	c.out = append(c.out[:start], c.out[end:]...)
}
