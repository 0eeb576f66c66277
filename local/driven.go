package local

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/settings"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
	"github.com/wadi-streams/wadi/tasks"
)

// driveRetries is how often a Driver tries a record again after wadi.Retry, before it takes that for a halt.
const driveRetries = 10

// A drivenTask is a task whose Kafka is a [Driver].
type drivenTask struct {
	*Driver
	id        topology.TaskID
	stage     manifest.Stage
	described topology.Stage
	// number is its producer's id.
	number int64
	log    *slog.Logger
	// checkpoints are all that it keeps across a restart, besides the driver's topics.
	checkpoints []checkpoint.Checkpoint
	feeds       []*drivenFeed
	// progress is what it has committed, as the other tasks see it.
	progress []frontier.Progress
	// hops is that of the last record that it was given.
	hops   int
	halted bool
	// unreviewed means that it has worked since it last looked at the other tasks.
	unreviewed bool

	processor *tasks.Processor
	state     *state.State
}

// open starts the task cold, from its changelogs and its offsets' metadata.
func (t *drivenTask) open() error {
	if t.state != nil {
		for i, at := range t.processor.Checkpoints() {
			t.checkpoints[i] = checkpoint.Decode(at.Encode())
		}
		t.state.Close()
	}
	t.state = tasks.OpenState(t.host, t.program, t.stage, t.id.Partition, t.log)
	t.processor = tasks.NewProcessor(t.program, t.stage, t.id.Partition, t.state, t.now, t.log)
	t.processor.Configure(t.cluster.Topics, t.cluster.Configs, driveMemory)
	var feeds []tasks.Feed
	for i, feed := range t.feeds {
		feed.rewind(t.checkpoints[i].Offset)
		feeds = append(feeds, feed)
	}
	err := errors.Join(t.hydrate(), t.processor.Resume(t.ctx, t.checkpoints, feeds))
	t.processor.Eager()
	t.progress = t.processor.Progress()
	return err
}

var driveMemory = settings.Defaults[settings.Function]().MemoryMB << 20

func (t *drivenTask) hydrate() error {
	var logs drivenLogs
	target := state.Target{AsOf: time.Now()}
	for _, p := range append(t.stage.ChangelogsOf(t.id.Partition), t.stage.GlobalPartitions()...) {
		log := &t.topics[p.Topic].partitions[p.Index]
		logs, target.Ends = append(logs, log), append(target.Ends, log.end)
	}
	return t.state.Hydrate(t.ctx, logs, target, &state.Hydration{})
}

func (t *drivenTask) followGlobals() error {
	if len(t.stage.Globals) == 0 {
		return nil
	}
	return t.hydrate()
}

// work does all that the task can, as one batch, and reports whether that was anything.
func (t *drivenTask) work() (worked bool, err error) {
	err = t.followGlobals()
	for err == nil {
		var next tasks.Work
		if next, _, err = t.processor.Next(t.ctx); err == nil && !next.Any() {
			next, err = t.processor.CommitJob()
		}
		if err != nil || !next.Any() {
			break
		}
		worked, err = true, t.processor.Do(t.ctx, next)
		for try := 0; try < driveRetries && fault.Of(err) == fault.Outage; try++ {
			err = t.processor.Do(t.ctx, next)
		}
	}
	t.commit()
	t.unreviewed = t.unreviewed || (worked && t.described.Linked())
	return worked, err
}

func (t *drivenTask) commit() {
	t.progress = t.processor.Progress()
	for i, feed := range t.feeds {
		feed.trim(t.progress[i].Offset)
	}
	t.late += t.processor.TakeTally().Late
	for _, write := range t.processor.Seal() {
		topic := t.topics[write.Topic]
		for _, batch := range write.Batches {
			data := record.NewReader(bytes.Clone(batch.Seal(record.Producer{}, nil)), nil, 0)
			for rec := (record.Record{}); data.Next(&rec); rec.Headers = nil {
				t.append(delivery{rec, topic, write.Index, t.hops + 1, t.number})
			}
		}
	}
	t.state.Committed(time.Now())
}

// look gives the task a survey, if it has a use for one, and lets it work. It reports whether other tasks may have news.
func (t *drivenTask) look(survey func() *frontier.Survey) (news bool, err error) {
	before := t.progress
	if before[0].Wake <= t.now() {
		t.hops = 0
		if news, err = t.work(); news || err != nil {
			return news, err
		}
	} else if !t.unreviewed && !slices.ContainsFunc(before, frontier.Progress.Waits) {
		return false, nil
	}
	t.unreviewed = false
	at, _, err := t.processor.Review(false)
	if at == frontier.Never || err != nil {
		return false, err
	}
	t.processor.Apply(survey())
	news, err = t.work()
	return news || !reflect.DeepEqual(before, t.progress), err
}

// A drivenFeed is the records that a task has been given on one input, until it has committed past them.
type drivenFeed struct {
	records []delivery
	// next is the offset that Take is at, and end follows the last record.
	next, end int64
}

func (f *drivenFeed) rewind(offset int64) { f.next = offset }

func (f *drivenFeed) trim(offset int64) {
	for len(f.records) > 0 && f.records[0].Offset < offset {
		f.records = f.records[1:]
	}
}

// Take implements [tasks.Feed].
func (f *drivenFeed) Take() (data record.Reader, ok bool, status kafka.Status) {
	status = kafka.Status{Stable: f.end, High: f.end}
	if f.next == f.end {
		return data, false, status
	}
	next := &f.records[f.next-f.records[0].Offset]
	var batches record.Writer
	batches.Append(&next.Record, math.MaxInt)
	f.next++
	return readerAt(batches.Batches()[0], record.Producer{ID: next.writer}, next.Offset), true, status
}

// readerAt reads a batch as if it lay in a log at the given offset.
func readerAt(batch record.Batch, producer record.Producer, offset int64) record.Reader {
	sealed := batch.Seal(producer, nil)
	binary.BigEndian.PutUint64(sealed, uint64(offset))
	return record.NewReader(sealed, nil, offset)
}

// A drivenLog is one partition. It keeps its records only if a task may replay it.
type drivenLog struct {
	end     int64
	kept    bool
	records []record.Record
}

func (l *drivenLog) append(rec record.Record) (offset int64) {
	if rec.Offset, l.end = l.end, l.end+1; l.kept {
		l.records = append(l.records, rec)
	}
	return rec.Offset
}

// drivenLogs is [state.Changelogs] in memory.
type drivenLogs []*drivenLog

func (drivenLogs) Start(context.Context, int) (int64, error)              { return 0, nil }
func (drivenLogs) Tombstones(context.Context, int) (time.Duration, error) { return 0, nil }

func (logs drivenLogs) Read(_ context.Context, store int, from, to int64, each func(*record.Reader) error) error {
	var batches record.Writer
	for i := from; i < to; i++ {
		batches.Append(&logs[store].records[i], 1<<20)
	}
	for _, batch := range batches.Batches() {
		data := readerAt(batch, record.Producer{}, from)
		if err := each(&data); err != nil {
			return err
		}
		from = data.Position()
	}
	return nil
}
