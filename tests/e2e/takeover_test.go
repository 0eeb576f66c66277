package e2e

import (
	"encoding/base64"
	"encoding/binary"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

// This sets up by hand what tests/takeover gets from Kafka Streams itself.
func TestATakeoverGivesOutJustTheClosedWindowsThatWereStillOwed(t *testing.T) {
	w := newWorld(t)
	app := wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		counts := streams.From(b, w.in).Window(streams.Tumbling(time.Second).Final()).Count("counts")
		streams.Unwindow(counts, func(_ string, _ streams.Window, n int64) int64 { return n }).To(w.out)
	})
	w.start(app, local.Partitions(1), local.WithoutCoordinator())

	// Window n starts at n seconds and has counted n. The first was given out, and the last is open.
	must(w.admin.CreateTopic(t.Context(), 1, -1, map[string]*string{"cleanup.policy": new("compact")}, w.changelog()))(t)
	producer := w.client()
	for n := uint64(1); n <= 4; n++ {
		key := append(binary.BigEndian.AppendUint64([]byte("a"), n*1000), 0, 0, 0, 0)
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: w.changelog(), Key: key, Value: binary.BigEndian.AppendUint64(nil, n)}).FirstErr())
	}
	// Their metadata is a version, the stream time, and a map with the time up to which windows were given out.
	theirs := kbin.AppendInt32(kbin.AppendInt64([]byte{2}, 4500), 1)
	theirs = kbin.AppendInt64(kbin.AppendBytes(theirs, []byte("counts")), 2000)
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: w.in.Name(), LeaderEpoch: -1, Metadata: base64.StdEncoding.EncodeToString(theirs)})
	check(t, w.admin.CommitAllOffsets(t.Context(), w.id, offsets))

	local.SendRecords(w, w.in, wadi.Record[string, string]{Key: "a", Time: time.UnixMilli(3500)}, wadi.Record[string, string]{Key: "a", Time: time.UnixMilli(4600)},
		wadi.Record[string, string]{Key: "a", Time: time.UnixMilli(5000)})
	must(w.AddCoordinator())(t)
	w.expect(map[string][]int64{"a": {2, 3, 5}})
}
