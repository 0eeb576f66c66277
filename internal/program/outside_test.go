package program

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Binary keys of different lengths interleave with each other's windows.
func TestAViewReachesEveryWindowOfItsKeysAndNoOthers(t *testing.T) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0xff}), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		layout := rapid.SampledFrom([]topology.Layout{topology.Window, topology.Session}).Draw(t, "layout")
		w := NewWindows(NewStore("s", layout, codec.Bytes(), codec.Bytes()), codec.Bytes(), codec.Bytes(), 0)
		from, to, key := keys.Draw(t, "from"), append([]byte{}, keys.Draw(t, "to")...), keys.Draw(t, "key")
		at := rapid.Int64Range(0, 1<<48).Draw(t, "time")
		stored := w.join(slices.Clip(key), Slot{Start: at, End: at})

		view := Everything(w.Store)
		view.Within(from, to)
		_, slot, in := view.Admit(Entry{Key: stored})
		want := bytes.Compare(from, key) <= 0 && bytes.Compare(key, to) < 0
		reached := bytes.Compare(view.From, stored) <= 0 && bytes.Compare(stored, view.End()) < 0
		if in != want || (want && !reached) || slot.Start != at {
			t.Fatalf("admitted %v, reached %v, in %+v; want %v", in, reached, slot, want)
		}
	})
}
