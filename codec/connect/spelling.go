package connect

import (
	"github.com/tidwall/gjson"

	"github.com/wadi-streams/wadi/codec"
)

var payloads = codec.JSON[any]().(codec.Speller)

// Spelling implements [codec.Speller]. The shape is the payload's. All the text around it is style.
func (c *jsonCodec[T]) Spelling(field codec.Field, data []byte) codec.Spelling {
	e, err := c.open(data)
	if err != nil {
		return codec.Spelling{}
	}
	spelling := payloads.Spelling(field, data[len(e.before):len(data)-len(e.after)])
	spelling.Style += e.style
	spellDecimal(&spelling, e.schema, e.payload)
	for i := range e.schema.Fields {
		if s := &e.schema.Fields[i]; s.Name == fixedDecimal {
			spellDecimal(&spelling, s, gjson.Get(e.payload, gjson.Escape(s.Field)).Raw)
		}
	}
	return spelling
}

// spellDecimal adds the converter's decimal.format, which the schema does not show.
func spellDecimal(spelling *codec.Spelling, s *schema, raw string) {
	switch {
	case s.Name != fixedDecimal:
	case raw == "" || raw == null:
		spelling.Shape++ // A null has no format, so it must not be compared with a key that has one.
	case raw[0] != '"':
		spelling.Style++
	}
}
