package repair

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
)

var in0, in1, old0 = kafka.Partition{Topic: "in"}, kafka.Partition{Topic: "in", Index: 1}, kafka.Partition{Topic: "old"}

func topicOf(name string, id byte, partitions int) kafka.Topic {
	return kafka.Topic{Name: name, ID: kafka.TopicID{id}, Leaders: make([]int32, partitions)}
}

// healthy is an app with two stores that stands at offset 10 of both partitions, and once read another topic.
func healthy() facts {
	tried := checkpoint.Decode(place(10, 99))
	tried.LeaderEpoch, tried.Attempt = 2, checkpoint.Attempt{Work: 1, Times: 3}
	at := tried.Encode()
	return facts{
		app: "app",
		manifest: manifest.Manifest{
			Deployment: "blue",
			Stages: []manifest.Stage{{
				Name: "count", Partitions: 2, Inputs: []manifest.Input{{Topic: "in", ID: kafka.TopicID{1}}},
				Stores: []manifest.Store{{Name: "a", Changelog: "app-a-changelog", ID: kafka.TopicID{2}}, {Name: "b", Changelog: "app-b-changelog", ID: kafka.TopicID{3}}},
			}},
			Resting: []manifest.Position{{Input: manifest.Input{Topic: "old", ID: kafka.TopicID{4}}, Partitions: 1}},
		},
		topics:  kafka.Topics{"in": topicOf("in", 1, 2), "app-a-changelog": topicOf("app-a-changelog", 2, 2), "app-b-changelog": topicOf("app-b-changelog", 3, 2)},
		offsets: kafka.Offsets{in0: at, in1: at},
		starts:  map[kafka.Partition]int64{in0: 5, in1: 5},
		targets: map[kafka.Partition]int64{in0: 5, in1: 5},
		ends:    map[kafka.Partition]int64{in0: 20, in1: 20},
		next:    &outline{offset: 12, keyBytes: -1},
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(kafka.Topic{})); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// planned also demands that planning leaves the manifest, which readers share, as it was.
func planned(t *testing.T, remedy Remedy, f facts) Plan {
	t.Helper()
	plan, err := remedy.plan(f)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, f.manifest, healthy().manifest)
	return plan
}

func place(offset, streamTime int64) kafka.Offset {
	c := checkpoint.At(offset)
	c.Time = streamTime
	return c.Encode()
}

func TestRemediesThatDoNotApplySayWhy(t *testing.T) {
	for want, test := range map[string]struct {
		remedy Remedy
		change func(*facts)
	}{
		"stands at offset 12":         {remedy: Skip{in0, 10}},
		"has read every record":       {Skip{in0, 10}, func(f *facts) { f.next = nil }},
		"lost its place in in/0":      {Skip{in0, 12}, func(f *facts) { f.topics["in"] = topicOf("in", 9, 2) }},
		"lost its place in in/1":      {Skip{in1, 12}, func(f *facts) { delete(f.offsets, in1) }},
		"is held":                     {Skip{in0, 12}, func(f *facts) { f.manifest.Held = "why" }},
		"it has read in, old":         {remedy: AcceptLoss{Topic: "typo"}},
		"create it with 1 partitions": {remedy: AcceptLoss{Topic: "old"}},
		"re-create it with 2":         {AcceptLoss{Topic: "in"}, func(f *facts) { f.topics["in"] = topicOf("in", 9, 3) }},
		"would split":                 {Reset{}, func(f *facts) { f.topics["in"] = topicOf("in", 1, 3) }},
		`no topic "typo"`:             {remedy: Reset{Reread: []string{"typo"}}},
		"it has a, b":                 {remedy: DropStore{"c"}},
		"state of its own":            {remedy: AdoptStore{Old: "a", New: "b"}},
		"not legal":                   {remedy: AdoptStore{Old: "a", New: "a b"}},
		"it has count":                {remedy: AdoptStage{Old: "typo", New: "sum"}},
		"name is empty":               {remedy: AdoptDeployment{}},
	} {
		f := healthy()
		if test.change != nil {
			test.change(&f)
		}
		if _, err := test.remedy.plan(f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", test.remedy, err, want)
		}
	}
}

func TestSkipKeepsStreamTimeAndForgetsAttempts(t *testing.T) {
	equal(t, planned(t, Skip{in0, 12}, healthy()).offsets, kafka.Offsets{in0: place(13, 99)})
}

func TestAcceptLossMovesOnlyThePartitionsThatLostTheirPlace(t *testing.T) {
	f := healthy()
	equal(t, planned(t, AcceptLoss{Topic: "in"}, f).Steps, nil)
	f.starts[in1] = 15
	equal(t, planned(t, AcceptLoss{Topic: "in"}, f).offsets, kafka.Offsets{in1: place(15, 99)})
}

func TestAcceptLossMendsAnInputRecreatedWhileItRested(t *testing.T) {
	f := healthy()
	f.topics["old"] = topicOf("old", 9, 1)
	plan := planned(t, AcceptLoss{Topic: "old"}, f)
	equal(t, plan.offsets, kafka.Offsets{old0: place(0, checkpoint.Unset)})
	equal(t, plan.next.Resting[0].ID, kafka.TopicID{9})
}

func TestDropLeavesTheStagesOtherStores(t *testing.T) {
	plan := planned(t, DropStore{"a"}, healthy())
	equal(t, plan.doomed, []kafka.Topic{topicOf("app-a-changelog", 2, 2)})
	equal(t, plan.next.Dropped, []kafka.TopicID{{2}})
	equal(t, plan.next.Stages[0].Stores, healthy().manifest.Stages[0].Stores[1:])
}

func TestAdoptingAStoreKeepsItsChangelog(t *testing.T) {
	store, _, _ := planned(t, AdoptStore{Old: "a", New: "c"}, healthy()).next.Store("c")
	equal(t, store, manifest.Store{Name: "c", Changelog: "app-a-changelog", ID: kafka.TopicID{2}})
}

func TestResetRereadsAnIntermediateTopicOnlyWhenAsked(t *testing.T) {
	for offset, reset := range map[int64]Reset{20: {}, 5: {Reread: []string{"in"}}} {
		f := healthy()
		f.manifest.Intermediate = []string{"in"}
		plan, err := reset.plan(f)
		equal(t, err, nil)
		equal(t, plan.offsets, kafka.Offsets{in0: place(offset, checkpoint.Unset), in1: place(offset, checkpoint.Unset)})
		equal(t, len(plan.doomed), 2)
	}
}

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		" Now ":                     "2026-03-02T00:00:00Z",
		"2026-03-01":                "2026-03-01T00:00:00Z",
		"2026-03-01 14:30":          "2026-03-01T14:30:00Z",
		"2026-03-01t14:30:05.25z":   "2026-03-01T14:30:05.25Z",
		"2026-03-01T14:30:00+01:00": "2026-03-01T13:30:00Z",
		"0001-01-01":                "1970-01-01T00:00:00Z",
		"2026-03-03":                "in the future",
		"03/01/2026":                "not a time",
		"":                          "not a time",
	} {
		at, err := ParseTime(text, now)
		got := formatTime(at)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
