package main

import (
	"context"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/streams"
)

type objectKey struct {
	ID string `json:"id"`
}

// spacedKey is such a key as another producer spells it.
func spacedKey(key string) string { return `{"id": "` + key + `"}` }

func objectKeysCount(keys codec.Codec[objectKey]) func(*wadi.App) {
	return joins(func(b *streams.Builder) {
		counts := streams.From(b, wadi.NewTopic(in.Name(), keys, codec.Bytes())).Count("counts").ToStream()
		streams.SelectKey(counts, func(key objectKey, _ int64) string { return spacedKey(key.ID) }).To(out)
	})
}

// identifiedFinals asks for each result's id.
func identifiedFinals(b *streams.Builder) {
	counts := streams.From(b, in).Window(streams.Tumbling(window).Grace(grace).Final()).Count("counts")
	streams.Unwindow(counts, func(_ string, _ streams.Window, n int64) int64 { return n }).Handle(func(ctx context.Context, r wadi.Record[string, int64]) error {
		_ = wadi.RecordID(ctx)
		return out.Send(ctx, r.Key, r.Value)
	}, wadi.Uses(out))
}
