package streams_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

type record = wadi.Record[string, string]

func topic(name string) *wadi.Topic[string, string] {
	return wadi.NewTopic(name, codec.String(), codec.String())
}

var in, other, out, late = topic("in"), topic("other"), topic("out"), topic("late")

const ms = time.Millisecond

func drive(t *testing.T, describe func(*streams.Builder), parts ...wadi.StagePart) *local.Driver {
	app := wadi.New("app")
	streams.Build(app, describe, parts...)
	return local.Drive(t, app, local.Partitions(1))
}

func send(d *local.Driver, to *wadi.Topic[string, string], key, value string, millis int64) {
	local.SendRecords(d, to, record{Key: key, Value: value, Time: time.UnixMilli(millis)})
}

func expect(t *testing.T, d *local.Driver, from *wadi.Topic[string, string], want ...string) {
	t.Helper()
	var got []string
	for _, r := range local.Read(d, from) {
		got = append(got, r.Key+"="+r.Value)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff[:min(len(diff), 2000)])
	}
}

func showCount(_ string, w streams.Window, n int64) string {
	return fmt.Sprint(w.Start.UnixMilli(), ":", n)
}

func countIn(windows streams.Windows) func(*streams.Builder) {
	return func(b *streams.Builder) {
		streams.Unwindow(streams.From(b, in).Window(windows).LateTo(late).Count("counts"), showCount).To(out)
	}
}

func TestALateRecordIsCountedAndRoutedEvenAfterARestart(t *testing.T) {
	d := drive(t, countIn(streams.Tumbling(10*ms).Grace(5*ms).Final()))
	send(d, in, "a", "", 1)
	send(d, in, "a", "", 14)
	send(d, in, "a", "within grace", 2)
	expect(t, d, out)
	send(d, in, "b", "", 15)
	expect(t, d, out, "a=0:2")
	d.Restart()
	send(d, in, "a", "too late", 3)
	send(d, in, "b", "", 16)
	expect(t, d, out)
	expect(t, d, late, "a=too late")
	if d.Late() != 1 {
		t.Errorf("%d late records were counted", d.Late())
	}
}

func TestWindowsCloseOnAQuietInput(t *testing.T) {
	d := drive(t, countIn(streams.Tumbling(10*time.Second).CloseWhenIdle(2*time.Second)))
	for _, at := range []int64{1000, 2000, 3000} {
		send(d, in, "a", "", at)
	}
	d.Advance(6999 * ms)
	d.Restart()
	expect(t, d, out)
	d.Advance(ms)
	expect(t, d, out, "a=0:3")
	d.Advance(time.Hour)
	send(d, in, "a", "after the close", 4000)
	expect(t, d, out)
	expect(t, d, late, "a=after the close")
}

func TestAnUnmatchedRecordIsGivenOutOnAQuietInput(t *testing.T) {
	d := drive(t, func(b *streams.Builder) {
		streams.LeftJoin(streams.From(b, in), streams.From(b, other), "join", streams.Within(time.Second).CloseWhenIdle(time.Minute),
			func(_, l string, r streams.Maybe[string]) string { return l + "+" + r.Value }).To(out)
	})
	send(d, in, "a", "matched", 0)
	send(d, in, "b", "alone", 0)
	send(d, other, "a", "x", 500)
	d.Advance(59 * time.Second)
	expect(t, d, out, "a=matched+x")
	d.Advance(time.Second)
	expect(t, d, out, "b=alone+")
}

func TestMoreWindowsThanOneRecordReleasesAllCloseInOrder(t *testing.T) {
	d := drive(t, countIn(streams.Tumbling(10*ms).Final()))
	var want []string
	for i := range 10_000 {
		send(d, in, fmt.Sprintf("%05d", i), "", 1)
		want = append(want, fmt.Sprintf("%05d=0:1", i))
	}
	send(d, in, "next", "", 1_000_000)
	expect(t, d, out, want...)
}

func TestAResultThatFailsTakesNoRecordOrOtherResultWithIt(t *testing.T) {
	dead := topic("dead")
	d := drive(t, func(b *streams.Builder) {
		counts := streams.Unwindow(streams.From(b, in).Window(streams.Tumbling(10*ms).Final()).Count("counts"), showCount)
		streams.Process(counts, func(_ context.Context, r record, emit func(string) error) error {
			if r.Key == "b" {
				return errors.New("no")
			}
			return emit(r.Value)
		}).To(out)
	}, wadi.DeadLetters(dead.Name()))
	for _, key := range []string{"a", "b", "c"} {
		send(d, in, key, "", 1)
	}
	send(d, in, "d", "", 10)
	send(d, in, "e", "", 20)
	expect(t, d, out, "a=0:1", "c=0:1", "d=10:1")
	letter := local.Read(d, wadi.NewTopic(dead.Name(), codec.String(), codec.Int64()))[0]
	start, _ := letter.Header("wadi.window.start")
	end, _ := letter.Header("wadi.window.end")
	if got := fmt.Sprintf("%s=%d %s-%s at %d", letter.Key, letter.Value, start, end, letter.Time.UnixMilli()); got != "b=1 0-10 at 1" {
		t.Error("the dead letter is", got)
	}
}

func TestUpdatesMergeWithinACommit(t *testing.T) {
	d := drive(t, func(b *streams.Builder) {
		letters := streams.FlatMapValues(streams.From(b, in), func(_, word string) []string { return strings.Split(word, "") }).As(codec.String())
		letters.Reduce("words", func(a, b string) string { return a + b }).MergeUpdates("merged").To(out)
	})
	send(d, in, "k", "abc", 1)
	send(d, in, "k", "de", 2)
	expect(t, d, out, "k=abc", "k=abcde")
	expect(t, d, topic("app-merged-store-changelog"))
}

func TestMergeUpdatesKeepsTheLastOfEachWindow(t *testing.T) {
	d := drive(t, func(b *streams.Builder) {
		letters := streams.FlatMapValues(streams.From(b, in), func(_, word string) []string { return strings.Split(word, "") })
		streams.Unwindow(letters.Window(streams.Hopping(10*ms, 5*ms)).Count("counts").MergeUpdates("merged"), showCount).To(out)
	})
	send(d, in, "k", "abc", 7)
	expect(t, d, out, "k=0:3", "k=5:3")
}

func TestRekeyedRecordsAreFilteredAndSentOrRepartitioned(t *testing.T) {
	d := drive(t, func(b *streams.Builder) {
		swapped := streams.Map(streams.From(b, in), func(key, value string) (string, string) { return value, key })
		kept := swapped.Filter(func(key, _ string) bool { return key != "dropped" })
		kept.To(out)
		kept.Repartition("wider", codec.String(), codec.String(), wadi.Partitions(10)).Handle(func(ctx context.Context, r record) error {
			return other.Send(ctx, r.Key, fmt.Sprint(r.Partition))
		}, wadi.Uses(other))
	})
	send(d, in, "k", "dropped", 1)
	send(d, in, "k", "abc", 2)
	expect(t, d, out, "abc=k")
	expect(t, d, other, "abc=7") // Kafka's murmur2 of abc is 479470107.
}

func TestHandlersThatShareAStoreShareAStage(t *testing.T) {
	names := wadi.NewStore("names", codec.String(), codec.String())
	d := drive(t, func(b *streams.Builder) {
		streams.From(b, other).Handle(func(ctx context.Context, r record) error { return names.Put(ctx, r.Key, r.Value) }, wadi.Uses(names))
		streams.Process(streams.From(b, in), func(ctx context.Context, r record, emit func(string) error) error {
			name, _, err := names.Get(ctx, r.Key)
			return errors.Join(err, emit(name))
		}, wadi.Uses(names)).To(out)
	})
	send(d, other, "1", "ada", 0)
	send(d, in, "1", "", 0)
	expect(t, d, out, "1=ada")
}

func TestMistakesNameTheirFix(t *testing.T) {
	app := wadi.New("app")
	streams.Build(app, func(b *streams.Builder) {
		s := streams.From(b, in)
		streams.MapValues(s, func(_, v string) int { return len(v) }).ToTable("lengths")
		s.Window(streams.Tumbling(10)).Count("nanoseconds")
		s.Window(streams.Hopping(time.Second, time.Minute)).Count("gaps")
		s.Count("gaps")
	})
	_, err := app.Compile()
	for _, want := range []string{"call As(codec)", "10ns: use a whole number of milliseconds", "advance no longer than the size", `"gaps" is used twice`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}
