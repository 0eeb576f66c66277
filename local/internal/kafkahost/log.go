package kafkahost

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The parts of Kafka's record batch that kmsg does not name.
const (
	transactionalBit, controlBit = 0x10, 0x20
	// The length covers what follows it, and so does the checksum.
	lengthEnd, checksumEnd = 12, 21
)

// A log is one partition's files, and what their batches add up to.
type log struct {
	dir string
	snapshot
	// open holds the first batch of each transaction that has no marker yet, and windows those of the other producers.
	open    map[int64]kmsg.RecordBatch
	windows map[int64]window
}

// recoverLog cuts off a torn batch, ends the open transactions, and writes a snapshot that kfake will trust.
// Without one, kfake would bring deleted records back, and start an empty log again from zero.
func recoverLog(dir string, last intent) (*log, error) {
	noted, err := readJSON[snapshot](snapshotPath(dir))
	if err != nil {
		return nil, err
	}
	l := &log{dir: dir, open: map[int64]kmsg.RecordBatch{}, windows: map[int64]window{}}
	l.snapshot = snapshot{Version: formatVersion, Epoch: noted.Epoch, CreatedAt: noted.CreatedAt}
	bases, err := segmentBases(dir)
	if err != nil {
		return nil, err
	}
	for _, base := range bases {
		if err := l.readSegment(base); err != nil {
			return nil, err
		}
	}
	if err := l.settleBounds(noted); err != nil {
		return nil, err
	}
	for id, first := range l.open {
		if err := l.appendMarker(first, last.commits(id)); err != nil {
			return nil, err
		}
	}
	if len(l.Segments) == 0 {
		return l, nil
	}
	l.Stable = l.End
	return l, writeJSON(snapshotPath(dir), l.snapshot)
}

func segmentBases(dir string) (bases []int64, err error) {
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		name, isSegment := strings.CutSuffix(file.Name(), ".dat")
		if base, notBase := strconv.ParseInt(name, 10, 64); isSegment && notBase == nil {
			bases = append(bases, base)
		}
	}
	slices.Sort(bases)
	return bases, err
}

func (l *log) paths(base int64) (segment, index string) {
	name := filepath.Join(l.dir, fmt.Sprint(base))
	return name + ".dat", name + ".idx"
}

// readSegment takes in a segment's whole batches, and leaves only those in it, each with its entry in the index.
func (l *log) readSegment(base int64) error {
	segmentPath, indexPath := l.paths(base)
	data, err := os.ReadFile(segmentPath)
	if err != nil {
		return err
	}
	stored, err := readFile(indexPath)
	if err != nil {
		return err
	}
	var index []byte
	size := 0
	for batch, whole := firstBatch(data); whole; batch, whole = firstBatch(data[size:]) {
		if size == 0 && len(l.Segments) == 0 {
			l.Start = batch.FirstOffset
		}
		l.add(batch)
		index = appendIndexEntry(index, batch.PartitionLeaderEpoch, batch.Attributes&(transactionalBit|controlBit) == transactionalBit)
		size += lengthEnd + int(batch.Length)
	}
	// A batch gets its entry after it is written, so one that has an entry was not torn.
	if len(stored) > len(index) {
		return damaged(segmentPath)
	}
	if size == 0 {
		return os.Remove(segmentPath)
	}
	l.Segments = append(l.Segments, segmentInfo{base, int64(size)})
	if size < len(data) {
		if err := os.Truncate(segmentPath, int64(size)); err != nil {
			return err
		}
	}
	return appendFile(indexPath, index[len(stored):])
}

func firstBatch(data []byte) (batch kmsg.RecordBatch, whole bool) {
	if len(data) < checksumEnd {
		return batch, false
	}
	size := lengthEnd + int(binary.BigEndian.Uint32(data[lengthEnd-4:]))
	if size < checksumEnd || size > len(data) {
		return batch, false
	}
	err := batch.ReadFrom(data[:size])
	return batch, err == nil && uint32(batch.CRC) == crc32.Checksum(data[checksumEnd:size], castagnoli)
}

// add takes in the log's next batch.
func (l *log) add(batch kmsg.RecordBatch) {
	l.End, l.Epoch = batch.FirstOffset+int64(batch.LastOffsetDelta)+1, max(l.Epoch, batch.PartitionLeaderEpoch)
	first, open := l.open[batch.ProducerID]
	switch {
	case batch.Attributes&controlBit != 0:
		if open && !isCommit(batch) {
			l.Aborted = append(l.Aborted, abortedTxn{batch.ProducerID, first.FirstOffset, batch.FirstOffset})
		}
		delete(l.open, batch.ProducerID)
	case batch.Attributes&transactionalBit != 0:
		if !open {
			l.open[batch.ProducerID] = batch
		}
	case batch.ProducerID >= 0:
		l.windows[batch.ProducerID] = l.windows[batch.ProducerID].with(batch)
	}
}

func isCommit(marker kmsg.RecordBatch) bool {
	var record kmsg.Record
	var key kmsg.ControlRecordKey
	return record.ReadFrom(marker.Records) == nil && key.ReadFrom(record.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeCommit
}

func (w window) with(batch kmsg.RecordBatch) window {
	if !w.Seen || w.Epoch != batch.ProducerEpoch {
		w = window{Producer: batch.ProducerID, Epoch: batch.ProducerEpoch, Seen: true}
	}
	w.Next = int32((int64(batch.FirstSequence) + int64(batch.NumRecords)) % math.MaxInt32)
	w.Ring[w.At] = windowEntry{batch.FirstSequence, w.Next, batch.FirstOffset}
	w.At, w.Count = (w.At+1)%len(w.Ring), min(w.Count+1, len(w.Ring))
	return w
}

// settleBounds moves the start to where it was noted. If that leaves no segment, it makes an empty one, without which kfake ignores a snapshot.
func (l *log) settleBounds(noted snapshot) error {
	if len(l.Segments) > 0 {
		// A later start is from before an earlier release began the log again from zero.
		if noted.Start <= l.End {
			l.Start = max(l.Start, noted.Start)
		}
		return nil
	}
	l.Start, l.End = max(noted.Start, noted.End), max(noted.Start, noted.End)
	if l.End == 0 && l.Epoch == 0 {
		return nil
	}
	l.Segments = []segmentInfo{{Base: l.End}}
	segmentPath, _ := l.paths(l.End)
	return appendFile(segmentPath, nil)
}

// appendMarker ends the transaction that began with the given batch.
func (l *log) appendMarker(first kmsg.RecordBatch, commit bool) error {
	key := kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeAbort}
	if commit {
		key.Type = kmsg.ControlRecordKeyTypeCommit
	}
	record := kmsg.Record{Key: key.AppendTo(nil), Value: new(kmsg.EndTxnMarker).AppendTo(nil)}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // The length itself takes one byte.
	now := time.Now().UnixMilli()
	marker := kmsg.RecordBatch{
		FirstOffset: l.End, PartitionLeaderEpoch: l.Epoch, Magic: 2, Attributes: transactionalBit | controlBit, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: first.ProducerID, ProducerEpoch: first.ProducerEpoch, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}
	data := marker.AppendTo(nil)
	marker.Length, marker.CRC = int32(len(data)-lengthEnd), int32(crc32.Checksum(data[checksumEnd:], castagnoli))
	l.add(marker)

	active := &l.Segments[len(l.Segments)-1]
	active.Size += int64(len(data))
	segmentPath, indexPath := l.paths(active.Base)
	if err := appendFile(segmentPath, marker.AppendTo(nil)); err != nil {
		return err
	}
	return appendFile(indexPath, appendIndexEntry(nil, l.Epoch, false))
}
