package avro_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/codec/registry/internal/registrytest"
	"github.com/wadi-streams/wadi/internal/fault"
)

func must[T any](value T, err error) T { return registrytest.Must(value, err) }

func record(name string, fields ...string) string {
	var all []string
	for _, field := range fields {
		name, rest, _ := strings.Cut(field, " ")
		all = append(all, fmt.Sprintf(`{"name":%q,"type":%s}`, name, rest))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(all, ","))
}

// pass decodes a writer's data, given in hexadecimal, and returns the value and its new encoding.
func pass[T any](t *testing.T, writer, data, reader string, options ...registry.Option) (value T, again string, err error) {
	fake, ctx := start(t)
	fake.SeedSchema("writer", 1, 1, sr.Schema{Schema: writer})
	c := avro.Codec[T](reader, options...)
	if value, err = c.Decode(ctx, values, unhex("00 00000001"+data)); err != nil {
		return value, "", err
	}
	encoded, err := c.Encode(ctx, values, nil, value)
	if err != nil {
		return value, "", err
	}
	return value, fmt.Sprintf("% x", encoded[5:]), nil
}

// keeps demands that data passes through unchanged, as the given value.
func keeps[T any](t *testing.T, schema, data string, want T, options ...registry.Option) {
	t.Helper()
	if got, again, err := pass[T](t, schema, data, schema, options...); err != nil || again != data || !reflect.DeepEqual(got, want) {
		t.Errorf("%s was read as %#v and written as %s: %v", data, got, again, err)
	}
}

func halts[T any](t *testing.T, schema, data, text string, options ...registry.Option) {
	t.Helper()
	_, _, err := pass[T](t, schema, data, schema, options...)
	fails(t, err, fault.Halt, text)
}

type of[T any] struct {
	V T `avro:"v"`
}

type (
	object = map[string]any
	change interface{ isChange() }
	opened struct {
		ID int32 `avro:"id"`
	}
	closed struct {
		ID  int32  `avro:"id"`
		Why string `avro:"why"`
	}
	note string
)

func (opened) isChange()  {}
func (*closed) isChange() {}
func (note) isChange()    {}

var (
	openedSchema, closedSchema = record("shop.Opened", `id "int"`), record("shop.Closed", `id "int"`, `why "string"`)
	changes                    = `[` + openedSchema + `,"null",` + closedSchema + `,"string"]`
	branches                   = []registry.Option{avro.Branch[opened]("Opened"), avro.Branch[*closed]("shop.Closed"), avro.Branch[note]("string")}
)

func TestAUnionKeepsItsBranch(t *testing.T) {
	schema := record("R", "v "+changes)
	keeps(t, schema, "00 0e", of[any]{opened{7}}, branches...)
	keeps(t, schema, "02", of[any]{}, branches...)
	keeps(t, schema, "04 0e 02 78", of[any]{&closed{7, "x"}}, branches...)
	keeps(t, schema, "06 02 78", of[any]{note("x")}, branches...)
	keeps[change](t, changes, "02", nil, branches...)
	keeps[change](t, changes, "04 0e 00", &closed{ID: 7}, branches...)

	keeps(t, schema, "04 0e 02 78", of[any]{object{avro.BranchKey: "shop.Closed", "id": int32(7), "why": "x"}})
	keeps(t, schema, "00 0e", of[object]{object{avro.BranchKey: "shop.Opened", "id": int32(7)}})
	keeps(t, record("R", `v ["null",`+openedSchema+`]`), "02 0e", of[any]{object{"id": int32(7)}})
	keeps(t, `[{"type":"map","values":"int"},`+openedSchema+`]`, "00 02 04 69 64 0e 00", object{avro.BranchKey: "map", "id": int32(7)})
	halts[of[change]](t, schema, "00 0e", "of type any", branches...)
	halts[of[closed]](t, schema, "04 0e 02 78", "avro.Branch")
}

func TestABranchIsNeverGuessed(t *testing.T) {
	_, ctx := start(t)
	bare := codec.Field{Bare: true}
	c := avro.Codec[any](changes)
	for want, value := range map[string]object{
		"000e":     {"id": 7},
		"040e0278": {"id": 7, "why": "x"},
		"040e00":   {"shop.Closed": object{"id": 7, "why": ""}},
	} {
		if got, err := c.Encode(ctx, bare, nil, value); fmt.Sprintf("%x", got) != want {
			t.Errorf("%v is written as %x, %v", value, got, err)
		}
	}
	fails(t, encodeError(ctx, changes, bare, closed{7, "PAYLOAD"}), fault.Halt, "avro.Branch")
	fails(t, encodeError(ctx, changes, bare, object{"id": 7, "PAYLOAD": 1}), fault.None, "not one that")
	fails(t, encodeError(ctx, `[`+openedSchema+`,`+record("Seen", `id "int"`)+`]`, bare, object{"id": 7}), fault.Halt, "avro.BranchKey")
	halts[any](t, changes, "02", "no branch of a union", avro.Branch[opened]("Open"))
	halts[any](t, changes, "02", "of its own", avro.Branch[opened]("Opened"), avro.Branch[*opened]("Closed"))
}

func TestAGoTypeThatWouldChangeAValueHalts(t *testing.T) {
	optional := record("R", `v ["null","long"]`)
	keeps(t, optional, "00", of[*int64]{})
	keeps(t, optional, "02 00", of[*int64]{new(int64)})
	keeps(t, optional, "02 00", of[int64]{})
	halts[of[int64]](t, optional, "00", `in field "v": use a pointer`)
	halts[of[[]of[string]]](t, record("R", `v {"type":"array","items":`+record("S", `v ["null","string"]`)+`}`), "04 02 00 00 00", `"v.v"`)
	halts[of[int64]](t, record("R", `v ["int","long"]`), "00 02", "would change")
	halts[of[string]](t, record("R", `v ["string",{"type":"enum","name":"E","symbols":["A"]}]`), "02 00", "avro.Branch")
	halts[float32](t, `"double"`, "9a 99 99 99 99 99 b9 3f", "float64")
	halts[float64](t, `{"type":"bytes","logicalType":"decimal","precision":20}`, "20 00 00 00 00 00 01", "big.Rat")
	keeps(t, record("R", `v ["null",{"type":"array","items":"int"}]`), "02 00", of[[]int32]{[]int32{}})
	keeps(t, record("R", `v ["null",{"type":"map","values":"int"}]`), "02 00", of[map[string]int32]{map[string]int32{}})
	keeps(t, record("R", `v ["null","bytes"]`), "02 00", of[[]byte]{[]byte{}})
}

func long(n int64) string { return fmt.Sprintf("% x", binary.AppendVarint(nil, n)) }

func TestEachRecordIsConvertedRightlyOrRefused(t *testing.T) {
	logical := func(name string) string { return `{"type":"long","logicalType":"` + name + `"}` }
	debezium := func(name string) string { return `{"type":"long","connect.name":"io.debezium.time.` + name + `"}` }
	decimal := func(precision, scale int) string {
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
	}
	const ab, abc = `{"type":"enum","name":"E","symbols":["B","A"]}`, `{"type":"enum","name":"E","symbols":["A","B","PAYLOAD"]}`
	twins := `[` + record("shop.Created", `id "int"`) + `,` + record("bank.Created", `id "int"`) + `]`
	for _, c := range []struct{ writer, data, reader, want, refusal string }{
		{abc, "00", ab, "02", ""},
		{abc, "04", ab, "", "symbol that the app's enum E lacks"},
		{`["null","int"]`, "02 0e", `"long"`, "0e", ""},
		{`["null","int"]`, "00", `"long"`, "", "holds null where"},
		{closedSchema, "0e 00", openedSchema, "", "holds shop.Closed where"},
		{closedSchema, "0e 00", `["null",` + openedSchema + `]`, "", "holds shop.Closed where"},
		{twins, "00 0e", record("shop.Created", `id "int"`), "0e", ""},
		{twins, "02 0e", record("shop.Created", `id "int"`), "", "holds bank.Created where"},
		{twins, "02 0e", `["null",` + record("shop.Created", `id "int"`) + `]`, "", "holds bank.Created where"},
		{record("shop-db.shop.invoices.Value", `id "int","default":"wrong"`), "0e", record("Value", `id "int"`), "0e", ""},
		{record("a.Value", `id "int"`), "0e", record("shop-db.shop.invoices.Value", `id "int"`), "0e", ""},
		{`"long"`, long(1 << 53), `"double"`, "00 00 00 00 00 00 40 43", ""},
		{`"long"`, long(1<<53 + 1), `"double"`, "", "round"},
		{logical("timestamp-millis"), long(-5), logical("timestamp-nanos"), long(-5e6), ""},
		{logical("timestamp-millis"), long(1e13), logical("timestamp-nanos"), "", "no room"},
		{logical("timestamp-micros"), long(5001), logical("timestamp-millis"), "", "round"},
		{logical("timestamp-millis"), "02", logical("local-timestamp-millis"), "", "long (timestamp) where"},
		{logical("timestamp-seconds"), "02", logical("timestamp-millis"), "", "timestamp-seconds"},
		{logical("timestamp-millis"), "02", `"long"`, "02", ""},
		{debezium("Timestamp"), long(5), debezium("MicroTimestamp"), long(5000), ""},
		{debezium("MicroTimestamp"), long(5000), logical("timestamp-millis"), long(5), ""},
		{debezium("MicroTime"), long(5000), logical("timestamp-micros"), "", "long (time) where"},
		{record("R", "v "+decimal(4, 1)), "02 ff", record("R", "v "+decimal(6, 3)), "02 9c", ""},
		{record("R", "v "+decimal(4, 2)), "02 0b", record("R", "v "+decimal(4, 1)), "", `in field "v"`},
		{record("R", `v "string"`), "02 31", record("R", "v "+decimal(4, 1)), "", "holds string where"},
		{record("R", "v "+decimal(2e9, 2e9)), "02 01", record("R", "v "+decimal(4, 1)), "", "read schema 1"},
	} {
		_, got, err := pass[any](t, c.writer, c.data, c.reader)
		if c.refusal != "" {
			fails(t, err, fault.None, c.refusal)
		} else if got != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestTopLevelBytesHaveNoLengthButWhereWadiStoredThem(t *testing.T) {
	keeps(t, `"bytes"`, "02 78", []byte("\x02x"))
	keeps(t, `"bytes"`, "", []byte{})
	keeps(t, `{"type":"bytes","logicalType":"decimal","precision":4,"scale":1}`, "0f", big.NewRat(3, 2))
	if got, _, err := pass[string](t, `"bytes"`, "78", `"string"`); got != "x" {
		t.Errorf("promoted to %q, %v", got, err)
	}

	_, ctx := start(t)
	c, stored := avro.Codec[[]byte](`"bytes"`), unhex("00 00000001 02 78")
	for _, topic := range []string{"app-s-changelog", "app-r-repartition", "app-j-subscription-response-topic"} {
		field := codec.Field{Topic: topic}
		if got := must(c.Encode(ctx, field, nil, []byte("x"))); !bytes.Equal(got, stored) || string(must(c.Decode(ctx, field, stored))) != "x" {
			t.Errorf("%s has %x", topic, got)
		}
	}
}

func TestEqualKeysWithMapsGetEqualBytes(t *testing.T) {
	_, ctx := start(t)
	c := avro.Codec[map[string]map[string]int32](`{"type":"map","values":{"type":"map","values":"int"}}`)
	key := map[string]map[string]int32{"b": {"z": 1, "y": 2, "x": 3}, "a": {}}
	want := unhex("04 0261 00 0262 06 0278 06 0279 04 027a 02 00 00")
	for range 20 {
		asKey, bare := must(c.Encode(ctx, keys, nil, key)), must(c.Encode(ctx, codec.Field{Bare: true}, nil, key))
		if !bytes.Equal(asKey[5:], want) || !bytes.Equal(bare, want) {
			t.Fatalf("got %x and %x", asKey, bare)
		}
	}
}

func TestLimitsRefuseQuickly(t *testing.T) {
	list := record("L", `next ["null","L"]`)
	nulls := `{"type":"array","items":"null"}`
	empties := `{"type":"array","items":` + record("E") + `}`
	filled := `{"type":"array","items":` + record("E", `pad "string","default":"`+strings.Repeat("x", 1000)+`"`) + `}`
	for _, c := range []struct{ writer, data, reader, refusal string }{
		{list, strings.Repeat("02", 100_000) + "00", record("L", `next ["null","L"]`, `n "int","default":0`), "nested more than"},
		{list, strings.Repeat("02", 100_000) + "00", list, "not valid Avro"},
		{nulls, long(2e9) + "00", `["null",` + nulls + `]`, "millions"},
		{nulls, long(2e9) + "00", nulls, "millions"},
		{empties, long(100_000) + "00", filled, "64 MiB"},
		{`"string"`, long(2e9), `["null","string"]`, "not valid Avro"},
	} {
		began := time.Now()
		_, _, err := pass[any](t, c.writer, c.data, c.reader)
		fails(t, err, fault.None, c.refusal)
		if took := time.Since(began); took > 10*time.Second || (err != nil && len(err.Error()) > 500) {
			t.Errorf("%s took %v, and says %v", c.refusal, took, err)
		}
	}
}

// FuzzDecode holds any bytes to the promise: they are the record's fault, or they pass through as the same value.
func FuzzDecode(f *testing.F) {
	fake, ctx := start(f)
	fields := []string{"v " + changes, `m {"type":"map","values":["null","R"]}`, `d {"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`}
	fake.SeedSchema("writer", 1, 1, sr.Schema{Schema: record("R", fields...)})
	c := avro.Codec[any](record("R", strings.Replace(fields[2], `"scale":2`, `"scale":3`, 1), fields[1], fields[0]))
	f.Add(unhex("04 0e 02 78 02 02 6b 02 02 00 02 01 00 02 05"))
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := c.Decode(ctx, values, append(unhex("00 00000001"), data...))
		if fault.Of(err) != fault.None {
			t.Fatal(err)
		}
		if err != nil {
			return
		}
		once := must(c.Encode(ctx, keys, nil, value))
		if twice := must(c.Encode(ctx, keys, nil, must(c.Decode(ctx, keys, once)))); !bytes.Equal(once, twice) {
			t.Errorf("%x became %x", once, twice)
		}
	})
}
