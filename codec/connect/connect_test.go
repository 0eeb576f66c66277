package connect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

// The records that Java writes are in tests/connect. These are the ones that it would not.

var number = decimal.RequireFromString

func record(schema, payload string) []byte {
	return fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, schema, payload)
}

func structOf(fields ...string) string {
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

const (
	idField = `{"type":"int64","field":"id"}`
	cents   = `{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}`
)

type key struct {
	ID int64 `json:"id"`
}

func decodeErr[T any](t *testing.T, data []byte) error {
	_, err := JSON[T]().Decode(t.Context(), codec.Field{}, data)
	return err
}

func encodeErr[T any](t *testing.T, value T) error {
	_, err := JSON[T]().Encode(t.Context(), codec.Field{}, nil, value)
	return err
}

func reads[T any](t *testing.T, data []byte, want T) {
	t.Helper()
	got, err := JSON[T]().Decode(t.Context(), codec.Field{}, data)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", data, err, diff)
	}
}

func encode[T any](t *testing.T, field codec.Field, value T) []byte {
	t.Helper()
	data, err := JSON[T]().Encode(t.Context(), field, []byte("kept"), value)
	data, kept := bytes.CutPrefix(data, []byte("kept"))
	if err != nil || !kept {
		t.Fatalf("got %s and %v", data, err)
	}
	return data
}

// fails checks an error's class and words, and that it leaves out the tests' payloads.
func fails(t *testing.T, err error, class fault.Class, words string) {
	t.Helper()
	if err == nil || fault.Of(err) != class || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v of class %d, want class %d and %q", err, fault.Of(err), class, words)
	}
}

func TestTheEnvelopeMayHaveAnyOrderAndSpacing(t *testing.T) {
	c, schema := JSON[key](), structOf(idField)
	for _, text := range []string{
		`{"schema":` + schema + `,"payload":{"id":1}}`,
		`{"schema":` + schema + `,"payload": { "extra" : [{"id": 2}], "\u0069d" : 1 } }`,
		"\r\n{ \"payload\" : {\"id\":1} ,\t\"schema\" : " + schema + " }\n",
	} {
		for range 2 {
			got, err := c.Decode(t.Context(), codec.Field{}, []byte(text))
			if got.ID != 1 || err != nil {
				t.Errorf("%s gave %v and %v", text, got, err)
			}
		}
	}
}

func TestBadRecords(t *testing.T) {
	c, schema := JSON[key](), structOf(idField)
	for words, records := range map[string][][]byte{
		"not valid JSON": {nil, []byte("secret"), record(schema, ""), record(schema, `{"id":1}}`), record(schema, `{"id":1,"x":secret}`)},
		"nested over":    {record(schema, `{"id":1,"x":`+strings.Repeat("[", 1e6)+strings.Repeat("]", 1e6)+`}`)},
		"schemas.enable": {[]byte(`{"id":1}`), []byte(`"secret"`), []byte(`[1,2]`), record(schema, `{"id":1},"payload":{"id":2}`), record(schema, `{"id":1},"secret":1`)},
		"schema is null": {record("null", "null")},
		"not a Connect schema": {
			record(`"secret"`, "1"), record(`{"type":"secret"}`, "1"), record(`{"type":"array"}`, "[]"), record(`{"type":"struct"}`, "{}"),
			record(`{"type":"map","keys":{"type":"string"}}`, "{}"), record(structOf(idField, idField), `{"id":1}`),
		},
		"over the limit": {record(`{"type":"int64","doc":"`+strings.Repeat("x", maxSchemaBytes)+`"}`, "1")},
		"requires one":   {record(schema, "null"), record(schema, "{}"), record(schema, `{"id":null}`), record(schema, `{"ID":1}`)},
		"two values":     {record(schema, `{"id":1,"id":2}`)},
		"schema promises": {
			record(schema, "[1]"), record(schema, `{"id":"secret"}`), record(schema, `{"id":1.5}`), record(schema, `{"id":9223372036854775808}`),
			record(structOf(`{"type":"int8","field":"id"}`), `{"id":128}`),
		},
	} {
		for _, data := range records {
			if _, err := c.Decode(t.Context(), codec.Field{}, record(schema, `{"id":1}`)); err != nil {
				t.Fatal(err)
			}
			_, err := c.Decode(t.Context(), codec.Field{}, data)
			fails(t, err, fault.None, words)
		}
	}
}

func TestBadValues(t *testing.T) {
	const pairs = `{"type":"map","keys":{"type":"int8"},"values":{"type":"string"}}`
	for _, err := range []error{
		decodeErr[bool](t, record(`{"type":"boolean"}`, `"true"`)),
		decodeErr[float64](t, record(`{"type":"float"}`, "1e39")),
		decodeErr[string](t, record(`{"type":"string"}`, "1")),
		decodeErr[string](t, record(`{"type":"string"}`, "\"secret\xff\"")),
		decodeErr[[]byte](t, record(`{"type":"bytes"}`, `"secret!"`)),
		decodeErr[[]int](t, record(`{"type":"array","items":{"type":"int8"}}`, "1")),
		decodeErr[map[int]string](t, record(pairs, `{"1":"secret"}`)),
		decodeErr[map[int]string](t, record(pairs, `[[1,"secret",2]]`)),
		decodeErr[map[int]string](t, record(pairs, `[[1,"secret"],[1,""]]`)),
		decodeErr[netip.Addr](t, record(`{"type":"string"}`, `"secret"`)),
		decodeErr[time.Time](t, record(`{"type":"string","name":"io.debezium.time.ZonedTimestamp"}`, `"secret"`)),
		decodeErr[time.Time](t, record(`{"type":"int32","name":"io.debezium.time.Date"}`, "2147483648")),
		decodeErr[decimal.Decimal](t, record(`{"type":"string"}`, `"secret"`)),
		decodeErr[decimal.Decimal](t, record(cents, `""`)),
		decodeErr[decimal.Decimal](t, record(cents, "1e2000000000")),
		decodeErr[decimal.Decimal](t, record(cents, strings.Repeat("9", maxDigits+1))),
		decodeErr[decimal.Decimal](t, record(strings.Replace(cents, "scale", "other", 1), `"AQ=="`)),
		decodeErr[decimal.Decimal](t, record(strings.Replace(cents, `"2"`, `"2000000000"`, 1), `"AQ=="`)),
	} {
		fails(t, err, fault.None, "producer")
	}
}

func TestAnAbsentFieldTakesItsDefaultOrIsNull(t *testing.T) {
	type row struct{ A, B, C *int }
	schema := structOf(`{"type":"int8","optional":true,"default":1,"field":"a"}`, `{"type":"int8","default":2,"field":"b"}`, `{"type":"int8","optional":true,"field":"c"}`)
	reads(t, record(schema, "{}"), row{new(1), new(2), nil})
	reads(t, record(schema, `{"a":null,"b":null,"c":3}`), row{nil, new(2), new(3)})
}

func TestAFieldThatTheSchemaLacksIsZeroOnlyIfItsTagSaysSo(t *testing.T) {
	type later struct {
		Total int64 `connect:"orzero"`
	}
	data := record(structOf(idField), `{"id":1}`)
	reads(t, data, later{})
	fails(t, decodeErr[struct{ Total int64 }](t, data), fault.Halt, `field "Total"`)
	fails(t, decodeErr[struct{ Total *int64 }](t, data), fault.Halt, "orzero")
}

func TestAKeyIsReadWholeOrNotAtAll(t *testing.T) {
	data := record(structOf(`{"type":"string","field":"tenant"}`, idField), `{"tenant":"secret","id":1}`)
	reads(t, data, key{1})
	_, err := JSON[key]().Decode(t.Context(), codec.Field{IsKey: true}, data)
	fails(t, err, fault.Halt, `lacks the field "tenant"`)
}

func TestLetterCaseMattersOnlyWhereItTellsFieldsApart(t *testing.T) {
	both := record(structOf(idField, `{"type":"int64","field":"ID"}`), `{"id":1,"ID":2}`)
	reads(t, both, key{1})
	fails(t, decodeErr[struct {
		N int `json:"Id"`
	}](t, both), fault.Halt, "exact name")
	fails(t, decodeErr[struct {
		ID int
		N  int `json:"id"`
	}](t, record(structOf(idField), `{"id":1}`)), fault.Halt, "exact names")
}

func TestTypesThatCannotHoldARecord(t *testing.T) {
	const micros = `{"type":"int64","name":"io.debezium.time.MicroDuration"}`
	fails(t, decodeErr[int64](t, record(structOf(idField), `{"id":1}`)), fault.Halt, "make it of type struct")
	fails(t, decodeErr[int64](t, record(`{"type":"int64","name":"example.Fortnights"}`, "1")), fault.Halt, "example.Fortnights")
	fails(t, decodeErr[int64](t, record(micros, "1")), fault.Halt, "time.Duration")
	fails(t, decodeErr[decimal.Decimal](t, record(micros, "1")), fault.Halt, "time.Duration")
	fails(t, decodeErr[time.Duration](t, record(micros, "9223372036854776")), fault.Halt, "too far off")
	fails(t, decodeErr[time.Duration](t, record(`{"type":"int64"}`, "1")), fault.Halt, "make it of type int64")
	fails(t, decodeErr[decimal.Decimal](t, record(`{"type":"double"}`, "0.1")), fault.Halt, "make it of type float64")
	fails(t, decodeErr[string](t, record(`{"type":"bytes"}`, `"secret=="`)), fault.Halt, "make it of type []byte")
	fails(t, decodeErr[int](t, encode(t, codec.Field{}, number("1.5"))), fault.Halt, "decimal.Decimal")
}

func TestFieldsAreThoseOfEncodingJSON(t *testing.T) {
	type row struct {
		key
		Address netip.Addr `json:"address,omitempty"`
		Skipped func()     `json:"-"`
	}
	data := encode(t, codec.Field{}, row{key: key{1}, Address: netip.IPv6Loopback()})
	want := record(`{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},{"type":"string","optional":false,"field":"address"}],"optional":false}`, `{"id":1,"address":"::1"}`)
	got, err := JSON[row]().Decode(t.Context(), codec.Field{}, data)
	if !bytes.Equal(data, want) || err != nil || got.ID != 1 || got.Address != netip.IPv6Loopback() {
		t.Errorf("wrote %s, and read %v and %v", data, got, err)
	}
}

// mistake returns the error of a type that the codec must refuse in both directions.
func mistake[T any](t *testing.T) error {
	t.Helper()
	fails(t, decodeErr[T](t, nil), fault.Halt, "")
	return encodeErr(t, *new(T))
}

func TestTypesWithoutASchema(t *testing.T) {
	type tree struct{ Children []tree }
	type stamp time.Time
	type twice struct {
		key
		N int `json:"id"`
	}
	for words, errs := range map[string][]error{
		"no Connect type":   {mistake[any](t), mistake[json.RawMessage](t), mistake[[2]int](t), mistake[map[string]chan int](t)},
		"flatten it":        {mistake[tree](t)},
		"unexported fields": {mistake[stamp](t)},
		"two fields":        {mistake[twice](t)},
		"embeds":            {mistake[struct{ *key }](t)},
		"equal keys":        {mistake[map[*int]int](t), mistake[map[struct{ D decimal.Decimal }]int](t)},
		"in its connect tag": {mistake[struct {
			At time.Time `connect:"timestamp"`
		}](t)},
		"together": {mistake[struct {
			D decimal.Decimal `connect:"Decimal"`
		}](t)},
		"cannot be written as": {mistake[struct {
			Cents int64 `connect:"Decimal,scale=2"`
		}](t), mistake[struct {
			At *time.Time `connect:"Time"`
		}](t), mistake[struct {
			Day string `connect:"Date"`
		}](t), mistake[struct {
			Seconds float64 `connect:"Timestamp"`
		}](t)},
	} {
		for _, err := range errs {
			fails(t, err, fault.Halt, words)
		}
	}
}

func TestNothingIsRoundedOrCutOffInWriting(t *testing.T) {
	type row struct {
		Price *decimal.Decimal `connect:"Decimal,scale=2"`
		Day   *time.Time       `connect:"Date"`
		Milli *time.Time       `connect:"Timestamp"`
		Nano  *time.Time       `connect:"io.debezium.time.NanoTimestamp"`
		Opens *time.Duration   `connect:"Time"`
		Days  int64            `connect:"Date"`
	}
	fails(t, encodeErr(t, row{Price: new(number("0.125"))}), fault.Halt, "round it")
	fails(t, encodeErr(t, row{Day: new(time.Date(2026, 3, 1, 0, 0, 0, 0, time.FixedZone("", 3600)))}), fault.Halt, "in UTC")
	fails(t, encodeErr(t, row{Milli: new(time.UnixMicro(1))}), fault.Halt, "Truncate")
	fails(t, encodeErr(t, row{Opens: new(time.Microsecond)}), fault.Halt, "Truncate")
	fails(t, encodeErr(t, row{Nano: new(time.Time{})}), fault.Halt, "outside the range")
	fails(t, encodeErr(t, row{Opens: new(25 * time.Hour)}), fault.Halt, "outside the range")
	fails(t, encodeErr(t, row{Days: 1 << 31}), fault.Halt, "outside the range")

	fails(t, encodeErr(t, row{Price: new(decimal.New(1, 2e9))}), fault.None, "digits")
	fails(t, encodeErr(t, time.Unix(1<<40, 0)), fault.None, "9999")
	fails(t, encodeErr(t, math.NaN()), fault.None, "would read as 0")
	fails(t, encodeErr(t, "secret\xff"), fault.None, "not UTF-8")
	fails(t, encodeErr(t, map[time.Time]int{time.Unix(0, 0).UTC(): 1, time.Unix(0, 0).In(time.FixedZone("", 0)): 2}), fault.None, "written alike")
}

func TestEqualKeysGetEqualBytesAndValuesKeepTheirForm(t *testing.T) {
	type row struct {
		D decimal.Decimal
		T time.Time
		F float64
	}
	odd := row{number("1.50"), time.Unix(0, 0).In(time.FixedZone("", 3600)), math.Copysign(0, -1)}
	for field, want := range map[codec.Field]string{
		{Bare: true, IsKey: true}: `{"D":{"scale":1,"value":"Dw=="},"T":"1970-01-01T00:00:00Z","F":0}`,
		{Bare: true}:              `{"D":{"scale":2,"value":"AJY="},"T":"1970-01-01T01:00:00+01:00","F":-0}`,
	} {
		if got := encode(t, field, odd); string(got) != want {
			t.Errorf("%+v: got %s, want %s", field, got, want)
		}
	}
}

func spelling[T any](t *testing.T, data []byte) codec.Spelling {
	t.Helper()
	if err := decodeErr[T](t, data); err != nil {
		t.Fatal(err)
	}
	return JSON[T]().(codec.Speller).Spelling(codec.Field{IsKey: true}, data)
}

func TestSpellings(t *testing.T) {
	schema := structOf(idField)
	first := spelling[key](t, record(schema, `{"id":1}`))
	if other := spelling[key](t, record(schema, `{"id":-200}`)); other != first {
		t.Errorf("one spelling is both %v and %v", first, other)
	}
	for _, data := range [][]byte{
		record(schema, `{"id": 1}`),
		record(schema, ` {"id":1}`),
		record(strings.Replace(schema, "int64", "int32", 1), `{"id":1}`),
		record(`{"name":"shop.orders.Key",`+schema[1:], `{"id":1}`),
		[]byte(`{"payload":{"id":1},"schema":` + schema + `}`),
		encode(t, codec.Field{IsKey: true}, key{1}),
	} {
		if other := spelling[key](t, data); other.Shape != first.Shape || other.Style == first.Style {
			t.Errorf("%s is spelled %v, beside %v", data, other, first)
		}
	}
}

func TestADecimalsFormatIsPartOfItsSpelling(t *testing.T) {
	of := func(id string) codec.Spelling {
		return spelling[struct{ ID *decimal.Decimal }](t, record(structOf(`{"field":"id","optional":true,`+cents[1:]), `{"id":`+id+`}`))
	}
	base64, numeric := of(`"ZA=="`), of("1.00")
	if base64.Shape != numeric.Shape || base64.Style == numeric.Style || of("null").Shape == base64.Shape || of("2.50") != numeric {
		t.Errorf("base64 is %v, numeric %v and null %v", base64, numeric, of("null"))
	}
}

func TestTheCacheIsBoundedAndSharedSafely(t *testing.T) {
	for size, schemas := range map[int]int{0: maxCachedPlans, maxSchemaBytes / 2: 5} {
		c, doc := newCodec[time.Duration](), strings.Repeat("x", size)
		var readers sync.WaitGroup
		for name, want := range map[string]time.Duration{"Micro": time.Microsecond, "Nano": time.Nanosecond} {
			readers.Go(func() {
				for i := range 2 * schemas {
					schema := fmt.Sprintf(`{"type":"int64","name":"io.debezium.time.%sDuration","doc":"%s%d"}`, name, doc, i/2)
					got, err := c.Decode(t.Context(), codec.Field{}, record(schema, "1"))
					if got != want || err != nil {
						t.Errorf("got %v and %v, want %v", got, err, want)
					}
				}
			})
		}
		readers.Wait()
		if n := len(c.plans.plans); n == 0 || n > maxCachedPlans || n*size > maxCachedBytes {
			t.Errorf("it holds %d plans for schemas of %d bytes", n, size)
		}
	}
}

func TestOriginals(t *testing.T) {
	type row struct {
		Note   *string
		Weight float64
	}
	const payload = `{"note":"secret", "weight":"NaN", "id":1}`
	c, data := Originals[row](), record(structOf(`{"type":"string","field":"note"}`, `{"type":"double","field":"weight"}`, idField), payload)
	read, err := c.Decode(t.Context(), codec.Field{}, data)
	if err != nil {
		t.Fatal(err)
	}
	for field, want := range map[codec.Field]string{{}: string(data), {Bare: true}: payload} {
		got, err := c.Encode(t.Context(), field, []byte("kept"), read)
		if string(got) != "kept"+want || err != nil {
			t.Errorf("%+v: got %s and %v", field, got, err)
		}
	}
	made, err := c.Encode(t.Context(), codec.Field{}, nil, Original[row]{Value: row{Weight: 1}})
	if !bytes.Equal(made, encode(t, codec.Field{}, row{Weight: 1})) || err != nil {
		t.Errorf("got %s and %v", made, err)
	}

	_, err = c.Encode(t.Context(), codec.Field{IsKey: true}, nil, read)
	fails(t, err, fault.Halt, "only for values")
	*read.Value.Note = "masked"
	_, err = c.Encode(t.Context(), codec.Field{}, nil, read)
	fails(t, err, fault.Halt, "has changed")
}
