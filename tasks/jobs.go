package tasks

import (
	"context"
	"fmt"
	"math"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
)

// Resume sets the clocks from what was committed with the inputs' offsets.
func (p *Processor) Resume(committed []kafka.Progress) {
	t, committed := &p.scope.Time, kafka.Current(committed)
	t.Stream, t.Late, t.Readings = program.Unset, 0, t.Readings[:0]
	for _, progress := range committed {
		t.Stream = max(t.Stream, progress.Time)
	}
	for _, clock := range t.Clocks {
		reading, found := int64(program.Unset), false
		for _, progress := range committed {
			if mark, marked := progress.Marks[clock.Mark]; marked && (!found || mark > reading) {
				reading, found = mark, true
			}
		}
		if !found && clock.FollowsStream {
			reading = t.Stream
		}
		t.Readings = append(t.Readings, reading)
	}
	t.Keep()
}

// Marks returns what to commit with the offsets: the clocks, and when the task must next be woken.
func (p *Processor) Marks() map[string]int64 {
	if len(p.scope.Clocks) == 0 && !p.HasJobs() {
		return nil
	}
	marks := map[string]int64{}
	for i, clock := range p.scope.Clocks {
		marks[clock.Mark] = p.scope.Readings[i]
	}
	if p.HasJobs() {
		marks[p.wakeMark] = p.NextWake()
	}
	return marks
}

// TakeLate returns how many late records there have been since it was last called.
func (p *Processor) TakeLate() (late int64) {
	late, p.scope.Late = p.scope.Late, 0
	p.scope.Keep()
	return late
}

// TimeOf returns the time by which a record is ordered among those of other inputs.
func (p *Processor) TimeOf(ctx context.Context, input int, rec *record.Record) int64 {
	if find := p.code.Inputs[input].Time; find != nil {
		if at, ok := find(ctx, p.sources[input].Topic, rec); ok {
			return at
		}
	}
	return rec.Time
}

// HasJobs reports whether the stage has work that time brings.
func (p *Processor) HasJobs() bool { return len(p.code.Jobs) > 0 }

// Due is a job that has work, or no job.
type Due struct {
	*program.Job
	// at is when it fell due, and now the time on its clock.
	at, now int64
}

// NoWall is a wall clock by which nothing is due.
const NoWall = math.MinInt64

// each asks the jobs of some paces when they are due.
func (p *Processor) each(first, last program.Pace, visit func(job *program.Job, at int64) (more bool)) error {
	for _, job := range p.code.Jobs {
		if job.Pace < first || job.Pace > last {
			continue
		}
		at, err := job.Due(p.scope.Between())
		if err != nil || (at != program.Never && !visit(job, at)) {
			return err
		}
	}
	return nil
}

// NextJob returns the job to run before any more records: one that stream time
// has made due, or else the one that is the longest overdue at the given wall-clock time.
// No result depends on tidying, so it can wait until there is enough of it to do at once.
func (p *Processor) NextJob(wall int64, tidy bool) (due Due, err error) {
	last := program.OnStream
	if tidy {
		last = program.Tidying
	}
	err = p.each(program.Owed, last, func(job *program.Job, at int64) bool {
		if job.Pace == program.Owed || at <= p.scope.Stream {
			due = Due{job, at, p.scope.Stream}
		}
		return due.Job == nil
	})
	if err != nil || due.Job != nil || wall == NoWall {
		return due, err
	}
	err = p.each(program.OnWall, program.OnWall, func(job *program.Job, at int64) bool {
		if at <= wall && (due.Job == nil || at < due.at) {
			due = Due{job, at, wall}
		}
		return true
	})
	return due, err
}

// CommitJob returns a job that has work to do before the open batch is sealed.
func (p *Processor) CommitJob() (due Due, err error) {
	err = p.each(program.OnCommit, program.OnCommit, func(job *program.Job, at int64) bool {
		due = Due{job, at, p.scope.Stream}
		return false
	})
	return due, err
}

// NextWake returns the wall-clock time at which a job next has work: 0 if one has now, or program.Never.
func (p *Processor) NextWake() int64 {
	wake := int64(program.Never)
	err := p.each(program.Owed, program.OnCommit, func(job *program.Job, at int64) bool {
		switch job.Pace {
		case program.OnWall:
			wake = min(wake, max(0, at))
		case program.Owed, program.OnCommit:
			wake = 0
		default:
			if at <= p.scope.Stream {
				wake = 0
			}
		}
		return true
	})
	if err != nil {
		return 0 // Whoever then asks for the job will meet the error.
	}
	return wake
}

// Fire does one piece of a job's work, as Process does one record.
func (p *Processor) Fire(ctx context.Context, due Due) (bad bool, err error) {
	switch err := p.runJob(ctx, due, program.Mode{}, due.Run); {
	case err == nil:
		return false, nil
	case blameless(err):
		return false, fmt.Errorf("in %s: %w", due.Name, err)
	default:
		return true, p.RejectJob(ctx, due, err)
	}
}

func (p *Processor) runJob(ctx context.Context, due Due, mode program.Mode, run func(*program.Call) error) error {
	source := p.sources[0]
	source.Topic = due.Name
	return p.perform(ctx, &source, &record.Record{Time: due.now, Offset: due.at}, mode, func(call *program.Call, _ *record.Record) error { return run(call) })
}
