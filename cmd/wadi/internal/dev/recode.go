package dev

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/convert"
)

// records encodes the entries before the first that is refused, and says why that one is.
func (v *version) records(entries []entry) (records []*kgo.Record, refusal, err error) {
	refusals, err := recode(entries, v.codecs.Parse)
	if err != nil {
		return nil, nil, err
	}
	for i, e := range entries {
		if refusals[i] != nil {
			return records, refusals[i], nil
		}
		if size := len(e.key.data) + len(e.value.data); size > maxLineBytes {
			return records, fmt.Errorf("its record has %d bytes, and the limit is %d: split it", size, maxLineBytes), nil
		}
		records = append(records, &kgo.Record{
			Topic: v.syntax.inputs[e.topic].Name, Key: e.key.data, Value: e.value.data, Timestamp: e.time, Headers: e.headers,
		})
	}
	return records, nil, nil
}

// recode passes keys and values through the app's codecs, in one batch. One
// that its codec refuses stays as it was, marked raw, and gives its entry a refusal.
func recode(entries []entry, codecs func([]convert.Field) ([]convert.Field, error)) (refusals []error, err error) {
	fields, owners := make([]convert.Field, 0, 2*len(entries)), make([]int, 0, 2*len(entries))
	for i, e := range entries {
		for j, d := range [2]datum{e.key, e.value} {
			if d.data != nil && !d.raw {
				fields, owners = append(fields, convert.Field{Topic: e.topic, IsKey: j == 0, Data: d.data}), append(owners, i)
			}
		}
	}
	if fields, err = codecs(fields); err != nil {
		return nil, err
	}
	refusals = make([]error, len(entries))
	for j, field := range fields {
		i := owners[j]
		d, name := &entries[i].value, "value"
		if field.IsKey {
			d, name = &entries[i].key, "key"
		}
		switch {
		case field.Err != "":
			d.raw, refusals[i] = true, errors.Join(refusals[i], fmt.Errorf("the %s does not fit its codec: %s", name, field.Err))
		case field.Data == nil:
			d.data = []byte{}
		default:
			d.data = field.Data
		}
	}
	return refusals, nil
}
