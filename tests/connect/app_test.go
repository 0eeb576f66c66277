package connect

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

type rowKey struct {
	ID int64 `json:"id"`
}

func rawTopic(name string) *wadi.Topic[[]byte, []byte] {
	return wadi.NewTopic(name, codec.Bytes(), codec.Bytes())
}

func TestAFilterPassesEventsOnUnchanged(t *testing.T) {
	type Event struct {
		Op string `json:"op"`
	}
	app := wadi.New("filter")
	streams.Build(app, func(b *streams.Builder) {
		all := wadi.NewTopic("changes", codec.Bytes(), connect.Originals[Event]())
		live := wadi.NewTopic("live-changes", codec.Bytes(), connect.Originals[Event]())
		streams.From(b, all, wadi.AllowNullValues()).
			Filter(func(_ []byte, e connect.Original[Event]) bool { return e.Value.Op != "r" }).
			To(live)
	})
	driver, sent := local.Drive(t, app, local.Partitions(1)), captured(t, "default")
	for _, e := range sent {
		local.Send(driver, rawTopic("changes"), []byte(e.Key), []byte(e.Value))
	}
	var got []event
	for _, r := range local.Read(driver, rawTopic("live-changes")) {
		got = append(got, event{r.Key, r.Value})
	}
	if diff := cmp.Diff(sent[fullRow+1:], got); diff != "" {
		t.Error(diff)
	}
}

func TestARowOutlivesARestartInAStore(t *testing.T) {
	rows := wadi.NewTopic("rows", connect.JSON[rowKey](), connect.JSON[change[types]]())
	asked := wadi.NewTopic("asked", connect.JSON[rowKey](), codec.String())
	found := wadi.NewTopic("found", connect.JSON[rowKey](), connect.JSON[types]())
	app := wadi.New("lookup")
	streams.Build(app, func(b *streams.Builder) {
		table := streams.TableFrom(b, rows, "rows")
		streams.JoinTable(streams.From(b, asked), table, func(_ rowKey, _ string, c change[types]) types { return c.After }).To(found)
	})
	driver, e, key := local.Drive(t, app, local.Partitions(1)), captured(t, "text")[fullRow], rowKey{theFullRow().ID}
	local.Send(driver, rawTopic("rows"), []byte(e.Key), []byte(e.Value))
	driver.Restart()
	local.Send(driver, asked, key, "")
	if diff := cmp.Diff(map[rowKey][]types{key: {theFullRow()}}, local.ReadByKey(driver, found)); diff != "" {
		t.Error(diff)
	}
}
