package connect

import (
	"slices"
	"strconv"
	"strings"
)

// A tag is what a field's connect tag says. Its logical type holds for what the field points to, and for its elements.
type tag struct {
	logical, scale string
	orZero         bool
}

func parseTag(text string, at place) (t tag, err error) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		digits, isScale := strings.CutPrefix(part, "scale=")
		switch {
		case part == "orzero":
			t.orZero = true
		case isScale:
			t.scale = digits
		case t.logical == "" && slices.Contains([]string{"Date", "Time", "Timestamp", "Decimal"}, part):
			t.logical = connectData + part
		case t.logical == "" && strings.Contains(part, "."):
			t.logical = part
		default:
			return t, at.halt("has %q in its connect tag: give it orzero, and one of Date, Time, Timestamp, Decimal,scale=N or a logical type's full name", part)
		}
	}
	_, hasScale := parseScale(t.scale)
	if isDecimal := t.logical == fixedDecimal; isDecimal != hasScale || isDecimal != (t.scale != "") {
		return t, at.halt(`needs Decimal and a scale together in its tag, as in connect:"Decimal,scale=2"`)
	}
	return t, nil
}

func parseScale(text string) (scale int32, ok bool) {
	n, err := strconv.ParseInt(text, 10, 32)
	return int32(n), err == nil && -maxDigits <= n && n <= maxDigits
}
