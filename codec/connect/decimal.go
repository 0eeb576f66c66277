package connect

import (
	"math/big"
	"reflect"
	"strconv"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
)

// A decimal is a whole number in two's complement, and its scale: how many of its digits lie after the point.
const (
	// fixedDecimal has its scale in the schema. Under decimal.format=numeric, it is a JSON number.
	fixedDecimal = connectData + "Decimal"
	// variableDecimal has its scale in each value.
	variableDecimal = "io.debezium.data.VariableScaleDecimal"
	// maxDigits bounds a decimal's digits and its scale, as arithmetic takes time and memory in their measure.
	maxDigits = 10_000
)

var (
	decimalType           = reflect.TypeFor[decimal.Decimal]()
	variableDecimalFields = []schema{{Type: "int32", Field: "scale"}, {Type: "bytes", Field: "value"}}
)

func (s *schema) isDecimal() bool {
	return s.Name == fixedDecimal || s.Name == variableDecimal
}

func isBounded(d decimal.Decimal) bool {
	return -maxDigits <= d.Exponent() && d.Exponent() <= maxDigits && d.NumDigits() <= maxDigits
}

// decimalParser returns nil if the values of s are not exact numbers.
func decimalParser(s *schema) func(raw string) (decimal.Decimal, bool) {
	switch {
	case s.Name == fixedDecimal:
		scale, hasScale := parseScale(s.Parameters["scale"])
		return func(raw string) (decimal.Decimal, bool) {
			if raw[0] != '"' {
				return parseDigits(raw)
			}
			d, ok := parseUnscaled(raw, scale)
			return d, ok && hasScale
		}
	case s.Name == variableDecimal:
		return func(raw string) (decimal.Decimal, bool) {
			scale, hasScale := parseScale(gjson.Get(raw, "scale").Raw)
			d, ok := parseUnscaled(gjson.Get(raw, "value").Raw, scale)
			return d, ok && hasScale && raw[0] == '{'
		}
	case s.Name == "" && s.Type == "string": // As under Debezium's decimal.handling.mode=string.
		return func(raw string) (decimal.Decimal, bool) {
			text, _ := unquote(raw) // What it refuses is no number.
			return parseDigits(text)
		}
	case s.Name == "" && intBits[s.Type] > 0:
		return func(raw string) (decimal.Decimal, bool) {
			n, err := strconv.ParseInt(raw, 10, intBits[s.Type])
			return decimal.NewFromInt(n), err == nil
		}
	}
	return nil
}

func parseDigits(text string) (decimal.Decimal, bool) {
	if len(text) > 3*maxDigits {
		return decimal.Decimal{}, false
	}
	d, err := decimal.NewFromString(text)
	return d, err == nil
}

func parseUnscaled(raw string, scale int32) (decimal.Decimal, bool) {
	data, ok := parseBytes(raw)
	if !ok || len(data) == 0 || len(data) > maxDigits {
		return decimal.Decimal{}, false
	}
	n := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return decimal.NewFromBigInt(n, -scale), true
}

// decimalReader gives each decimal of s to set. It is nil if s has none.
func decimalReader(s *schema, m *model, set func(decimal.Decimal, reflect.Value) error) reader {
	parse := decimalParser(s)
	if parse == nil {
		return nil
	}
	return func(raw string, to reflect.Value) error {
		d, ok := parse(raw)
		if !ok || !isBounded(d) {
			return m.bad("got a %v that is not a decimal of at most %d digits: mend the record's producer", s, maxDigits)
		}
		return set(d, to)
	}
}

func bindDecimal(s *schema, m *model) reader {
	return decimalReader(s, m, func(d decimal.Decimal, to reflect.Value) error {
		*to.Addr().Interface().(*decimal.Decimal) = d
		return nil
	})
}

// bindWholeDecimal reads into an integer, as ids that a database keeps as decimals need.
func bindWholeDecimal(s *schema, m *model) reader {
	if scale, _ := parseScale(s.Parameters["scale"]); scale > 0 {
		return nil // Whoever reads 12.00 into an integer may well expect 1200.
	}
	return decimalReader(s, m, func(d decimal.Decimal, to reflect.Value) error {
		switch n := d.BigInt(); {
		case !d.IsInteger():
		case to.CanInt() && n.IsInt64() && !to.OverflowInt(n.Int64()):
			to.SetInt(n.Int64())
			return nil
		case to.CanUint() && n.IsUint64() && !to.OverflowUint(n.Uint64()):
			to.SetUint(n.Uint64())
			return nil
		}
		return m.cannotHold(s)
	})
}

func (w writer) writeDecimal(buf []byte, m *model, d decimal.Decimal) ([]byte, error) {
	if m.schema.Name == fixedDecimal && isBounded(d) {
		scale, _ := parseScale(m.schema.Parameters["scale"])
		rounded := d.Round(scale)
		if !rounded.Equal(d) {
			return nil, m.halt("has more digits after the point than the %d of its connect tag: round it, or raise the scale", scale)
		}
		d = rounded
	} else if w.isKey && isBounded(d) {
		d = d.Normalize() // 1.0 and 1.00 are one key.
	}
	switch {
	case !isBounded(d):
		return nil, m.bad("has over %d digits: round it", maxDigits)
	case m.schema.Name == fixedDecimal:
		return appendBytes(buf, twosComplement(d.Coefficient())), nil
	}
	buf = strconv.AppendInt(append(buf, `{"scale":`...), -int64(d.Exponent()), 10)
	return append(appendBytes(append(buf, `,"value":`...), twosComplement(d.Coefficient())), '}'), nil
}

// twosComplement returns the fewest bytes that hold n and its sign, as Java's BigInteger does. It changes n.
func twosComplement(n *big.Int) []byte {
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	data := n.FillBytes(make([]byte, n.BitLen()/8+1))
	if negative {
		for i := range data {
			data[i] = ^data[i]
		}
	}
	return data
}
