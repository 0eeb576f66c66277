package state

import (
	"encoding/binary"
	"testing"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state/cache"
)

// After a takeover, a store's newest window is only guessed at.
func TestAWindowAfterTheSupposedEndIsStillFound(t *testing.T) {
	t.Parallel()
	store := openStore(t, topology.Window, 1<<10)
	key := windowKey(9)
	store.Put(key, make([]byte, 2<<10), 0)
	commit(t, store, &record.Writer{})
	if slots, err := store.Slots(nil, []byte("k"), program.Period{To: 5, ToEnd: true}); len(slots) > 0 || err != nil {
		t.Fatalf("got %d windows: %v", len(slots), err)
	}
	if value, _, err := store.Get(key); value == nil || err != nil {
		t.Fatalf("the window is gone: %v", err)
	}
}

func TestSlotsDeletedDeepInALongSeriesStayDeletedAndGoAtTheSpill(t *testing.T) {
	t.Parallel()
	const slots = 1000
	store := openStore(t, topology.Window, 1<<20)
	for at := range uint64(slots) {
		store.Put(windowKey(at), []byte("v"), 0)
		if at == 0 {
			commit(t, store, &record.Writer{})
			must(t, store.state.spill())
		}
	}
	must(t, store.Expire(100, 0))
	commit(t, store, &record.Writer{})
	if found, err := store.Slots(nil, []byte("k"), program.Period{To: slots}); len(found) != slots-100 || err != nil {
		t.Fatalf("got %d windows: %v", len(found), err)
	}
	before := store.Size()
	must(t, store.state.spill())
	if freed := before - store.Size(); freed < 100*cache.EntryBytes {
		t.Fatalf("the spill freed %d bytes", freed)
	}
}

func windowKey(at uint64) []byte {
	return append(binary.BigEndian.AppendUint64([]byte("k"), at), 0, 0, 0, 0)
}
