package manifest

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
)

func TestACountNeverGoesDown(t *testing.T) {
	for name, lagging := range map[string][]int32{"one broker lags": {0}, "all do": {0, 1, 2}} {
		t.Run(name, func(t *testing.T) {
			r, app := newRig(t), appOf("copy:in::out")
			r.runs(app)
			r.freeze(lagging)
			r.grow("in", 2)
			// This is what a coordinator leaves that has seen the new partition.
			edit := must(r.open().Edit(t.Context()))(t)
			next := edit.Current.Clone()
			next.Stages[0].Partitions = 2
			check(t, edit.Write(t.Context(), next, kafka.Offsets{at("in", 1): {At: 7}}))
			for range 6 {
				topic := r.open()
				_, err := r.settle(topic, app)
				equal(t, err == nil, len(lagging) == 1)
				equal(t, errors.Is(err, ErrBehind), len(lagging) > 1)
				equal(t, topic.Last().Revision, edit.Current.Revision)
			}
		})
	}
}

func TestATaskTakesALowerCountForAnOutage(t *testing.T) {
	for _, name := range []string{"in", changelog} {
		s := newSite(t, 2, "in")
		stage := s.runs(appOf("count:in:counts")).Next.Stages[0]
		topic := s.Topics[name]
		topic.Leaders = topic.Leaders[:1]
		s.Topics[name] = topic
		equal(t, fault.Of(stage.Check(nil, s.Topics)), fault.Outage)
		_, err := s.settle(appOf("count:in:counts"))
		equal(t, errors.Is(err, ErrBehind), true)
	}
}

func TestATopicThatOneBrokerDoesNotDescribeIsNotGone(t *testing.T) {
	r := newRig(t)
	revision := r.runs(withOwnTopics()).Manifest.Revision
	r.freeze([]int32{0}, "in", "out", "r", changelog, "app-wadi-clocks")
	r.ControlKey(kmsg.CreateTopics.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		t.Error("a topic was created anew")
		return nil, nil, false
	})
	for range 6 {
		equal(t, r.runs(withOwnTopics()).Manifest.Revision, revision)
	}
}

func TestAManifestThatWasNotShownIsNotMissing(t *testing.T) {
	r := newRig(t)
	r.runs(appOf("copy:in"))
	topic := r.open() // It is as after a Read that was told of no topic.
	_, err := topic.survey(t.Context(), Manifest{}, appOf("copy:in"))
	equal(t, errors.Is(err, ErrBehind), true)

	r.freeze([]int32{0}, "app-wadi")
	for range 6 {
		equal(t, r.open().Adopt(t.Context(), Adoption{}) != nil, true)
	}
}

func TestAnOffsetInANewPartitionIsKept(t *testing.T) {
	r, app := newRig(t), appOf("copy:in::out")
	r.runs(app)
	r.grow("in", 3)
	r.commit(at("in", 1), kafka.Offset{At: 7}) // Kafka Streams has had the app meanwhile.
	r.runs(app)
	equal(t, []int64{r.committed(at("in", 1)), r.committed(at("in", 2))}, []int64{7, 0})
}

func TestADeposedCoordinatorCannotHaveAnOffsetOverwritten(t *testing.T) {
	for name, until := range map[string]kmsg.Key{"it answers the survey": kmsg.AddOffsetsToTxn, "it answers the edit too": kmsg.TxnOffsetCommit} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.commit(at("in", 0), kafka.Offset{At: 7})
			var current atomic.Bool
			var answers int
			r.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				r.KeepControl()
				if request.Key() == kmsg.OffsetFetch.Int16() {
					answers++
				}
				// Two surveys come before the edit's own read.
				if request.Key() == until.Int16() || (until == kmsg.AddOffsetsToTxn && answers > 2) {
					current.Store(true)
				}
				return request.ResponseKind(), nil, request.Key() == kmsg.OffsetFetch.Int16() && !current.Load()
			})
			_, err := r.settle(r.open(), appOf("copy:in::out"))
			equal(t, err != nil && fault.Of(err) != fault.Halt, true)
			current.Store(true)
			r.runs(appOf("copy:in::out"))
			equal(t, r.committed(at("in", 0)), 7)
		})
	}
}
