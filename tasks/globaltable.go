package tasks

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/state"
)

// A globalTable keeps the rows of all a topic's partitions in one store, under their keys' bare encodings.
// A key that was respelled, or whose topic has grown, has records in several partitions. The latest wins.
type globalTable struct {
	topic string
	keys  *program.KeyCodec
	rows  *state.Store
	// reject deals with a record whose key cannot be read.
	reject func(partition int32, rec *record.Record, cause error) error
	// home returns the partition in which a key would be placed now, which wins a tie.
	home func(key []byte) int32
	// deleted holds the keys of tombstones, which are kept until every partition has been read.
	deleted [][]byte
}

// maxDeleted bounds the memory of a replay. Further tombstones stay in the store, where they read as no row.
const maxDeleted = 16_384

// globalForm names how a global table's rows are stored. Those of another form are read again.
func globalForm(topic string, keys *program.KeyCodec) string {
	if keys.Exact {
		return "1"
	}
	blank, err := keys.Encode(context.Background(), codec.Field{Topic: topic, IsKey: true, Bare: true}, nil, keys.Blank())
	if err != nil {
		return rand.Text() // Nothing would show that the codec has changed.
	}
	sum := sha256.Sum256(fmt.Append(blank, fieldsOf(keys.Type)))
	return "1-" + hex.EncodeToString(sum[:8])
}

// fieldsOf lists those of a struct, since the blank key may leave some out.
func fieldsOf(t reflect.Type) (fields []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		fields = append(fields, fmt.Sprint(t.Field(i).Name, t.Field(i).Type, t.Field(i).Tag))
	}
	return fields
}

func (g *globalTable) apply(ctx context.Context, partition int32, rec *record.Record) (err error) {
	key := rec.Key
	if !g.keys.Exact {
		if key, err = g.bare(ctx, rec); blameless(err) || ctx.Err() != nil {
			return fault.Mark(fault.Outage, err)
		}
		if err != nil {
			return g.reject(partition, rec, err)
		}
	}
	stored, at, err := g.rows.Get(key)
	if err != nil {
		return err
	}
	if stored != nil {
		other, _ := readGlobalRow(stored)
		if other != partition && (at > rec.Time || (at == rec.Time && g.home(rec.Key) != partition)) {
			return nil
		}
	}
	if rec.Value == nil && len(g.deleted) < maxDeleted {
		g.deleted = append(g.deleted, append([]byte{}, key...))
	}
	row := appendBuffered(kbin.AppendVarint(nil, partition), &record.Record{Value: rec.Value, Headers: rec.Headers}, 0)
	return g.rows.Apply(&record.Record{Key: key, Value: row, Time: rec.Time})
}

func (g *globalTable) bare(ctx context.Context, rec *record.Record) ([]byte, error) {
	key, err := g.keys.Decode(ctx, codec.Field{Topic: g.topic, IsKey: true, Headers: (*codec.Headers)(&rec.Headers)}, rec.Key)
	if err != nil {
		return nil, err
	}
	return g.keys.Encode(ctx, codec.Field{Topic: g.topic, IsKey: true, Bare: true}, nil, key)
}

func readGlobalRow(stored []byte) (partition int32, row record.Record) {
	in := kbin.Reader{Src: stored}
	partition = in.Varint()
	segment{records: in.Src}.next(&row)
	return partition, row
}

// caughtUp drops the tombstones, as no older row is left for them to hide.
func (g *globalTable) caughtUp() error {
	for _, key := range g.deleted {
		row, err := g.lookup(key)
		if row.Value == nil && err == nil {
			err = g.rows.Apply(&record.Record{Key: key})
		}
		if err != nil {
			return err
		}
	}
	g.deleted = nil
	return nil
}

func (g *globalTable) lookup(key []byte) (row record.Record, err error) {
	stored, _, err := g.rows.Get(key)
	if stored != nil {
		_, row = readGlobalRow(stored)
	}
	return row, err
}
