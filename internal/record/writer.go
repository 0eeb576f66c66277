package record

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Writer lays out one partition's records as Kafka batches.
type Writer struct {
	buf  []byte
	full []span
	last span
}

// span is one batch in a Writer's buffer. Room for its header precedes its records.
type span struct {
	start, end         int
	count              int32
	firstTime, maxTime int64
}

// Append adds r, starting a new batch if the last would grow past maxBatch
// bytes. It returns the bytes added.
func (w *Writer) Append(r *Record, maxBatch int) int {
	before := len(w.buf)
	w.makeRoom(r.Time, r.MaxSize(), maxBatch)
	timeDelta := r.Time - w.last.firstTime
	buf := binary.AppendVarint(w.buf, int64(r.length(timeDelta, w.last.count)))
	buf = append(buf, 0) // No attributes.
	buf = binary.AppendVarint(buf, timeDelta)
	buf = binary.AppendVarint(buf, int64(w.last.count))
	buf = append(binary.AppendVarint(buf, lengthOf(r.Key)), r.Key...)
	buf = append(binary.AppendVarint(buf, lengthOf(r.Value)), r.Value...)
	buf = binary.AppendVarint(buf, int64(len(r.Headers)))
	for _, header := range r.Headers {
		buf = kbin.AppendVarintBytes(kbin.AppendVarintString(buf, header.Key), header.Value)
	}
	w.added(buf, r.Time)
	return len(buf) - before
}

// makeRoom prepares for a record of at most so many bytes.
func (w *Writer) makeRoom(time int64, most, maxBatch int) {
	before := len(w.buf)
	if cap(w.buf)-before < most {
		w.buf = slices.Grow(w.buf, max(most, before/2)) // append alone would copy a large buffer many times.
	}
	if w.last.count == 0 || before-w.last.start+most > maxBatch {
		if w.last.count > 0 {
			w.full = append(w.full, w.last)
		}
		w.last = span{start: before, firstTime: time, maxTime: time}
		w.buf = append(w.buf, make([]byte, headerSize)...)
	}
}

// added takes the buffer with one more record.
func (w *Writer) added(buf []byte, time int64) {
	w.buf = buf
	w.last.end = len(buf)
	w.last.count++
	w.last.maxTime = max(w.last.maxTime, time)
}

func lengthOf(field []byte) int64 {
	if field == nil {
		return -1
	}
	return int64(len(field))
}

// fieldSize holds for null too, whose length of -1 takes one byte as 0 does.
func fieldSize(n int) int { return kbin.VarintLen(int32(n)) + n }

// A Mark is a point to which a Writer can be rewound.
type Mark struct {
	full int
	last span
}

// Mark returns the present point.
func (w *Writer) Mark() Mark { return Mark{len(w.full), w.last} }

// Rewind drops what was appended since mark.
func (w *Writer) Rewind(mark Mark) {
	w.buf, w.full, w.last = w.buf[:mark.last.end], w.full[:mark.full], mark.last
}

// Reset empties the Writer. It keeps its buffer if a fair part of that was used.
func (w *Writer) Reset() {
	if len(w.buf) < cap(w.buf)/8 {
		w.buf = nil
	}
	w.Rewind(Mark{})
}

// Batches returns the batches written. They are valid until the Writer next changes.
func (w *Writer) Batches() []Batch {
	if w.last.count == 0 {
		return nil
	}
	batches := make([]Batch, 0, len(w.full)+1)
	for _, s := range w.full {
		batches = append(batches, Batch{w.buf[s.start:s.end:s.end], s})
	}
	return append(batches, Batch{w.buf[w.last.start:w.last.end:w.last.end], w.last})
}

// A Batch is a run of records that lacks only its header.
type Batch struct {
	bytes []byte
	span  span
}

// Count returns the number of records.
func (b Batch) Count() int32 { return b.span.count }

// Size returns the bytes that the batch takes uncompressed.
func (b Batch) Size() int { return len(b.bytes) }

// Producer identifies a batch's transactional writer and its place in that writer's sequence.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// Seal returns the batch as a Produce request carries it. The compressor may be nil.
func (b Batch) Seal(producer Producer, compressor kgo.Compressor) []byte {
	out := b.bytes
	attributes := int16(transactionalBit)
	if compressor != nil {
		var codec kgo.CompressionCodecType
		out, codec = compress(out, compressor)
		attributes |= int16(codec)
	}
	header := kmsg.RecordBatch{
		Length:               int32(len(out) - lengthEnd),
		PartitionLeaderEpoch: -1,
		Magic:                2,
		Attributes:           attributes,
		LastOffsetDelta:      b.span.count - 1,
		FirstTimestamp:       b.span.firstTime,
		MaxTimestamp:         b.span.maxTime,
		ProducerID:           producer.ID,
		ProducerEpoch:        producer.Epoch,
		FirstSequence:        producer.Sequence,
		NumRecords:           b.span.count,
	}
	header.AppendTo(out[:0])
	binary.BigEndian.PutUint32(out[crcEnd-4:], crc32.Checksum(out[crcEnd:], castagnoli))
	return out
}
