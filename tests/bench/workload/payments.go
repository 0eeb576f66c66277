package workload

import (
	"bytes"
	"fmt"
	"iter"
)

// JSON decodes payments of 170 bytes, drops the half that are not settled, and encodes the rest.
// They are written as both sides' libraries write them, so a payment comes out as it went in.
var JSON = Workload{Name: "json", input: each(payment), rule: InOrder, model: func(input iter.Seq[Record], want *Digest) {
	for r := range input {
		if bytes.Contains(r.Value, []byte(`"status":"settled"`)) {
			want.Add(r.Key, r.Value)
		}
	}
}}

func payment(d dice, i int) Record {
	r := Record{Key: Key(d.IntN(Keys)), Time: timeOf(i)}
	r.Value = fmt.Appendf(make([]byte, 0, 170),
		`{"id":"pay-%016x","card":"%s","merchant":"shop-%06d","cents":%d,"currency":"%s","country":"%s","status":"%s","online":%t,"time":%d}`,
		d.Uint64(), r.Key, d.IntN(50_000), 100+d.IntN(9900), pick(d, "EUR", "USD", "GBP"), pick(d, "DE", "FR", "GB", "US"),
		pick(d, "settled", "pending"), d.IntN(2) == 0, r.Time)
	return r
}

func pick(d dice, from ...string) string { return from[d.IntN(len(from))] }
