package streams_test

import (
	"context"
	"errors"
	"testing"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

func TestResultsThatGoToDifferentHandlersHaveDifferentIDs(t *testing.T) {
	for name, fanOut := range fanOuts {
		t.Run(name, func(t *testing.T) {
			var ids []string
			seen, odd := map[string]bool{}, false
			note := func(ctx context.Context, _ record) error {
				ids, seen[wadi.RecordID(ctx)] = append(ids, wadi.RecordID(ctx)), true
				return nil
			}
			d := drive(t, func(b *streams.Builder) {
				one, another := fanOut(b, streams.From(b, in)).Branch(func(_, _ string) bool { odd = !odd; return odd })
				if name == "a merge with itself" {
					one.Merge(another).Handle(note) // These are one record, which two handlers would know by one id.
					return
				}
				one.Handle(note)
				another.Handle(note)
			})
			for at := range int64(4) {
				send(d, in, "a", "v", 100*(at+1))
			}
			if len(ids) < 3 || len(seen) != len(ids) {
				t.Error(ids)
			}
		})
	}
}

func TestADeadLetterIsReadableIfItsInputHadItsSchemaIDInAHeader(t *testing.T) {
	values := avro.Codec[string](`"string"`, registry.IDInHeader())
	source, dead := wadi.NewTopic("in", values, values), wadi.NewTopic("dead", values, values)
	for name, describe := range map[string]func(*streams.Builder, stream) stream{
		"a suppressed update": func(_ *streams.Builder, s stream) stream { return s.ToTable("t").Suppress("s", 0).ToStream() },
		"a record in a grace": func(_ *streams.Builder, s stream) stream { return s.Grace("g", ms) },
		"a foreign-key join": func(b *streams.Builder, s stream) stream {
			return streams.LeftJoinForeign(s.ToTable("l"), streams.TableFrom(b, other, "r"), "j", text, func(_, v string) (string, bool) { return v, true }, either).ToStream()
		},
		"a regrouped row": func(_ *streams.Builder, s stream) stream {
			last := func(_, v string) string { return v }
			return streams.GroupBy(s.ToTable("t"), "g", values, values, func(k, v string) (string, string) { return k, v }).Reduce("r", last, last).ToStream()
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := drive(t, func(b *streams.Builder) {
				describe(b, streams.From(b, source)).Handle(func(context.Context, record) error { return errors.New("no") })
			}, wadi.DeadLetters(dead.Name()))
			for range 2 {
				local.Send(d, source, "a", "v")
				d.Advance(100 * ms)
			}
			if got := local.Read(d, dead); len(got) == 0 || got[0].Key != "a" || got[0].Value != "v" {
				t.Error("got", got)
			}
		})
	}
}
