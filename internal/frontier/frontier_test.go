package frontier

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Two tasks of split read "in", and send to "keyed", which one task of join takes in order.
var (
	split = topology.Stage{Name: "split", Inputs: []topology.Input{{Topic: "in"}}, Flows: []topology.Flow{{Topic: "keyed", From: []int{0}, Holds: true}}}
	join  = topology.Stage{Name: "join", Inputs: []topology.Input{{Topic: "keyed", Timing: topology.Timing{Frontier: true, Order: 1}}}}
)

const now = 1_000_000

// A source is one of split's tasks. It has read up to a time, has lag, took its last record a while ago and may hold a result.
type source struct{ time, lag, ago, holds int64 }

func blank(stage topology.Stage) Progress {
	c := ProgressOf(stage, []checkpoint.Checkpoint{checkpoint.At(0)})[0]
	c.Wake = Never
	return c
}

func survey(keyedEnd int64, sources ...source) *Survey {
	s := &Survey{At: now, App: topology.Topology{Stages: []topology.Stage{split, join}}, Ends: map[kafka.Partition]int64{{Topic: "keyed"}: keyedEnd}}
	s.Tasks = map[string][][]Progress{"join": {{blank(join)}}}
	for i, src := range sources {
		c := blank(split)
		c.Time, c.TookAt, c.Holds[0] = src.time, now-src.ago, src.holds
		s.Tasks["split"], s.Ends[kafka.Partition{Topic: "in", Index: int32(i)}] = append(s.Tasks["split"], []Progress{c}), src.lag
	}
	return s
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func TestProgressSurvivesItsCommitUntilTheStageChanges(t *testing.T) {
	want := blank(split)
	want.Offset, want.Time, want.Wake, want.Holds[0], want.Watermark, want.Wall = 1, 2, 3, 4, 5, 6
	committed := []checkpoint.Checkpoint{checkpoint.Decode(want.Checkpoint(split).Encode())}
	equal(t, ProgressOf(split, committed)[0], want)

	alone := topology.Stage{Inputs: split.Inputs, Jobs: []string{"a new job"}}
	want.Wake, want.Holds, want.Watermark = 0, []int64{}, Unset
	equal(t, ProgressOf(alone, committed)[0], want)
}

func TestTheSlowestSourceBoundsAnInputUnlessItIsIdle(t *testing.T) {
	ahead := source{time: 90, lag: 1, holds: Never}
	for name, c := range map[string]struct {
		other      source
		sure, open int64
		reason     Reason
	}{
		"behind":              {source{time: 10, lag: 1, ago: 5000, holds: Never}, 10, 10, Behind},
		"not yet begun":       {source{time: Unset, lag: 1, ago: 5000, holds: Never}, Unset, Unset, Behind},
		"just caught up":      {source{time: 10, ago: 199, holds: Never}, 10, 10, Active},
		"idle":                {source{time: 10, ago: 200, holds: Never}, 10, 90, Behind},
		"idle with a result":  {source{time: 10, ago: 200, holds: 5}, 5, 5, Holding},
		"of an older release": {source{time: 10, ago: 200, holds: Unset}, Unset, Unset, Holding},
	} {
		t.Run(name, func(t *testing.T) {
			bound := survey(0, ahead, c.other).Bounds(join)[0]
			equal(t, [2]int64{bound.Sure, bound.Open}, [2]int64{c.sure, c.open})
			equal(t, bound.HeldBy.Reason, c.reason)
		})
	}
}

func TestAFrontierCountsOnlyOnceTheSurveysEndIsRead(t *testing.T) {
	m := NewMerge(join, 0, []Progress{blank(join)})
	in := m.Inputs[0]
	receive := func(offset, time int64) {
		in.Offset, in.Head, in.BufferedFrom = offset+1, Never, time
		m.Read(0, offset, time)
		m.Review(now, nil)
	}
	step := func() Step {
		step, _ := m.Next()
		return step
	}
	receive(0, 50)
	m.Apply(survey(2, source{time: 60, lag: 1, holds: Never}, source{time: 70, lag: 1, holds: Never}))
	equal(t, step(), Rest)

	// The task that reads on need not be the one that made the survey.
	m = NewMerge(join, 0, m.Progress())
	in = m.Inputs[0]
	receive(1, 40)
	equal(t, step(), Take)
	in.BufferedFrom = 61
	equal(t, step(), Rest)
}

func TestATaskTwoStridesAheadWaitsUntilTheSlowestHasMadeOne(t *testing.T) {
	m := NewMerge(split, 0, []Progress{blank(split)})
	m.StrideBytes, m.Inputs[0].Head = 100, 30
	for _, time := range []int64{10, 20} {
		step, _ := m.Next()
		equal(t, step, Take)
		m.Took(0, time)
		m.Wrote(100)
	}
	for _, c := range []struct {
		slowest int64
		want    Step
	}{{9, Rest}, {10, Take}} {
		m.Apply(survey(0, source{time: 20, lag: 1}, source{time: c.slowest, lag: 1}))
		step, _ := m.Next()
		equal(t, step, c.want)
	}
}
