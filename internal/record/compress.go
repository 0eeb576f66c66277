package record

import (
	"bytes"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// sampleBytes is how much of a large batch is tried, to see whether the rest is worth compressing.
const sampleBytes = 16 << 10

var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// compress returns a copy of a batch with its records compressed, or the batch itself if that saves less than an eighth.
func compress(batch []byte, compressor kgo.Compressor) ([]byte, kgo.CompressionCodecType) {
	room := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(room)
	pack := func(plain []byte) (packed []byte, codec kgo.CompressionCodecType, shrinks bool) {
		room.Reset()
		packed, codec = compressor.Compress(room, plain)
		return packed, codec, packed != nil && len(packed) <= len(plain)/8*7
	}
	records := batch[headerSize:]
	if len(records) > 4*sampleBytes {
		if _, _, shrinks := pack(records[len(records)/2:][:sampleBytes]); !shrinks {
			return batch, kgo.CodecNone
		}
	}
	packed, codec, shrinks := pack(records)
	if !shrinks {
		return batch, kgo.CodecNone
	}
	return append(make([]byte, headerSize, headerSize+len(packed)), packed...), codec
}
