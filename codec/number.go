package codec

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
)

// Int16 encodes two bytes, big-endian. See [Int64] for the order of keys.
func Int16() Codec[int16] {
	return number[int16]{2, func(v int16) uint64 { return uint64(v) }, func(b uint64) int16 { return int16(b) }}
}

// Int32 encodes four bytes, big-endian. See [Int64] for the order of keys.
func Int32() Codec[int32] {
	return number[int32]{4, func(v int32) uint64 { return uint64(v) }, func(b uint64) int32 { return int32(b) }}
}

// Int64 encodes eight bytes, big-endian. A store orders keys by their bytes,
// so negative numbers come after positive ones.
func Int64() Codec[int64] {
	return number[int64]{8, func(v int64) uint64 { return uint64(v) }, func(b uint64) int64 { return int64(b) }}
}

// Uint64 encodes eight bytes, big-endian.
func Uint64() Codec[uint64] {
	same := func(v uint64) uint64 { return v }
	return number[uint64]{8, same, same}
}

// Float32 encodes the four bytes of IEEE 754, big-endian.
func Float32() Codec[float32] {
	return number[float32]{
		4,
		func(v float32) uint64 { return uint64(math.Float32bits(v)) },
		func(b uint64) float32 { return math.Float32frombits(uint32(b)) },
	}
}

// Float64 encodes the eight bytes of IEEE 754, big-endian, with Java's one NaN.
func Float64() Codec[float64] {
	const javaNaN = 0x7ff8000000000000
	bits := func(v float64) uint64 {
		if math.IsNaN(v) {
			return javaNaN
		}
		return math.Float64bits(v)
	}
	return number[float64]{8, bits, math.Float64frombits}
}

type number[T any] struct {
	size     int
	toBits   func(T) uint64
	fromBits func(uint64) T
}

func (number[T]) isExact() {}

func (n number[T]) Encode(_ context.Context, _ Field, buf []byte, value T) ([]byte, error) {
	end := len(buf) + n.size
	return binary.BigEndian.AppendUint64(buf, n.toBits(value)<<(64-8*n.size))[:end], nil
}

func (n number[T]) Decode(_ context.Context, _ Field, data []byte) (value T, err error) {
	if len(data) != n.size {
		return value, fmt.Errorf("%T takes %d binary bytes but got %d (for a number written as text, use codec.JSON)", value, n.size, len(data))
	}
	var bits uint64
	for _, b := range data {
		bits = bits<<8 | uint64(b)
	}
	return n.fromBits(bits), nil
}
