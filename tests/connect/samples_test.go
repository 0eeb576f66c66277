package connect

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/internal/fault"
)

const samplesFile = "testdata/samples.txt"

// sample returns the record that Samples.java printed under a name.
func sample(t *testing.T, name string) []byte {
	t.Helper()
	for line := range bytes.Lines(readFile(t, samplesFile)) {
		if record, found := bytes.CutPrefix(bytes.TrimSpace(line), []byte(name+" ")); found {
			return record
		}
	}
	t.Fatalf("there is no sample %q", name)
	return nil
}

var number = decimal.RequireFromString

func TestNumbers(t *testing.T) {
	type integers struct {
		A    int8
		B, C int32
		D    uint64
	}
	reads(t, sample(t, "integers"), integers{math.MinInt8, math.MinInt16, math.MaxInt32, math.MaxInt64})
	refuses[struct{ D float64 }](t, sample(t, "integers"), fault.Halt, "make it of type int64")
	refuses[struct{ D int32 }](t, sample(t, "integers"), fault.Halt, "make it of type int64")
	refuses[struct{ A uint8 }](t, sample(t, "integers"), fault.Halt, "make it of type int8")
	reads(t, sample(t, "doubles"), []float64{1e21, math.SmallestNonzeroFloat64, math.NaN(), math.Inf(-1)})
	refuses[[]float32](t, sample(t, "doubles"), fault.Halt, "make it of type float64")
	reads(t, sample(t, "float"), float32(0.1))
	reads(t, sample(t, "float"), float64(float32(0.1)))
}

func TestStrings(t *testing.T) {
	const text = "\x00\b\t\n\f\r\x1f \"\\/<&>\x7f\u00e9\u2028\ufffd😀"
	reads(t, sample(t, "string"), text)
	if ours := encode(t, connect.JSON[string](), codec.Field{IsKey: true}, text); !bytes.Equal(ours, sample(t, "string")) {
		t.Errorf("wrote %s, and Java %s", ours, sample(t, "string"))
	}
	refuses[string](t, sample(t, "half-a-pair"), fault.None, "mend its producer")
}

func TestDecimalsInBothFormats(t *testing.T) {
	for _, format := range []string{"", "numeric-"} {
		cents := sample(t, format+"decimals")
		reads(t, cents, []decimal.Decimal{{}, number("1.27"), number("1.28"), number("-1.28"), number("-1.29"), number("-0.01"), number("92233720368547758.08")})
		refuses[[]string](t, cents, fault.Halt, "make it a decimal.Decimal")
		refuses[[][]byte](t, cents, fault.Halt, "make it a decimal.Decimal")
		refuses[[]float64](t, cents, fault.Halt, "make it a decimal.Decimal")
		refuses[[]int64](t, cents, fault.Halt, "make it a decimal.Decimal")

		thousands := sample(t, format+"thousands")
		reads(t, thousands, number("12000"))
		reads(t, thousands, int16(12000))
		refuses[int8](t, thousands, fault.Halt, "make it a decimal.Decimal")
	}
	reads(t, sample(t, "variable"), -7)
	refuses[uint](t, sample(t, "variable"), fault.Halt, "make it a decimal.Decimal")
}

func TestMapsWhoseKeysAreNotStrings(t *testing.T) {
	reads(t, sample(t, "number-keys"), map[int]string{-1: "a", 2: "b"})
	refuses[map[string]string](t, sample(t, "number-keys"), fault.Halt, "make it of type int32")
	reads(t, sample(t, "struct-keys"), map[struct{ X int }]bool{{1}: true})
}

func TestDefaultsAndNulls(t *testing.T) {
	type row struct {
		N     *int
		Price *decimal.Decimal
	}
	reads(t, sample(t, "defaults"), row{new(7), new(number("1.5"))})
	reads(t, sample(t, "nulls"), row{})
	refuses[struct{ N int }](t, sample(t, "nulls"), fault.Halt, "make it a *int")
	reads[*string](t, sample(t, "null-payload"), nil)
	refuses[string](t, sample(t, "null-payload"), fault.Halt, "make it a *string")
	refuses[row](t, sample(t, "no-schema"), fault.None, "schema is null")
	refuses[row](t, sample(t, "no-envelope"), fault.None, "schemas.enable=true")
}

func TestDebeziumsOtherTimes(t *testing.T) {
	reads(t, sample(t, "micro-time"), 24*time.Hour-time.Second+time.Microsecond)
	refuses[time.Time](t, sample(t, "micro-time"), fault.Halt, "make it a time.Duration")
	reads(t, sample(t, "zoned-time"), "09:30:00+02:00")
	refuses[time.Duration](t, sample(t, "zoned-time"), fault.Halt, "make it of type string")
	refuses[time.Time](t, sample(t, "year"), fault.Halt, "make it of type int32, with that name in its connect tag")
	reads(t, sample(t, "offsets"), []time.Time{time.Date(2026, 3, 1, 13, 0, 0, 0, time.UTC), time.Date(1899, 12, 31, 23, 40, 28, 0, time.UTC)})
}
