package main

import (
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/streams"
)

var (
	other   = wadi.NewTopic("other", codec.String(), codec.Bytes())
	results = wadi.NewTopic("output", codec.String(), codec.Bytes())
)

type payment struct {
	ID       string `json:"id"`
	Card     string `json:"card"`
	Merchant string `json:"merchant"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
	Country  string `json:"country"`
	Status   string `json:"status"`
	Online   bool   `json:"online"`
	Time     int64  `json:"time"`
}

func settledPayments(b *streams.Builder) {
	streams.From(b, wadi.NewTopic("input", codec.String(), codec.JSON[payment]())).
		Filter(func(_ string, p payment) bool { return p.Status == "settled" }).
		To(wadi.NewTopic("output", codec.String(), codec.JSON[payment]()))
}

func window(b *streams.Builder) {
	counts := streams.From(b, input).Window(streams.Tumbling(time.Minute).Grace(5 * time.Second).Final()).Count("counts")
	streams.Unwindow(counts, func(_ string, w streams.Window, count int64) []byte {
		start := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(w.Start.UnixMilli()))
		return binary.BigEndian.AppendUint64(start, uint64(count))
	}).To(results)
}

func halves(_ string, left, right []byte) []byte {
	return slices.Concat(left[:len(left)/2], right[:len(right)/2])
}

func tableJoin(b *streams.Builder) {
	table := streams.TableFrom(b, other, "rows")
	streams.JoinTable(streams.From(b, input), table, halves).To(results)
}

func streamJoin(b *streams.Builder) {
	streams.Join(streams.From(b, input), streams.From(b, other), "pairs", streams.Within(10*time.Second), halves).To(results)
}

func rekey(b *streams.Builder) {
	streams.SelectKey(streams.From(b, input), func(_ string, value []byte) string {
		return "group-" + strconv.Itoa(int(binary.BigEndian.Uint32(value)%1000))
	}).Repartition("groups", codec.String(), codec.Bytes()).Count("counts").To(wadi.NewTopic("output", codec.String(), codec.Int64()))
}
