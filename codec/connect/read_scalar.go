package connect

import (
	"encoding"
	"encoding/base64"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// bindScalar returns nil if m cannot hold the values of s with their meaning.
func bindScalar(s *schema, m *model) reader {
	switch {
	case m.class == timeClass || m.class == durationClass:
		return bindClock(s, m)
	case m.class == decimalClass:
		return bindDecimal(s, m)
	case m.class == intClass && s.isDecimal() && (m.schema.Name == "" || m.schema.isDecimal()):
		return bindWholeDecimal(s, m)
	case s.Name != m.wantedName() && (s.Type != "string" || m.wantedName() != ""):
		// Text speaks for itself. What a number or bytes mean is in the name, so the app must have asked for that one.
		return nil
	case m.class == boolClass && s.Type == "boolean":
		return bindBool(s, m)
	case (m.class == intClass || m.class == floatClass) && intBits[s.Type] > 0:
		return bindInt(s, m)
	case m.class == floatClass && (s.Type == "float" || s.Type == "double"):
		return bindFloat(s, m)
	case (m.class == stringClass || m.class == textClass) && s.Type == "string":
		return bindString(s, m)
	case m.class == bytesClass && s.Type == "bytes":
		return bindBytes(s, m)
	}
	return nil
}

// wantedName is the logical type whose unconverted values m holds, if any.
func (m *model) wantedName() string {
	if m.schema.isDecimal() {
		return "" // It is an integer, which only travels as a decimal.
	}
	return m.schema.Name
}

func bindBool(s *schema, m *model) reader {
	return func(raw string, to reflect.Value) error {
		if raw != "true" && raw != "false" {
			return m.malformed(s)
		}
		to.SetBool(raw == "true")
		return nil
	}
}

func bindInt(s *schema, m *model) reader {
	bits := intBits[s.Type]
	return func(raw string, to reflect.Value) error {
		n, err := strconv.ParseInt(raw, 10, bits)
		if err != nil {
			return m.malformed(s)
		}
		exact := setInt(to, n)
		if !exact {
			return m.cannotHold(s)
		}
		return nil
	}
}

// setInt sets a number of any kind, and reports whether it holds n exactly.
func setInt(to reflect.Value, n int64) bool {
	switch {
	case to.CanInt():
		to.SetInt(n)
		return to.Int() == n
	case to.CanUint():
		to.SetUint(uint64(n))
		return n >= 0 && to.Uint() == uint64(n)
	}
	to.SetFloat(float64(n))
	return to.Float() < 1<<63 && int64(to.Float()) == n
}

func (m *model) cannotHold(s *schema) error {
	return m.halt("is a %v, which cannot hold this record's %v exactly: make it %s", m.goType, s, goTypeFor(s))
}

// nonFinite has what JsonConverter writes for the floats that JSON lacks.
var nonFinite = map[string]float64{`"NaN"`: math.NaN(), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1)}

func bindFloat(s *schema, m *model) reader {
	bits := map[string]int{"float": 32, "double": 64}[s.Type]
	return func(raw string, to reflect.Value) error {
		if f, found := nonFinite[raw]; found {
			to.SetFloat(f)
			return nil
		}
		f, err := strconv.ParseFloat(raw, bits)
		if err != nil {
			return m.malformed(s)
		}
		to.SetFloat(f)
		if to.Float() != f {
			return m.cannotHold(s)
		}
		return nil
	}
}

func bindString(s *schema, m *model) reader {
	return func(raw string, to reflect.Value) error {
		text, ok := unquote(raw)
		if !ok {
			return m.malformed(s)
		}
		if m.class == stringClass {
			to.SetString(strings.Clone(text)) // The copy lets go of the payload.
			return nil
		}
		err := to.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
		if err != nil { // Its text may quote the value.
			return m.bad("got text that %v's UnmarshalText refuses: mend the record's producer, or make it a string", m.goType)
		}
		return nil
	}
}

func bindBytes(s *schema, m *model) reader {
	return func(raw string, to reflect.Value) error {
		data, ok := parseBytes(raw)
		if !ok {
			return m.malformed(s)
		}
		to.SetBytes(data)
		return nil
	}
}

func parseBytes(raw string) ([]byte, bool) {
	text, ok := unquote(raw)
	data, err := base64.StdEncoding.DecodeString(text)
	return data, ok && err == nil
}
