package avro_test

import (
	"testing"
	"time"

	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/internal/fault"
)

func TestADurationNeverTakesDebeziumsMicrosecondsForNanoseconds(t *testing.T) {
	const micros = `{"type": "long", "connect.name": "io.debezium.time.MicroTime"}`
	halts[of[time.Duration]](t, record("R", "v "+micros), "0a", "for nanoseconds")
	halts[of[[]*time.Duration]](t, record("R", `v {"type": "array", "items": ["null", `+micros+`]}`), "00", "field V")
	halts[any](t, `["string", `+record("R", "v "+micros)+`]`, "02 0a", "for nanoseconds", avro.Branch[of[time.Duration]]("R"))
	keeps(t, record("R", "v "+micros), "0a", of[int64]{5})
	keeps(t, record("R", `v {"type": "long", "connect.name": "io.debezium.time.NanoTime"}`), "0a", of[time.Duration]{5})

	got, _, err := pass[of[time.Duration]](t, record("R", "v "+micros), "0a", record("R", `v {"type": "long", "logicalType": "time-micros"}`))
	if got.V != 5*time.Microsecond {
		t.Error(got, err)
	}
}

func TestManySmallArraysOfEmptyValuesAreRefused(t *testing.T) {
	data := "e8 07" // 500 arrays,
	for range 500 {
		data += " c0 3e 00" // each of 4,000 items.
	}
	for _, item := range []string{`"null"`, record("Empty")} {
		schema := `{"type": "array", "items": {"type": "array", "items": ` + item + `}}`
		_, _, err := pass[any](t, schema, data+" 00", schema)
		fails(t, err, fault.None, "millions of empty values")
	}
}
