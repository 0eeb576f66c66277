package tasks

import (
	"context"
	"fmt"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
)

// markers says how many offsets a task expects between its records in a changelog and its next ones there. Kafka
// writes one marker, but two if a leader moves, and other brokers may take any number.
type markers struct {
	// width is how many it saw last.
	width int64
	// written holds the changelogs in which the store's offset is that of a marker.
	written map[kafka.Partition]bool
}

func newMarkers() markers { return markers{1, map[kafka.Partition]bool{}} }

func (m *markers) after(changelog kafka.Partition) int64 {
	if m.written[changelog] {
		return m.width
	}
	return 0
}

// checkGaps reads what lies before a batch's records in a changelog, if that is not as long as expected.
// A record there would be missing from the store. Only the committer calls it.
func (r *run) checkGaps(ctx context.Context, writes []kafka.Write, landed map[kafka.Partition]kafka.Span) error {
	for _, write := range writes {
		if write.At == kafka.Anywhere {
			continue
		}
		gap := kafka.Span{Start: write.At, End: landed[write.Partition].Start}
		if gap.End-gap.Start != r.markers.after(write.Partition) {
			if err := r.checkGap(ctx, write.Partition, gap); err != nil {
				return err
			}
		}
		if r.markers.written[write.Partition] {
			r.markers.width = gap.End - gap.Start
		}
		r.markers.written[write.Partition] = true
	}
	return nil
}

func (r *run) checkGap(ctx context.Context, changelog kafka.Partition, gap kafka.Span) error {
	return r.shared.Kafka.Read(ctx, r.turn.Topics[changelog.Topic], changelog.Index, gap.Start, gap.End, 1, func(data *record.Reader) error {
		var rec record.Record
		if data.Next(&rec) {
			return fault.Mark(fault.Outage, fmt.Errorf("something else wrote offset %d of changelog %v, so the task must read it first", rec.Offset, changelog))
		}
		return nil
	})
}
