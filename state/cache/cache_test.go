package cache

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/topology"
)

func TestAnEntryFillsOneCacheLine(t *testing.T) {
	if size := unsafe.Sizeof(entry{}); size != 64 {
		t.Fatalf("it takes %d bytes", size)
	}
}

func TestSortByKeyAgreesWithAPlainSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOf(rapid.StringMatching(`(prefix)?[\x00aé]{0,11}`)).Draw(t, "keys")
		want := slices.Sorted(slices.Values(keys))
		SortByKey(keys, func(key string) []byte { return []byte(key) })
		if !slices.Equal(keys, want) {
			t.Fatalf("got %q, want %q", keys, want)
		}
	})
}

func TestSortedRowsStayInOrderAndInFewSegments(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		compare := func(a, b row) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.id, b.id)) }
		s, want := sorted{compare: compare}, []row{}
		for step := range 12_000 {
			// It grows, and then shrinks. The seed says how far out of order rows come and go.
			if len(want) == 0 || random.IntN(12_000) > step {
				r := row{int64(step - random.IntN(1<<seed)), id(step + 1)}
				at, _ := slices.BinarySearchFunc(want, r, compare)
				want = slices.Insert(want, at, r)
				s.insert(r)
			} else {
				at := random.IntN(min(len(want), 1<<(seed%13)))
				s.remove(want[at])
				s.remove(want[at])
				want = slices.Delete(want, at, at+1)
			}
			if step%100 == 0 && (!slices.Equal(slices.Concat(s.segments...), want) || len(s.segments) > 3+len(want)/(segmentRows/4)) {
				t.Fatalf("seed %d: at step %d, %d segments do not hold the %d rows", seed, step, len(s.segments), len(want))
			}
		}
	}
}

func drain(c *Cache) {
	c.config.Journal.Keep()
	c.Drain(func(_, _ []byte, _ int64) {})
	c.config.Journal.Reset()
}

// The model test of package state has too few keys to fill a chunk, a page or a long series.
func TestManyKeysOfChangingSizesKeepTheirValuesAndTheirAccount(t *testing.T) {
	for _, layout := range []topology.Layout{topology.Plain, topology.Session} {
		c, model, random := New(Config{Layout: layout, Journal: &Journal{}}), map[string][]byte{}, rand.New(rand.NewPCG(1, 2))
		for step := range 100_000 {
			n := random.IntN(4000)
			key := fmt.Appendf(nil, "%*d", n%50, n)
			if layout == topology.Session {
				key = append(binary.BigEndian.AppendUint64([]byte{byte(n % 5)}, uint64(n/10)), 0, 0, 0, 0, 0, 0, 0, byte(n/5%2))
			}
			got, _, _ := c.Get(key)
			if want := model[string(key)]; !bytes.Equal(got, want) || (got == nil) != (want == nil) {
				t.Fatalf("%v, step %d: %q has %d bytes, want %d", layout, step, key, len(got), len(want))
			}
			var value []byte
			if random.IntN(4) > 0 {
				value = bytes.Repeat([]byte{byte(step)}, step/100*(n%3)+random.IntN(20))
			}
			c.Put(key, value, 0)
			c.Warm([][]byte{key, nil})
			model[string(key)] = value
			if step%500 == 0 {
				drain(c)
			}
		}
		drain(c)
		var held int
		for _, page := range c.entries.slab.pages {
			held += len(page)
		}
		if int64(held) > 2*c.Size() {
			t.Errorf("%v: %d bytes are held for %d", layout, held, c.Size())
		}
		for _, key := range slices.Sorted(maps.Keys(model)) {
			c.Apply([]byte(key), nil, 0)
		}
		c.Spill().Saved()
		if c.Size() != 0 || c.entries.dead != 0 || c.keys.count != 0 {
			t.Errorf("%v: an empty cache counts %d bytes and %d keys", layout, c.Size(), c.keys.count)
		}
	}
}

// memoryDisk keeps a deleted key as Pebble does until it compacts, and counts the steps over all keys.
type memoryDisk struct {
	Keyspace
	keys, values [][]byte
	steps        int
}

func (d *memoryDisk) write(key, value []byte) {
	at, found := slices.BinarySearchFunc(d.keys, key, bytes.Compare)
	if !found {
		d.keys, d.values = slices.Insert(d.keys, at, bytes.Clone(key)), slices.Insert(d.values, at, nil)
	}
	d.values[at] = bytes.Clone(value)
}

func (d *memoryDisk) Iterate(_, _ []byte) (Iterator, error) {
	return &memoryIterator{memoryDisk: d, before: d.steps}, nil
}

type memoryIterator struct {
	*memoryDisk
	at, before int
}

func (it *memoryIterator) Seek(key []byte) ([]byte, error) {
	it.at, _ = slices.BinarySearchFunc(it.keys, key, bytes.Compare)
	it.at--
	return it.Next()
}

func (it *memoryIterator) Next() ([]byte, error) {
	for it.at++; it.at < len(it.keys); it.at++ {
		it.steps++
		if it.values[it.at] != nil {
			return it.keys[it.at], nil
		}
	}
	return nil, nil
}

func (it *memoryIterator) Value() ([]byte, error) { return it.values[it.at], nil }
func (it *memoryIterator) Steps() int             { return it.steps - it.before }
func (*memoryIterator) Close()                    {}

func TestPoppingAQueueOnDiskDoesNotPassItsDeletedKeysAgain(t *testing.T) {
	const length = 5000
	for stuck := range 2 { // How many entries stay at its head.
		disk := &memoryDisk{}
		c := New(Config{Entries: disk, Journal: &Journal{}, Limit: 1 << 20})
		c.Clear(false)
		keyOf := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
		for n := range length {
			disk.write(keyOf(n), []byte("v"))
		}
		for n := stuck; n < 3*length; n++ {
			cursor, _ := c.Scan(nil, nil)
			var head program.Entry
			for range stuck + 1 {
				head, _ = cursor.Next()
			}
			if !bytes.Equal(head.Key, keyOf(n)) {
				t.Fatalf("the head is %v, want %d", head.Key, n)
			}
			c.Put(head.Key, nil, 0)
			c.Put(keyOf(n+length-stuck), []byte("v"), 0)
			drain(c)
			if n%1000 == 0 {
				spill := c.Spill()
				for key, stored := range spill.Entries() {
					disk.write(key, stored)
				}
				spill.Saved()
				c.Evict(0)
			}
		}
		if each := disk.steps / (3 * length); each > worthAGap {
			t.Errorf("a pop takes %d steps", each)
		}
	}
}

func TestManyShortGapsTakeBoundedRoomAndSpareALongOne(t *testing.T) {
	var g gaps
	g.add(gap{[]byte("long"), []byte("longer"), 1000})
	for n := range 20_000 {
		from := fmt.Append(nil, n*7919%20_011, "/")
		g.add(gap{from, append(slices.Clip(from), 'z'), worthAGap + n%5})
	}
	if _, kept := g.around([]byte("long")); !kept || len(g.list) > 2000 {
		t.Fatalf("%d gaps are kept, and the long one: %t", len(g.list), kept)
	}
}
