package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/wadi-streams/wadi/codec"
)

const (
	maxSchemaBytes = 1 << 20
	// maxDepth is the limit of encoding/json.
	maxDepth = 10_000
)

var (
	errNotJSON = fmt.Errorf("it is not valid JSON, or is nested over %d deep: check that its producer uses Connect's JsonConverter", maxDepth)
	errPlain   = errors.New(`it is not Connect's envelope of just a "schema" and a "payload": set schemas.enable=true on its producer's converter, or read plain JSON with codec.JSON`)
	errNoTypes = errors.New("its envelope's schema is null, so the meaning of its values is unknown: have its connector give a schema, or read it with codec.JSON")
)

// An envelope is a record, taken apart. Its payload is valid JSON, with no space around it.
type envelope struct {
	*plan
	payload string
}

// A frame is the text of an envelope around its payload.
type frame struct{ before, after string }

func (c *jsonCodec[T]) open(data []byte) (envelope, error) {
	if c.mistake != nil {
		return envelope{}, c.mistake
	}
	if e, ok := c.plans.cut(data); ok {
		return e, nil
	}
	around, schemaText, payload, err := split(string(data))
	if err != nil {
		return envelope{}, err
	}
	p := c.plans.find(around)
	if p == nil {
		s, err := parseSchema(schemaText)
		if err != nil {
			return envelope{}, err
		}
		p = newPlan(around, s, c.model)
		c.plans.add(p)
	}
	c.plans.remember(p)
	return envelope{p, payload}, nil
}

// cut returns the payload of an envelope that has this frame.
func (f frame) cut(data []byte) (payload string, ok bool) {
	start, end := len(f.before), len(data)-len(f.after)
	if start >= end || string(data[:start]) != f.before || string(data[end:]) != f.after {
		return "", false
	}
	payload = string(data[start:end])
	return payload, payload[0] > ' ' && payload[len(payload)-1] > ' ' && isJSON(payload)
}

func split(text string) (around frame, schemaText, payload string, err error) {
	if !isJSON(text) {
		return frame{}, "", "", errNotJSON
	}
	members := 0
	for name, value := range gjson.Parse(text).All() {
		members++
		switch name.Str {
		case "schema":
			schemaText = value.Raw
		case "payload":
			payload, around = value.Raw, frame{text[:value.Index], text[value.Index+len(value.Raw):]}
		}
	}
	switch {
	case members != 2 || schemaText == "" || payload == "":
		err = errPlain
	case schemaText == null:
		err = errNoTypes
	case len(text)-len(payload) > maxSchemaBytes:
		err = fmt.Errorf("its schema is over the limit of %d bytes: have its connector leave out some columns", maxSchemaBytes)
	}
	return around, schemaText, payload, err
}

// isJSON keeps what may be deeply nested from the faster library, which would recurse without a limit.
func isJSON(text string) bool {
	if len(text) > maxDepth && strings.Count(text, "[")+strings.Count(text, "{") > maxDepth {
		return json.Valid([]byte(text))
	}
	return gjson.Valid(text)
}

var schemas = codec.JSON[schema]()

func parseSchema(text string) (*schema, error) {
	s, err := schemas.Decode(context.Background(), codec.Field{}, []byte(text))
	if err != nil || !s.isValid() {
		return nil, errors.New(`its envelope's "schema" is not a Connect schema: mend its producer`)
	}
	return &s, nil
}
