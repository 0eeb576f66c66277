package record

import "github.com/twmb/franz-go/pkg/kmsg"

// abortMarker is the key of a marker of version 0 and type 0.
const abortMarker = "\x00\x00\x00\x00"

// AbortsAt reports whether Next has yet to pass an abort marker at the given offset.
func (r *Reader) AbortsAt(offset int64) bool {
	var batch kmsg.RecordBatch
	for data := r.data; batch.ReadFrom(data) == nil && batch.FirstOffset <= offset; data = data[headerSize+len(batch.Records):] {
		if batch.FirstOffset == offset && batch.Attributes&controlBit != 0 {
			var marker Record
			inside := Reader{batch: batch, records: batch.Records}
			return inside.decode(&marker) && string(marker.Key) == abortMarker
		}
	}
	return false
}
