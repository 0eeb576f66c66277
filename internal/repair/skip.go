package repair

import (
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Skip passes over the record at which a task stands.
type Skip struct {
	Partition kafka.Partition
	Offset    int64
}

func (s Skip) String() string {
	return fmt.Sprintf("wadi skip --topic %s --partition %d --offset %d", s.Partition.Topic, s.Partition.Index, s.Offset)
}

func (s Skip) needs(m manifest.Manifest) needs {
	_, stage, _ := m.Input(s.Partition.Topic)
	return needs{inputs: []string{s.Partition.Topic}, only: &topology.TaskID{Stage: stage.Name, Partition: s.Partition.Index}}
}

func (s Skip) plan(f facts) (Plan, error) {
	topic := s.Partition.Topic
	input, stage, read := f.manifest.Input(topic)
	at, committed := f.offsets[s.Partition]
	switch {
	case !read:
		return Plan{}, noInput(f.manifest, topic)
	case f.manifest.Held != "":
		return Plan{}, fmt.Errorf("the app is held: %s", f.manifest.Held)
	case s.Partition.Index < 0 || s.Partition.Index >= stage.Partitions:
		return Plan{}, fmt.Errorf("stage %q reads partitions 0 to %d of %q, so not %d", stage.Name, stage.Partitions-1, topic, s.Partition.Index)
	case f.topics[topic].ID != input.ID || !committed || at.At < f.starts[s.Partition] || at.At > f.ends[s.Partition]:
		return Plan{}, fmt.Errorf("the task has lost its place in %v, so it stands at no record: see `wadi accept-loss --topic %s --dry-run`", s.Partition, topic)
	case s.Offset < at.At && s.Offset >= 0 && checkpoint.Decode(at).Stuck == s.Offset:
		return s.planBuffered(f), nil
	case s.Offset < at.At:
		return Plan{}, fmt.Errorf("the task is already past offset %d of %v: it stands at %d", s.Offset, s.Partition, at.At)
	case f.next == nil:
		return Plan{}, fmt.Errorf("the task has read every record of %v, and stands at offset %d", s.Partition, at.At)
	case f.next.offset != s.Offset:
		return Plan{}, fmt.Errorf("the task stands at offset %d of %v, not %d: only that record can be skipped", f.next.offset, s.Partition, s.Offset)
	}
	p := newPlan(f)
	p.step("skip offset %d of %v: time %s, key %s, value %s, %d headers",
		s.Offset, s.Partition, formatTime(time.UnixMilli(f.next.time)), size(f.next.keyBytes), size(f.next.valueBytes), f.next.headers)
	p.move(s.Partition, s.Offset+1, checkpoint.Decode(at))
	return p, nil
}

// planBuffered has the task drop a record that has left its topic for the task's buffer.
func (s Skip) planBuffered(f facts) Plan {
	p, c := newPlan(f), checkpoint.Decode(f.offsets[s.Partition])
	p.step("skip offset %d of %v, which is first in the task's buffer", s.Offset, s.Partition)
	c.Stuck, c.Skip = checkpoint.Unset, s.Offset
	p.move(s.Partition, c.Offset, c)
	return p
}

func size(bytes int) string {
	if bytes < 0 {
		return "null"
	}
	return fmt.Sprintf("%d bytes", bytes)
}
