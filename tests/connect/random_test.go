package connect

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/internal/fault"
)

type plain struct {
	Bool     bool
	Int8     int8
	Int16    int16
	Int32    int32
	Int64    int64
	Uint8    uint8
	Uint32   uint32
	Uint64   uint64
	String   string
	Maybe    *string
	Duration time.Duration
}

type scalars struct {
	Plain    plain
	Bytes    []byte
	Variable decimal.Decimal
	Fixed    decimal.Decimal `connect:"Decimal,scale=4"`
	Zoned    time.Time
	Date     time.Time     `connect:"Date"`
	IsoDate  time.Time     `connect:"io.debezium.time.IsoDate"`
	Milli    time.Time     `connect:"Timestamp"`
	Micro    time.Time     `connect:"io.debezium.time.MicroTimestamp"`
	Nano     time.Time     `connect:"io.debezium.time.NanoTimestamp"`
	Time     time.Duration `connect:"Time"`
	IsoTime  time.Duration `connect:"io.debezium.time.IsoTime"`
}

type point struct{ X, Y int32 }

type everything struct {
	Scalars  []*scalars
	Float    float32
	Double   float64
	ByString map[string][]int64
	ByNumber map[int64]*bool
	ByStruct map[point]string
}

func drawTime(t *rapid.T) time.Time {
	first, last := time.Date(0, 1, 2, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 30, 0, 0, 0, 0, time.UTC)
	return time.Unix(rapid.Int64Range(first.Unix(), last.Unix()).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds"))
}

func drawZone(t *rapid.T) *time.Location {
	return time.FixedZone("", rapid.IntRange(-23*60, 23*60).Draw(t, "offset")*rapid.SampledFrom([]int{1, 60}).Draw(t, "unit"))
}

func drawDecimal(t *rapid.T, scale int32) decimal.Decimal {
	n := big.NewInt(rapid.Int64().Draw(t, "digits"))
	return decimal.NewFromBigInt(n.Lsh(n, rapid.UintRange(0, 130).Draw(t, "shift")), -scale)
}

var scalarSets = rapid.Custom(func(t *rapid.T) scalars {
	ofDay := time.Duration(rapid.Int64Range(0, int64(24*time.Hour)-1).Draw(t, "time of day"))
	return scalars{
		Plain:    rapid.Make[plain]().Draw(t, "plain"),
		Bytes:    rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOf(rapid.Byte())).Draw(t, "bytes"),
		Variable: drawDecimal(t, rapid.Int32Range(-40, 40).Draw(t, "scale")),
		Fixed:    drawDecimal(t, rapid.Int32Range(-2, 4).Draw(t, "scale")),
		Zoned:    drawTime(t).In(drawZone(t)),
		Date:     drawTime(t).Truncate(24 * time.Hour),
		IsoDate:  drawTime(t).Truncate(24 * time.Hour).In(drawZone(t)),
		Milli:    drawTime(t).Truncate(time.Millisecond),
		Micro:    drawTime(t).Truncate(time.Microsecond),
		Nano:     time.Unix(0, rapid.Int64Range(math.MinInt64+1, math.MaxInt64-1).Draw(t, "nano")),
		Time:     ofDay.Truncate(time.Millisecond),
		IsoTime:  ofDay,
	}
})

var everythings = rapid.Custom(func(t *rapid.T) everything {
	return everything{
		Scalars:  rapid.SliceOfN(rapid.Ptr(scalarSets, true), 0, 3).Draw(t, "scalars"),
		Float:    rapid.Float32().Draw(t, "float"),
		Double:   rapid.Float64().Draw(t, "double"),
		ByString: rapid.Make[map[string][]int64]().Draw(t, "by string"),
		ByNumber: rapid.Make[map[int64]*bool]().Draw(t, "by number"),
		ByStruct: rapid.Make[map[point]string]().Draw(t, "by struct"),
	}
})

func TestAnyValueComesBackEqualAndKeepsItsBytes(t *testing.T) {
	c := connect.JSON[everything]()
	rapid.Check(t, func(t *rapid.T) {
		value, field := everythings.Draw(t, "value"), codec.Field{IsKey: rapid.Bool().Draw(t, "key")}
		data := encode(t, c, field, value)
		reads(t, data, value)
		read, err := c.Decode(t.Context(), field, data)
		if again := encode(t, c, field, read); err != nil || !bytes.Equal(again, data) {
			t.Fatalf("%s came back as %s: %v", data, again, err)
		}
	})
}

// The codec that has seen the undamaged record takes its short way, and a new one its long way.
func TestDamagedRecordsAreJudgedAlikeWhateverCameBefore(t *testing.T) {
	warm := connect.JSON[everything]()
	rapid.Check(t, func(t *rapid.T) {
		data := encode(t, warm, codec.Field{}, everythings.Draw(t, "value"))
		if _, err := warm.Decode(t.Context(), codec.Field{}, data); err != nil {
			t.Fatal(err)
		}
		at := len(data) - 1 - rapid.IntRange(0, len(data)-1).Draw(t, "from the end")
		damage := rapid.SliceOfN(rapid.SampledFrom([]byte(" \"\\{}[],:-.e09n\xff")), 0, 2).Draw(t, "damage")
		data = bytes.Join([][]byte{data[:at], damage, data[at+1:]}, nil)

		want, wantErr := connect.JSON[everything]().Decode(t.Context(), codec.Field{}, data)
		got, err := warm.Decode(t.Context(), codec.Field{}, data)
		if (err == nil) != (wantErr == nil) || fault.Of(err) != fault.Of(wantErr) || !cmp.Equal(want, got) {
			t.Fatalf("%s gave %+v and %v, but at first sight %+v and %v", data, got, err, want, wantErr)
		}
		if err == nil && !json.Valid(data) {
			t.Fatalf("read %s, which is not JSON", data)
		}
	})
}
