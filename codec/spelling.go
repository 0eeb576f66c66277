package codec

// Exact returns c with the promise that each key has one spelling, so that keys are equal only if their bytes are.
// Wadi then makes none of its checks on them. The codecs of strings, bytes and numbers are exact already.
func Exact[T any](c Codec[T]) Codec[T] { return exactCodec[T]{c} }

type exactCodec[T any] struct{ Codec[T] }

func (exactCodec[T]) isExact() {}

// Unhashed keeps the times of a window's key out of its partition, as they are without Exact.
func (c exactCodec[T]) Unhashed() int {
	if windowed, ok := c.Codec.(interface{ Unhashed() int }); ok {
		return windowed.Unhashed()
	}
	return 0
}

// IsExact reports whether a codec makes the promise of [Exact].
func IsExact[T any](c Codec[T]) bool {
	_, exact := c.(interface{ isExact() })
	return exact
}

// A Speller is a codec that reads a key in several spellings, and can tell them apart. Kafka
// places keys by their bytes, so two spellings in the inputs of a stage would keep equal keys apart.
type Speller interface {
	// Spelling describes data, which Decode has accepted, without regard to the key that it holds.
	Spelling(field Field, data []byte) Spelling
}

// A Spelling is a way to write keys. Two with the same Shape and another Style prove that an equal key
// would have had other bytes. Two of different shapes, as when only one has an optional field, prove nothing.
type Spelling struct{ Shape, Style uint32 }
