// Package frontier carries time from one stage to the next, so that the pace of tasks never changes a result.
//
// Each task commits a [Checkpoint] for each input. A [Survey] reads everyone's, and then the inputs' ends, and
// works out what can still arrive after those ends. A task's [Merge] believes that once it has read up to them.
// Only [Surveyor] does any I/O. All times are Unix milliseconds.
package frontier

import (
	"fmt"
	"hash/crc32"
	"math"
	"strconv"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// The times before and after all others.
const (
	Unset = -1
	Never = math.MaxInt64
)

// A Checkpoint is a task's place in one input, and what it knows of time there.
type Checkpoint struct {
	// Offset is the next to read, and Time the largest of any record taken.
	Offset, Time int64

	// Watermark is the event time below which the input has nothing more to read. If
	// the app writes it, that is its frontier. Otherwise it is the time of its records.
	Watermark int64
	// BufferedFrom and BufferedUntil are the turns of the first and last records in the input's buffer. Received is the largest time of any that has been there.
	BufferedFrom, BufferedUntil, Received int64
	// Followed is the time of the task's siblings, as far as it has taken that on.
	Followed int64
	// Wall is a time on the clock such that all that had reached the app by then, for this input, is processed.
	Wall int64
	// TookAt is when the task last took a record, on the clock.
	TookAt int64

	// Barrier is the first that the task has yet to reach. If each lease raised
	// its own, a task that stays more than a lease behind would never reach one.
	Barrier Barrier
	// Drain is a barrier's Wall that counts once the buffer has given out all up to a time.
	Drain     struct{ Wall, Until int64 }
	Sightings [maxSightings]Sighting

	// Need and NeedWall are how far the input's bounds must get for the task to go on, or Never.
	// Paused is 1 if its next record is waiting, so that its lag is no reason for a lease.
	Need, NeedWall, Paused int64
	// NeedSiblings is how far the task's siblings must get for it to give out a result that it holds, or Never.
	NeedSiblings int64
	// Stuck is the offset of a bad record in the buffer, and Skip of one that a person has asked to drop.
	Stuck, Skip int64

	Task
}

// Task is the part of a checkpoint that is the same in all of a task's inputs.
type Task struct {
	// Holds runs parallel to the stage's flows. It has the earliest stamp of anything held back, or Unset if that is unknown.
	Holds []int64
	// Wake is when the task must next be woken for a job.
	Wake int64
	// Asked is when a wall-clock job was found to be due, until all that came before has been processed.
	Asked int64
	// Future is when a record that is ahead of the clock was found to wait, until none does.
	Future int64
	// Written counts the bytes of the present stride, and Stride is the task's time when that began.
	// If Ahead is set, the task takes nothing from outside until the slowest has got that far.
	Written, Stride, Ahead int64
}

// A Barrier is what will be true of an input once it has been read up to End.
type Barrier struct{ End, Watermark, Wall int64 }

// A Sighting is what a task had seen of an input at a moment on the clock. A source
// that has been quiet for the idle time since is taken to have nothing that is older.
type Sighting struct{ At, Time, End int64 }

const maxSightings = 6

// A field is a number in the offset metadata. It is left out while it is blank.
type field struct {
	mark  string
	value *int64
	blank int64
}

// The marks that wadi skip reads and writes.
const (
	StuckMark = "wadi.stuck"
	SkipMark  = "wadi.skip"
)

var sightingMarks = func() (marks [maxSightings][3]string) {
	for i := range marks {
		name := "wadi.s" + strconv.Itoa(i)
		marks[i] = [3]string{name + "-at", name + "-time", name + "-end"}
	}
	return marks
}()

// ownFields is how many of the first fields mean something in a stage that is not linked. A deploy may have left it the others.
const ownFields = 7

func (c *Checkpoint) fields(stage topology.Stage) []field {
	fields := []field{
		{"wadi.wall", &c.Wall, Unset}, {"wadi.asked", &c.Asked, Unset},
		{"wadi.b-end", &c.Barrier.End, Unset}, {"wadi.b-time", &c.Barrier.Watermark, Unset}, {"wadi.b-wall", &c.Barrier.Wall, Unset},
		{"wadi.d-wall", &c.Drain.Wall, Unset}, {"wadi.d-until", &c.Drain.Until, Unset},
		{"wadi.watermark", &c.Watermark, Unset}, {"wadi.took", &c.TookAt, Unset}, {"wadi.followed", &c.Followed, Unset},
		{"wadi.buffered", &c.BufferedFrom, Unset}, {"wadi.until", &c.BufferedUntil, Unset}, {"wadi.received", &c.Received, Unset},
		{"wadi.need", &c.Need, Never}, {"wadi.need-wall", &c.NeedWall, Never}, {"wadi.siblings", &c.NeedSiblings, Never}, {"wadi.paused", &c.Paused, 0},
		{StuckMark, &c.Stuck, Unset}, {SkipMark, &c.Skip, Unset}, {"wadi.future", &c.Future, Unset},
		{"wadi.written", &c.Written, 0}, {"wadi.stride", &c.Stride, Unset}, {"wadi.ahead", &c.Ahead, Unset},
	}
	for i := range c.Sightings {
		s, marks := &c.Sightings[i], sightingMarks[i]
		fields = append(fields, field{marks[0], &s.At, Unset}, field{marks[1], &s.Time, Unset}, field{marks[2], &s.End, Unset})
	}
	for i, flow := range stage.Flows {
		if flow.Holds {
			fields = append(fields, field{fmt.Sprintf("wadi.holds.%08x", crc32.ChecksumIEEE([]byte(flow.Topic))), &c.Holds[i], Unset})
		}
	}
	return fields
}

// Parse reads a task's checkpoints from what it has committed in each input.
func Parse(stage topology.Stage, committed []kafka.Progress) []Checkpoint {
	checkpoints, wakeMark, linked := make([]Checkpoint, len(committed)), stage.WakeMark(), stage.Linked()
	for i, progress := range kafka.Current(committed) {
		c := &checkpoints[i]
		c.Offset, c.Time, c.Holds, c.Wake = progress.Offset, progress.Time, make([]int64, len(stage.Flows)), Never
		if wakeMark != "" {
			c.Wake = progress.Marks[wakeMark]
		}
		for n, f := range c.fields(stage) {
			*f.value = f.blank
			if value, marked := progress.Marks[f.mark]; marked && (linked || n < ownFields) {
				*f.value = value
			}
		}
	}
	return checkpoints
}

// Committed finds a task's checkpoints among the group's offsets.
func Committed(stage topology.Stage, partition int32, offsets kafka.Offsets) []Checkpoint {
	committed := make([]kafka.Progress, len(stage.Inputs))
	for i, input := range stage.Inputs {
		committed[i] = offsets[kafka.Partition{Topic: input.Topic, Index: partition}].Progress()
	}
	return Parse(stage, committed)
}

// Progress returns the checkpoint as it is committed, together with the given marks, which it may change.
func (c Checkpoint) Progress(stage topology.Stage, marks map[string]int64) kafka.Progress {
	for _, f := range c.fields(stage) {
		if *f.value != f.blank {
			marks[f.mark] = *f.value
		}
	}
	if wakeMark := stage.WakeMark(); wakeMark != "" {
		marks[wakeMark] = c.Wake
	}
	return kafka.Progress{Offset: c.Offset, Time: c.Time, Marks: marks}
}

// Waits reports whether the task has work here that waits for other tasks.
func (c Checkpoint) Waits() bool { return c.Blocked() || c.NeedSiblings != Never }

// Blocked is like Waits, but leaves out results that are not yet due.
func (c Checkpoint) Blocked() bool { return c.Need != Never || c.NeedWall != Never || c.Ahead != Unset }

// ripensAt returns when the first sighting that no survey has yet vouched for is old enough, or Unset if there is none.
func (c Checkpoint) ripensAt(idle int64) int64 {
	for _, s := range c.Sightings {
		if s.At > ripe {
			return s.At + idle
		}
	}
	return Unset
}

// ripe stands in a sighting's At once a survey has been made after its idle time.
const ripe = 0
