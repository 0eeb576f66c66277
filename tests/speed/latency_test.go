package main

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

// BenchmarkFinal reports how long after the record that closes a window its result can be read.
// One partition has a record now and then, or every 10 ms, and the others are empty.
func BenchmarkFinal(b *testing.B) {
	for _, stages := range []string{"one-stage", "re-keyed"} {
		for _, every := range []time.Duration{500 * time.Millisecond, 10 * time.Millisecond} {
			b.Run(stages+"/"+every.String(), func(b *testing.B) {
				waits := finalWaits(b, stages == "re-keyed", every)
				slices.Sort(waits)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms")
				b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "longest-ms")
			})
		}
	}
}

func finalWaits(b *testing.B, rekeyed bool, every time.Duration) (waits []time.Duration) {
	const windows, size = 21, 500 * time.Millisecond
	app := wadi.New("speed")
	streams.Build(app, func(b *streams.Builder) {
		s := streams.From(b, in)
		if rekeyed {
			s = s.Repartition("again", wadi.Partitions(3))
		}
		send(s.As(codec.Bytes()).Window(streams.Tumbling(size).Final()).Count("counts"))
	})
	x := local.Start(b, app, local.Logger(slog.New(slog.DiscardHandler)))
	reader := must(kgo.NewClient(append(x.KafkaOptions(), kgo.ConsumeTopics(out.Name()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...))(b)
	defer reader.Close()

	closed, sent := make(chan time.Time, windows), make(chan struct{})
	go func() {
		defer close(sent)
		for at := time.Duration(0); at <= windows*size; at += every {
			if at > 0 && at%size == 0 {
				closed <- time.Now()
			}
			local.SendRecords(x, in, input{Key: "key", Value: []byte{}, Time: time.UnixMilli(epoch).Add(at)})
			time.Sleep(every)
		}
	}()
	for len(waits) < windows {
		for range reader.PollFetches(b.Context()).NumRecords() {
			waits = append(waits, time.Since(<-closed))
		}
	}
	<-sent
	return waits
}
