package record

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

// partBytes is how much of a streamed batch is decompressed at a time, unless one record is larger.
const partBytes = 1 << 20

var (
	errUnknownCodec = errors.New("its compression codec is unknown")
	errCutShort     = errors.New("a record is cut short")
)

// A stream decompresses a large batch, some records at a time.
type stream struct {
	records *bufio.Reader
	// limit bounds each thing that cannot be streamed: a record, a zstd window or a snappy block.
	limit int64
}

// A tooLarge is such a thing that is over the limit.
type tooLarge struct {
	what        string
	size, limit int64
}

func (e tooLarge) Error() string {
	return fmt.Sprintf("%s of %.1f MB, and Wadi holds at most %.1f MB of one", e.what, float64(e.size)/(1<<20), float64(e.limit)/(1<<20))
}

// streamLimit is a third of the memory limit, which the function sets from its size.
func streamLimit() int64 { return min(debug.SetMemoryLimit(-1)/3, math.MaxInt32) }

func openStream(codec kgo.CompressionCodecType, compressed []byte, limit int64) (_ *stream, err error) {
	var records io.Reader
	switch codec {
	case kgo.CodecGzip:
		records, err = gzip.NewReader(bytes.NewReader(compressed))
	case kgo.CodecLz4:
		records = lz4.NewReader(bytes.NewReader(compressed))
	case kgo.CodecSnappy:
		records = newSnappyReader(compressed, limit)
	case kgo.CodecZstd:
		records, err = newZstdReader(compressed, limit)
	default:
		err = errUnknownCodec
	}
	if err != nil {
		return nil, err
	}
	return &stream{bufio.NewReader(records), limit}, nil
}

// next returns up to count whole records. Each part has its own memory, as a record outlives the reading of the next.
func (s *stream) next(count int32) (part []byte, err error) {
	for range count {
		size, err := s.recordSize()
		switch {
		case len(part) > 0 && (err != nil || size > int64(cap(part)-len(part))):
			return part, nil
		case err != nil:
			return nil, err
		case size > s.limit:
			return nil, tooLarge{"a record", size, s.limit}
		case part == nil:
			part = make([]byte, 0, max(partBytes, size))
		}
		end := len(part) + int(size)
		if _, err := io.ReadFull(s.records, part[len(part):end]); err != nil {
			return nil, err
		}
		part = part[:end]
	}
	return part, nil
}

// recordSize returns the size of the next record, with the number that gives its length.
func (s *stream) recordSize() (int64, error) {
	head, err := s.records.Peek(binary.MaxVarintLen32) // No record is shorter.
	if err != nil {
		return 0, err
	}
	length, width := binary.Varint(head)
	if width <= 0 || length < 0 {
		return 0, errCutShort
	}
	return int64(width) + length, nil
}

func newZstdReader(compressed []byte, limit int64) (io.Reader, error) {
	var header zstd.Header
	if err := header.Decode(compressed); err != nil {
		return nil, err
	}
	window := header.WindowSize
	if header.SingleSegment {
		window = header.FrameContentSize
	}
	if window > uint64(limit) {
		return nil, tooLarge{"a zstd window", int64(min(window, math.MaxInt64)), limit}
	}
	return zstd.NewReader(bytes.NewReader(compressed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(uint64(limit)))
}

// A snappyReader reads the blocks of Java's framing, or the one bare block that other producers write.
type snappyReader struct {
	compressed kbin.Reader
	framed     bool
	limit      int64
	block      []byte
	read       int
}

func newSnappyReader(compressed []byte, limit int64) *snappyReader {
	const magic, headerSize = "\x82SNAPPY\x00", 16
	framed := len(compressed) >= headerSize && bytes.HasPrefix(compressed, []byte(magic))
	if framed {
		compressed = compressed[headerSize:]
	}
	return &snappyReader{compressed: kbin.Reader{Src: compressed}, framed: framed, limit: limit}
}

func (s *snappyReader) Read(into []byte) (int, error) {
	for s.read == len(s.block) {
		if err := s.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(into, s.block[s.read:])
	s.read += n
	return n, nil
}

// nextBlock moves on only if it succeeds, so that an error stays for the next Read.
func (s *snappyReader) nextBlock() error {
	rest := s.compressed
	length := len(rest.Src)
	if length == 0 {
		return io.EOF
	}
	if s.framed {
		length = int(rest.Int32())
	}
	block := rest.Span(length)
	size, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	if int64(size) > s.limit {
		return tooLarge{"a snappy block", int64(size), s.limit}
	}
	if block, err = s2.Decode(s.block[:cap(s.block)], block); err != nil {
		return err
	}
	s.compressed, s.block, s.read = rest, block, 0
	return nil
}
