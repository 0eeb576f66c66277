package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// An integer is a kind of whole number: how it is sent, and what its bits mean.
type integer struct {
	wire  protowire.Type
	value func(bits uint64) whole
}

// A whole is any number that fits an int64 or a uint64.
type whole struct {
	negative bool
	bits     uint64
}

func signed(n int64) whole { return whole{n < 0, uint64(n)} }

func asInt32(bits uint64) whole  { return signed(int64(int32(bits))) }
func asInt64(bits uint64) whole  { return signed(int64(bits)) }
func asUint32(bits uint64) whole { return whole{bits: uint64(uint32(bits))} }
func asUint64(bits uint64) whole { return whole{bits: bits} }
func asBool(bits uint64) whole   { return whole{bits: min(bits, 1)} }
func asSint32(bits uint64) whole { return asSint64(uint64(uint32(bits))) }
func asSint64(bits uint64) whole { return signed(protowire.DecodeZigZag(bits)) }

var integers = map[protoreflect.Kind]integer{
	protoreflect.Int32Kind:    {protowire.VarintType, asInt32},
	protoreflect.EnumKind:     {protowire.VarintType, asInt32},
	protoreflect.Int64Kind:    {protowire.VarintType, asInt64},
	protoreflect.Uint32Kind:   {protowire.VarintType, asUint32},
	protoreflect.Uint64Kind:   {protowire.VarintType, asUint64},
	protoreflect.BoolKind:     {protowire.VarintType, asBool},
	protoreflect.Sint32Kind:   {protowire.VarintType, asSint32},
	protoreflect.Sint64Kind:   {protowire.VarintType, asSint64},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, asUint32},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, asInt32},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, asUint64},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, asInt64},
}

// survives reports whether the values in data, which may be packed, mean the same as both kinds.
func survives(was, is protoreflect.Kind, data []byte) bool {
	isText := func(kind protoreflect.Kind) bool {
		return kind == protoreflect.StringKind || kind == protoreflect.BytesKind
	}
	if was == is || (isText(was) && isText(is)) {
		return true
	}
	from, to := integers[was], integers[is]
	if from.value == nil || to.value == nil || from.wire != to.wire {
		return false
	}
	for len(data) > 0 {
		bits, size := from.consume(data)
		if size < 0 || from.value(bits) != to.value(bits) {
			return false
		}
		data = data[size:]
	}
	return true
}

func (i integer) consume(data []byte) (bits uint64, size int) {
	switch i.wire {
	case protowire.Fixed32Type:
		low, size := protowire.ConsumeFixed32(data)
		return uint64(low), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	}
	return protowire.ConsumeVarint(data)
}
