package connect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/internal/fault"
)

// modes are the settings under which capture.sh ran testdata/types.sql.
var modes = []string{"default", "connect", "text", "nanoseconds"}

// The events of that script.
const (
	fullRow = iota
	nullRow
	infiniteRow
	longRow
)

type event struct{ Key, Value json.RawMessage }

func captured(t testing.TB, mode string) (events []event) {
	t.Helper()
	for line := range bytes.Lines(readFile(t, "testdata/"+mode+".jsonl")) {
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}

func inEachMode(t *testing.T, test func(t *testing.T, mode string, events []event)) {
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) { test(t, mode, captured(t, mode)) })
	}
}

type change[Row any] struct {
	After Row `json:"after"`
}

// The tags say how Debezium writes each column by default.
type types struct {
	ID     int64            `json:"id"`
	Price  *decimal.Decimal `json:"price" connect:"Decimal,scale=2"`
	Ratio  *decimal.Decimal `json:"ratio"`
	Whole  *decimal.Decimal `json:"whole" connect:"Decimal,scale=0"`
	Weight *float32         `json:"weight"`
	Length *float64         `json:"length"`
	Day    *time.Time       `json:"day" connect:"io.debezium.time.Date"`
	Milli  *time.Time       `json:"milli" connect:"io.debezium.time.Timestamp"`
	Micro  *time.Time       `json:"micro" connect:"io.debezium.time.MicroTimestamp"`
	Zoned  *time.Time       `json:"zoned"`
	Opens  *time.Duration   `json:"opens" connect:"io.debezium.time.Time"`
	Takes  *time.Duration   `json:"takes" connect:"io.debezium.time.MicroDuration"`
	Note   *string          `json:"note"`
	Blob   []byte           `json:"blob"`
	UUID   *string          `json:"uuid"`
	Flag   *bool            `json:"flag"`
	Counts []*int32         `json:"counts"`
}

func theFullRow() types {
	return types{
		ID: 1<<53 + 1, Price: new(number("-1234.5")), Ratio: new(number("1.234567890123456789e-20")), Whole: new(number("18446744073709551615")),
		Weight: new(float32(0.1)), Length: new(0.1),
		Day: new(time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC)), Milli: new(time.Date(1969, 12, 31, 23, 59, 59, 999e6, time.UTC)),
		Micro: new(time.Date(2026, 3, 1, 9, 30, 0, 123456e3, time.UTC)), Zoned: new(time.Date(2026, 3, 1, 7, 30, 0, 123456e3, time.UTC)),
		Opens: new(9*time.Hour + 30*time.Minute + 250*time.Millisecond), Takes: new(36 * time.Hour),
		Note: new("a \"b\"\n<ü> 😀"), Blob: []byte{0, 0xff}, UUID: new("123e4567-e89b-12d3-a456-426614174000"),
		Flag: new(true), Counts: []*int32{new(int32(1)), nil, new(int32(-3))},
	}
}

func TestEveryModeGivesTheSameRow(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode string, events []event) {
		want := theFullRow()
		if mode == "connect" {
			*want.Micro = want.Micro.Truncate(time.Millisecond) // The connector drops the rest.
		}
		reads(t, events[fullRow].Key, struct{ ID int64 }{want.ID})
		reads(t, events[fullRow].Value, change[types]{want})
		reads(t, events[nullRow].Value, change[types]{types{ID: 2}})
	})
}

func TestWithTagsARowIsWrittenAsDebeziumWritesIt(t *testing.T) {
	ours := encode(t, connect.JSON[types](), codec.Field{Bare: true}, theFullRow())
	if theirs := captured(t, "default")[fullRow].Value; !bytes.Contains(theirs, bytes.TrimSuffix(ours, []byte("}"))) {
		t.Errorf("wrote %s, which is not in %s", ours, theirs)
	}
}

func TestACountOfTimeIsReadOnlyInTheUnitThatItsTagNames(t *testing.T) {
	type micros struct {
		Micro int64 `connect:"io.debezium.time.MicroTimestamp"`
	}
	inEachMode(t, func(t *testing.T, mode string, events []event) {
		refuses[change[struct{ Micro int64 }]](t, events[fullRow].Value, fault.Halt, "make it a time.Time")
		refuses[struct {
			At time.Time `json:"ts_ms"`
		}](t, events[fullRow].Value, fault.Halt, "make it of type int64")
		if mode != "default" {
			refuses[change[micros]](t, events[fullRow].Value, fault.Halt, "make it a time.Time")
			return
		}
		reads(t, events[fullRow].Value, change[micros]{micros{theFullRow().Micro.UnixMicro()}})
		reads(t, events[infiniteRow].Value, change[micros]{micros{math.MinInt64}})
	})
}

func TestInfinityIsNoTime(t *testing.T) {
	inEachMode(t, func(t *testing.T, _ string, events []event) {
		data := events[infiniteRow].Value
		refuses[change[struct{ Day time.Time }]](t, data, fault.Halt, "infinite")
		refuses[change[struct{ Milli time.Time }]](t, data, fault.Halt, "infinite")
		refuses[change[struct{ Micro time.Time }]](t, data, fault.Halt, "infinite")
		refuses[change[struct{ Zoned time.Time }]](t, data, fault.Halt, "infinite")
		reads(t, data, change[struct{ Zoned string }]{struct{ Zoned string }{"infinity"}})
	})
}

func TestThePlaceholderOfAnUnchangedLongValueIsNoValue(t *testing.T) {
	const remedy = "REPLICA IDENTITY FULL"
	data := captured(t, "default")[longRow].Value
	reads(t, data, change[struct{ N int }]{struct{ N int }{2}})
	refuses[change[struct{ Note string }]](t, data, fault.None, remedy)
	refuses[change[struct{ Blob []byte }]](t, data, fault.None, remedy)
	refuses[change[struct{ Notes []string }]](t, data, fault.None, remedy)
	refuses[change[struct{ Counts []int }]](t, data, fault.None, remedy)
	refuses[change[struct{ UUIDs []string }]](t, data, fault.None, remedy)
	refuses[change[struct{ Labels string }]](t, data, fault.None, remedy)
	refuses[change[struct{ Labels map[string]string }]](t, captured(t, "nanoseconds")[longRow].Value, fault.None, remedy)
}

func TestOriginalsComeOutByteForByte(t *testing.T) {
	c := connect.Originals[change[struct{ ID int64 }]]()
	inEachMode(t, func(t *testing.T, _ string, events []event) {
		for _, e := range events {
			read, err := c.Decode(t.Context(), codec.Field{}, e.Value)
			if written := encode(t, c, codec.Field{}, read); err != nil || !bytes.Equal(written, e.Value) {
				t.Errorf("%s came out as %s: %v", e.Value, written, err)
			}
		}
	})
}

// Schemas alternate when a codec serves both a topic and a store, or while some partitions still have the old schema.
func BenchmarkDecode(b *testing.B) {
	for _, schemas := range []int{1, len(modes)} {
		b.Run(fmt.Sprint(schemas, "-schemas"), func(b *testing.B) {
			c := connect.JSON[change[types]]()
			var records [][]byte
			for _, mode := range modes[:schemas] {
				records = append(records, captured(b, mode)[fullRow].Value)
			}
			for i := 0; b.Loop(); i++ {
				if _, err := c.Decode(b.Context(), codec.Field{}, records[i%schemas]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
