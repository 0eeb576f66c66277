package frontier

import (
	"slices"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A result that a quiet task holds would hold later stages back for ever. One task with all the input would have given it out
// at the next record of any key. So such a task follows its siblings: it sights their time, and takes it on an idle time later.

// latest is the two furthest that a stage's tasks have got in one input.
type latest struct {
	first, second int64
	partition     int32
}

func (s *Survey) latest(stage topology.Stage, input int) latest {
	l := latest{Unset, Unset, -1}
	for partition, inputs := range s.Tasks[stage.Name] {
		c := inputs[input]
		at := c.watermark(stage.Inputs[input])
		if stage.Inputs[input].Frontier {
			at = max(c.Time, c.Received)
		}
		if at > l.first {
			l = latest{at, l.first, int32(partition)}
		} else {
			l.second = max(l.second, at)
		}
	}
	return l
}

// besides returns how far any other task than one has got.
func (l latest) besides(partition int32) int64 {
	if partition == l.partition {
		return l.second
	}
	return l.first
}

// follow moves the inputs of a job on to the siblings' time, if that is as far as it needs. Sighted is by input, or nil.
func (m *Merge) follow(s *Survey, job Need, sighted []checkpoint.Sighting) {
	heard, ripened := int64(Unset), int64(Unset)
	for _, i := range job.Inputs {
		heard = max(heard, s.latest(m.stage, i).besides(m.partition))
		if sighted != nil {
			ripened = max(ripened, sighted[i].Time)
		}
	}
	if heard < job.At {
		return
	}
	for _, i := range job.Inputs {
		in := m.Inputs[i]
		in.heard = max(in.heard, heard)
		// An input from outside that is not idle speaks for itself.
		limit := ripened
		if id := (topology.TaskID{Partition: m.partition}); !in.Frontier && (in.took || in.TookAt+m.stage.Idle() > s.At || !s.caughtUp(id, in.Input, in.Progress)) {
			limit = min(limit, in.Time)
		}
		in.Followed = max(in.Followed, min(heard, limit))
	}
}

// Followed returns the time to which some inputs have followed the task's siblings.
func (m *Merge) Followed(inputs []int) int64 {
	least := int64(Never)
	for _, i := range inputs {
		least = min(least, m.Inputs[i].Followed)
	}
	return least
}

// forSiblings ends a wait once the siblings have got far enough, and the idle time has passed.
func (w *Wait) forSiblings(s *Survey, id topology.TaskID, stage topology.Stage, latest []latest) {
	inputs := s.Tasks[stage.Name][id.Partition]
	for i, c := range inputs {
		if c.NeedSiblings > latest[i].besides(id.Partition) {
			continue
		}
		at, ready := int64(0), true
		for j, other := range inputs {
			if other.NeedSiblings != Never && !stage.Inputs[j].Frontier && other.Time < c.NeedSiblings {
				at, ready = max(at, other.TookAt+stage.Idle()), ready && s.caughtUp(id, stage.Inputs[j], other)
			}
		}
		if sighting := slices.IndexFunc(c.Sightings[:], func(s checkpoint.Sighting) bool { return s.Time >= c.NeedSiblings }); sighting >= 0 {
			at = max(at, c.Sightings[sighting].At+stage.Idle())
		}
		if ready {
			w.endsAt(at, true)
		}
	}
}
