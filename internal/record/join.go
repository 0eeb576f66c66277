package record

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Join returns the same records in the same order, in fewer batches of up to maxBatch bytes. Large batches are not copied.
func Join(batches []Batch, maxBatch int) (joined []Batch) {
	for len(batches) > 0 {
		n, size := 1, batches[0].Size()
		for ; n < len(batches) && size+batches[n].Size() <= maxBatch; n++ {
			size += batches[n].Size()
		}
		if n == 1 {
			joined = append(joined, batches[0])
		} else {
			joined = append(joined, rewrite(batches[:n], size, maxBatch)...)
		}
		batches = batches[n:]
	}
	return joined
}

func rewrite(batches []Batch, size, maxBatch int) []Batch {
	w := Writer{buf: make([]byte, 0, size+size/8+headerSize)}
	for _, batch := range batches {
		records := fields{data: batch.bytes, at: headerSize}
		for range batch.span.count {
			in := fields{data: records.bytes(), at: 1}
			time := batch.span.firstTime + in.number()
			in.number() // Its place in the old batch.
			w.appendEncoded(time, in.data[in.at:], maxBatch)
		}
	}
	return w.Batches()
}

// appendEncoded adds a record whose key, value and headers are laid out already.
func (w *Writer) appendEncoded(time int64, rest []byte, maxBatch int) {
	const mostBefore = 2*binary.MaxVarintLen32 + 1 + binary.MaxVarintLen64
	w.makeRoom(time, mostBefore+len(rest), maxBatch)
	timeDelta := time - w.last.firstTime
	buf := binary.AppendVarint(w.buf, int64(1+kbin.VarlongLen(timeDelta)+kbin.VarintLen(w.last.count)+len(rest)))
	buf = binary.AppendVarint(binary.AppendVarint(append(buf, 0), timeDelta), int64(w.last.count))
	w.added(append(buf, rest...), time)
}
