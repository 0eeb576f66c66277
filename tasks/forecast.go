package tasks

import (
	"context"
	"slices"

	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/record"
)

// forecast returns runs for the records that the task is about to take, in that order, starting with the one in hand. It ends where
// the task would have to wait for a fetch or a frontier, as a lease may end there. A wrong forecast costs reruns, and never a result.
func (p *Processor) forecast(ctx context.Context, limit int) (runs []*speculativeRun) {
	queues := make([][]record.Record, len(p.inputs))
	for i, in := range p.inputs {
		queues[i] = in.peek(limit, p.batch.maxRecordBytes/len(p.inputs))
	}
	merge, stream := p.merge.Fork(), p.scope.Stream
	// times holds that of each input's next record, once it has been worked out.
	times := slices.Repeat([]int64{frontier.Unfetched}, len(p.inputs))
	for len(runs) < limit {
		step, i := merge.Next()
		if step != frontier.Take || len(queues[i]) == 0 {
			break
		}
		in, forked, rec := p.inputs[i], merge.Inputs[i], &queues[i][0]
		at := position{i, rec.Offset}
		if p.ahead.runs[at] != nil || rec.Offset == in.Skip {
			break
		}
		run := &speculativeRun{position: at, rec: *rec, time: in.startTime(rec, forked.Time, stream), taken: forked.Time, stream: stream}
		runs, queues[i] = append(runs, run), queues[i][1:]
		if len(queues[i]) == 0 {
			break
		}
		time := times[i]
		if time == frontier.Unfetched {
			time = p.guessTime(ctx, in, rec)
		}
		if !in.code.Aside {
			stream = max(stream, time)
		}
		next := &queues[i][0]
		times[i] = p.guessTime(ctx, in, next)
		if in.buffer != nil {
			forked.Front(max(forked.BufferedFrom, times[i]))
		} else {
			merge.Read(i, rec.Offset, time)
			forked.Offset, forked.Head, forked.Stamp = next.Offset, times[i], times[i]
		}
		merge.Took(i, time)
		if forked.Head == frontier.Unset {
			forked.Head = forked.Time // One without a time goes with the record before.
		}
	}
	return runs
}

// guessTime returns the time to which a record will move its input, or frontier.Unset.
func (p *Processor) guessTime(ctx context.Context, in *input, rec *record.Record) int64 {
	at, found := rec.Time, true
	if in.code.Time != nil {
		if rec.Value == nil {
			return frontier.Unset
		}
		// A codec may take its own headers off the record, and the handler needs them. The handler will meet any error too.
		decoded := *rec
		decoded.Headers = slices.Clone(rec.Headers)
		at, found, _ = in.code.Time(ctx, in.Topic, &decoded)
	}
	if !found || !p.scope.Plausible(at) {
		return frontier.Unset
	}
	return at
}

// peek returns an input's next records, as far as they are at hand. Each keeps its decompressed batch in memory, so their size is bounded.
func (in *input) peek(limit, maxBytes int) (records []record.Record) {
	if in.buffer == nil && !in.held {
		return nil
	}
	for rec := range in.upcoming {
		maxBytes -= rec.MaxSize()
		if len(records) == limit || maxBytes < 0 {
			break
		}
		kept := *rec
		kept.Headers = slices.Clone(rec.Headers)
		records = append(records, kept)
	}
	return records
}
