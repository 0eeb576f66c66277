package checkpoint

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi/internal/kafka"
)

func equal(t *testing.T, got, want Checkpoint) {
	t.Helper()
	type fields Checkpoint // Without Equal, so that every field is compared.
	if diff := cmp.Diff(fields(want), fields(got)); diff != "" || !got.Equal(want) {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestACheckpointSurvivesItsCommit(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		number := func() int64 { return []int64{Unset, 0, Never, random.Int64()}[random.IntN(4)] }
		want := Checkpoint{
			Offset: number(), LeaderEpoch: random.Int32(), Time: number(), Author: Wadi,
			Wake: Wake{Tag(random.Uint32()), number()}, Attempt: Attempt{Tag(random.Uint32()), number()},
			Clocks: map[string]int64{"counts": number(), "wadi.wake.time": number()}, Holds: map[Tag]int64{TagOf("out"): number()},
			Changelogs: Changelogs{}.With(kafka.TopicID{1}, kafka.Span{Start: number(), End: number()}).With(kafka.TopicID{2}, kafka.Span{}),
		}
		for _, f := range want.fields() {
			*f.value = number()
		}
		equal(t, Decode(want.Encode()), want)
	}
}

func TestEarlierWritersMetadataOpens(t *testing.T) {
	for metadata, fill := range map[string]func(*Checkpoint){
		"":             func(*Checkpoint) {},
		"set by hand":  func(*Checkpoint) {},
		"AQAAAAAAAAPo": func(c *Checkpoint) { c.Time = 1000 }, // Kafka Streams before 3.3.
		"AgAAAAAAAAPo": func(c *Checkpoint) { c.Time = 1000 },
		"AgAAAAAAAAPoAAAABQAAAAZjb3VudHMAAAAAAAADhAAAAA53YWRpLmpvaW4udGltZQAAAAAAAAMgAAAAC3dhZGkub2Zmc2V0AAAAAAAAAAcAAAAJd2FkaS5zbG90AAAAAAAAAAMAAAASd2FkaS53YWtlLjBhMWIyYzNkAAAAAAAAE4g=": func(c *Checkpoint) { // Wadi's first release.
			c.Time, c.Slot, c.Wake, c.Author = 1000, 3, Wake{0x0a1b2c3d, 5000}, Wadi
			c.Clocks = map[string]int64{"counts": 900, "wadi.join.time": 800}
		},
	} {
		want := At(7)
		fill(&want)
		equal(t, Decode(kafka.Offset{At: 7, LeaderEpoch: Unset, Metadata: metadata}), want)
	}
}

func TestWadisEntriesAreStaleInEveryInputOnceKafkaStreamsHasMovedOne(t *testing.T) {
	ours := At(7)
	ours.Time, ours.Slot, ours.Clocks, ours.Author = 5, 2, map[string]int64{"wadi.join.time": 5, "windows": 3}, Wadi
	ours.Changelogs = ours.Changelogs.With(kafka.TopicID{1}, kafka.Span{End: 9})
	inputs, moved := kafka.Partitions("in", 2), ours.Encode()
	moved.At++
	equal(t, OfTask(kafka.Offsets{inputs[0]: ours.Encode()}, inputs)[0], ours)

	left := At(7)
	left.Time, left.Clocks, left.Author = 5, map[string]int64{"windows": 3}, Successor
	both := OfTask(kafka.Offsets{inputs[0]: ours.Encode(), inputs[1]: moved}, inputs)
	equal(t, both[0], left)
	left.Offset++
	equal(t, both[1], left)
}

func FuzzDecode(f *testing.F) {
	f.Add("")
	f.Add(Checkpoint{Offset: 7, Time: 5, Clocks: map[string]int64{"a": 1}}.Encode().Metadata)
	f.Fuzz(func(t *testing.T, metadata string) {
		c := Decode(kafka.Offset{At: 7, Metadata: metadata})
		if again := Decode(c.Encode()); c.Offset != 7 || !again.Equal(c) {
			t.Fatalf("%+v was read back as %+v", c, again)
		}
	})
}
