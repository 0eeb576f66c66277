package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/twmb/avro"
)

// A meaning is what a logical type makes of a number or of bytes. The zero one is a plain value.
type meaning struct {
	family string
	// unit is that of a time.
	unit time.Duration
	// precision and scale are those of a decimal.
	precision, scale int
}

// The families that have units or scales, or that Debezium names too.
const (
	decimal, date, timeOfDay  = "decimal", "date", "time"
	timestamp, localTimestamp = "timestamp", "local-timestamp"
	// eitherTimestamp is Debezium's, which people declare as either of Avro's.
	eitherTimestamp = "Debezium's timestamp"
)

// meanings holds Avro's logical types, and those that Debezium puts in the property connect.name.
var meanings = map[string]meaning{
	"time-millis":            {family: timeOfDay, unit: time.Millisecond},
	"time-micros":            {family: timeOfDay, unit: time.Microsecond},
	"timestamp-millis":       {family: timestamp, unit: time.Millisecond},
	"timestamp-micros":       {family: timestamp, unit: time.Microsecond},
	"timestamp-nanos":        {family: timestamp, unit: time.Nanosecond},
	"local-timestamp-millis": {family: localTimestamp, unit: time.Millisecond},
	"local-timestamp-micros": {family: localTimestamp, unit: time.Microsecond},
	"local-timestamp-nanos":  {family: localTimestamp, unit: time.Nanosecond},

	"io.debezium.time.Date":           {family: date},
	"io.debezium.time.Time":           {family: timeOfDay, unit: time.Millisecond},
	"io.debezium.time.MicroTime":      {family: timeOfDay, unit: time.Microsecond},
	"io.debezium.time.NanoTime":       {family: timeOfDay, unit: time.Nanosecond},
	"io.debezium.time.Timestamp":      {family: eitherTimestamp, unit: time.Millisecond},
	"io.debezium.time.MicroTimestamp": {family: eitherTimestamp, unit: time.Microsecond},
	"io.debezium.time.NanoTimestamp":  {family: eitherTimestamp, unit: time.Nanosecond},
}

func meaningOf(s *avro.SchemaNode) meaning {
	connectName, _ := s.Props["connect.name"].(string)
	switch {
	case s.Type != kindInt && s.Type != kindLong && s.Type != kindBytes && s.Type != kindFixed:
		return meaning{} // Text says what it means.
	case s.LogicalType == "":
		return meanings[connectName]
	case !s.OkLogicalType():
		return meaning{family: "unknown " + s.LogicalType}
	case s.LogicalType == decimal:
		return meaning{family: decimal, precision: s.Precision, scale: s.Scale}
	case meanings[s.LogicalType].unit != 0:
		return meanings[s.LogicalType]
	}
	return meaning{family: s.LogicalType}
}

// agrees reports whether two meanings measure the same thing. A plain value is whatever the other side says.
func (m meaning) agrees(other meaning) bool {
	covers := func(a, b meaning) bool {
		return a.family == "" || (a.family == eitherTimestamp && (b.family == timestamp || b.family == localTimestamp))
	}
	return m.family == other.family || covers(m, other) || covers(other, m)
}

var promotions = map[string][]string{
	kindInt: {kindLong, kindFloat, kindDouble}, kindLong: {kindFloat, kindDouble}, kindFloat: {kindDouble},
	kindString: {kindBytes}, kindBytes: {kindString},
}

func promotes(w, r *node) bool { return slices.Contains(promotions[w.kind], r.kind) }

var errInexact = errors.New("it holds a number that the app's schema could only round, or has no room for")

// scalar resolves the types that have no parts.
func scalar(w, r *node) step {
	sameForm := w.kind == r.kind || (w.kind == kindInt && r.kind == kindLong)
	bothPlain := w.meaning == meaning{} && r.meaning == meaning{}
	switch {
	case !sameForm && (!promotes(w, r) || !bothPlain), !w.meaning.agrees(r.meaning), w.kind == kindFixed && w.Size != r.Size:
		return mismatch(w, r)
	case w.meaning.family == decimal && r.meaning.family == decimal && (w.meaning.scale != r.meaning.scale || w.meaning.precision > r.meaning.precision):
		return rescale(w, r)
	case w.kind == kindInt || w.kind == kindLong:
		return integer(w, r)
	case w.kind == kindString || w.kind == kindBytes:
		return func(c *cursor) { c.putBytes(c.bytes()) }
	case w.kind == kindFloat && r.kind == kindDouble:
		return widenFloat
	case w.kind == kindBoolean:
		return func(c *cursor) { c.out = append(c.out, byte(c.boolean())) }
	}
	size := w.fixedSize()
	return func(c *cursor) { c.out = append(c.out, c.take(size)...) }
}

// boolean reads any byte but 1 as false, as Java does.
func (c *cursor) boolean() int {
	if string(c.take(1)) == "\x01" {
		return 1
	}
	return 0
}

// fixedSize is that of a type whose values all have one.
func (n *node) fixedSize() int {
	switch n.kind {
	case kindBoolean:
		return 1
	case kindFloat:
		return 4
	case kindDouble:
		return 8
	case kindFixed:
		return n.Size
	}
	return 0
}

func widenFloat(c *cursor) {
	if bits := c.take(4); c.err == nil {
		c.out = binary.LittleEndian.AppendUint64(c.out, math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(bits)))))
	}
}

func integer(w, r *node) step {
	read := (*cursor).long
	if w.kind == kindInt {
		read = (*cursor).int
	}
	switch from, to := int64(w.meaning.unit), int64(r.meaning.unit); {
	case r.kind == kindFloat:
		return func(c *cursor) {
			n := read(c)
			c.needExact(n, float64(float32(n)))
			c.out = binary.LittleEndian.AppendUint32(c.out, math.Float32bits(float32(n)))
		}
	case r.kind == kindDouble:
		return func(c *cursor) {
			n := read(c)
			c.needExact(n, float64(n))
			c.out = binary.LittleEndian.AppendUint64(c.out, math.Float64bits(float64(n)))
		}
	case from != 0 && to != 0 && from != to:
		times, per := max(from/to, 1), max(to/from, 1)
		return func(c *cursor) {
			n := read(c)
			converted := n * times / per
			if n%per != 0 || n*times/times != n || (r.kind == kindInt && converted != int64(int32(converted))) {
				c.fail(errInexact)
			}
			c.putLong(converted)
		}
	}
	return func(c *cursor) { c.putLong(read(c)) }
}

func (c *cursor) needExact(n int64, as float64) {
	if as >= 1<<63 || int64(as) != n {
		c.fail(errInexact)
	}
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(exponent, 0))), nil)
}

// unscaled reads the digits of a decimal, which are in two's complement.
func (c *cursor) unscaled(n *node) *big.Int {
	var data []byte
	if n.kind == kindFixed {
		data = c.take(n.Size)
	} else {
		data = c.bytes()
	}
	digits := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		digits.Sub(digits, wrapAt(len(data)))
	}
	return digits
}

func wrapAt(size int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(8*size)) }

func rescale(w, r *node) step {
	times, per := powerOfTen(r.meaning.scale-w.meaning.scale), powerOfTen(w.meaning.scale-r.meaning.scale)
	limit := powerOfTen(r.meaning.precision)
	return func(c *cursor) {
		digits := c.unscaled(w)
		_, rest := digits.QuoRem(digits.Mul(digits, times), per, new(big.Int))
		if rest.Sign() != 0 || digits.CmpAbs(limit) >= 0 {
			c.fail(errInexact)
			return
		}
		size := r.Size
		if r.kind == kindBytes {
			size = digits.BitLen()/8 + 1
			c.putLong(int64(size))
		}
		c.out = append(c.out, digits.Mod(digits, wrapAt(size)).FillBytes(make([]byte, size))...)
	}
}
