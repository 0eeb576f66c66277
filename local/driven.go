package local

import (
	"bytes"
	"context"
	"encoding/binary"
	"log/slog"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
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
	id    topology.TaskID
	stage manifest.Stage
	log   *slog.Logger
	// progress is all that it keeps across a restart, besides the driver's topics.
	progress []kafka.Progress
	wakeAt   int64
	halted   bool

	processor *tasks.Processor
	state     *state.State
}

// open starts the task cold, from its changelogs and its offsets' metadata.
func (t *drivenTask) open() error {
	if t.state != nil {
		marks := t.processor.Marks()
		for i, at := range t.progress {
			at.Marks = marks
			t.progress[i] = at.Committed().Progress()
		}
		t.state.Close()
	}
	t.state = tasks.OpenState(t.host, t.program, t.stage, t.id.Partition, t.log)
	t.processor = tasks.NewProcessor(t.program, t.stage, t.id.Partition, t.state, t.now, t.log)
	t.processor.Configure(t.cluster.Topics, t.cluster.Configs, driveMemory)
	t.processor.Resume(t.progress)
	if err := t.hydrate(); err != nil {
		return err
	}
	t.wakeAt = t.processor.NextWake()
	return nil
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

// wake runs the jobs that the clock has made due.
func (t *drivenTask) wake() error {
	if err := t.followGlobals(); err != nil {
		return err
	}
	return t.finish(t.now(), 0)
}

func retried(attempt func() (bad bool, err error)) (bad bool, err error) {
	for try := 0; try == 0 || (fault.Of(err) == fault.Outage && try <= driveRetries); try++ {
		bad, err = attempt()
	}
	return bad, err
}

// take processes one record, and the jobs that it makes due, as one batch.
func (t *drivenTask) take(next delivery) error {
	if err := t.followGlobals(); err != nil {
		return err
	}
	bad, err := retried(func() (bool, error) { return t.processor.Process(t.ctx, next.topic.input, &next.Record) })
	if err != nil {
		return err
	}
	at := &t.progress[next.topic.input]
	if at.Offset = next.Offset + 1; !bad {
		at.Time = max(at.Time, next.Time)
	}
	return t.finish(tasks.NoWall, next.hops+1)
}

// finish runs the jobs that are due, and commits.
func (t *drivenTask) finish(wall int64, hops int) (err error) {
	for err == nil && t.processor.HasJobs() {
		var due tasks.Due
		if due, err = t.processor.NextJob(wall, true); err == nil && due.Job == nil {
			due, err = t.processor.CommitJob()
		}
		if err != nil || due.Job == nil {
			break
		}
		_, err = retried(func() (bool, error) { return t.processor.Fire(t.ctx, due) })
	}
	t.wakeAt = t.processor.NextWake()
	t.late += t.processor.TakeLate()
	for _, write := range t.processor.Seal() {
		topic := t.topics[write.Topic]
		for _, batch := range write.Batches {
			data := record.NewReader(bytes.Clone(batch.Seal(record.Producer{}, nil)), nil, 0)
			for rec := (record.Record{}); data.Next(&rec); rec.Headers = nil {
				t.append(delivery{rec, topic, write.Index, hops})
			}
		}
		if write.At != kafka.Anywhere {
			topic.partitions[write.Index].append(record.Record{}) // In place of the commit marker.
		}
	}
	t.state.Committed(time.Now())
	return err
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
		sealed := batch.Seal(record.Producer{}, nil)
		binary.BigEndian.PutUint64(sealed, uint64(from))
		data := record.NewReader(sealed, nil, from)
		if err := each(&data); err != nil {
			return err
		}
		from = data.Position()
	}
	return nil
}
