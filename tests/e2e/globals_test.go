package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/local"
)

func TestATaskKeepsItsSnapshotWhenAGlobalTableMustBeReadAgain(t *testing.T) {
	for _, change := range []string{"head deleted", "re-created"} {
		t.Run(change, func(t *testing.T) {
			w := newWorld(t)
			global := w.textTopic("global")
			w.start(w.lookingUp(), local.Partitions(1), snapshotOften)
			local.Send(w, global, "old", "row")
			w.send("old")
			w.expect(map[string][]int64{"old": {3}})
			w.goCold()

			if change == "re-created" {
				resume := w.pause()
				w.recreate(global.Name(), 1, nil)
				resume()
			} else {
				local.Send(w, global, "unread", "row")
				var head kadm.Offsets
				head.AddOffset(global.Name(), 0, 2, -1)
				must(w.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, global.Name()))(t)
				check(t, must(w.admin.DeleteRecords(t.Context(), head))(t).Error())
			}
			check(t, w.client().ProduceSync(t.Context(), &kgo.Record{Topic: global.Name(), Key: []byte("new"), Value: []byte("longer")}).FirstErr())
			w.send("old", "new")
			w.expect(map[string][]int64{"old": {-1}, "new": {6}})
			equal(t, w.firstBase(), "snapshot")
		})
	}
}

func TestAGlobalTableWhoseEndGoesBackIsReadAgainOnlyIfThatLasts(t *testing.T) {
	if realBrokers != "" {
		t.Skip("needs a broker whose answers can be changed")
	}
	for name, answers := range map[string]int32{"behind": 3, "truncated": 1 << 30} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			book, logs := w.logbook()
			global := w.textTopic("global")
			w.start(w.lookingUp(), local.Partitions(1), logs)
			local.Send(w, global, "a", "row")
			w.send("a")
			w.expect(map[string][]int64{"a": {3}})
			w.quiet()

			var left atomic.Int32
			left.Store(answers)
			w.Kafka.ControlKey(kmsg.ListOffsets.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
				w.Kafka.KeepControl()
				if r.(*kmsg.ListOffsetsRequest).Topics[0].Topic != global.Name() || left.Add(-1) < 0 {
					return nil, nil, false
				}
				empty := r.ResponseKind().(*kmsg.ListOffsetsResponse)
				empty.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: global.Name(), Partitions: make([]kmsg.ListOffsetsResponseTopicPartition, 1)}}
				return empty, nil, true
			})
			time.Sleep(300 * time.Millisecond) // A running task looks at its global tables only so often.
			w.send("a")
			w.expect(map[string][]int64{"a": {map[string]int64{"behind": 3, "truncated": -1}[name]}})
			equal(t, strings.Contains(book.String(), "so it was truncated"), name == "truncated")
		})
	}
}

func TestAGlobalTableThatWasTruncatedAndHasGrownAgainIsReadAgain(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	book, logs := w.logbook()
	global := w.textTopic("global")
	w.start(w.lookingUp(), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1), logs)
	local.Send(w, global, "a", "row")
	w.send("a")
	w.expect(map[string][]int64{"a": {3}})
	w.quiet()

	check(t, cluster.MoveTopicPartition(global.Name(), 0, (cluster.LeaderFor(global.Name(), 0)+1)%3))
	cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		emptied := r.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		emptied.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: global.Name(), Partitions: make([]kmsg.OffsetForLeaderEpochResponseTopicPartition, 1)}}
		return emptied, nil, true
	})
	local.Send(w, global, "b", "longer")
	time.Sleep(300 * time.Millisecond) // A running task looks at its global tables only so often.
	w.send("b")
	w.expect(map[string][]int64{"b": {6}})
	contains(t, book.String(), "so it was truncated")
}
