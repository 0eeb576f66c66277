package connect

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// These hold any time and any duration, so they are written unless a tag names another.
const (
	zonedTimestamp = debeziumTime + "ZonedTimestamp"
	nanoDuration   = debeziumTime + "NanoDuration"
)

// A clock is a logical type of time: a count of units, since 1970 or since midnight or of a length, or else text in a layout.
type clock struct {
	class  class
	wire   string
	unit   time.Duration
	layout string
}

var clocks = map[string]clock{
	connectData + "Date":            {timeClass, "int32", day, ""},
	connectData + "Timestamp":       {timeClass, "int64", time.Millisecond, ""},
	debeziumTime + "Date":           {timeClass, "int32", day, ""},
	debeziumTime + "Timestamp":      {timeClass, "int64", time.Millisecond, ""},
	debeziumTime + "MicroTimestamp": {timeClass, "int64", time.Microsecond, ""},
	debeziumTime + "NanoTimestamp":  {timeClass, "int64", time.Nanosecond, ""},
	debeziumTime + "IsoDate":        {timeClass, "string", day, "2006-01-02Z07:00"},
	debeziumTime + "IsoTimestamp":   {timeClass, "string", time.Nanosecond, time.RFC3339Nano},
	zonedTimestamp:                  {timeClass, "string", time.Nanosecond, time.RFC3339Nano},

	connectData + "Time":           {durationClass, "int32", time.Millisecond, ""},
	debeziumTime + "Time":          {durationClass, "int32", time.Millisecond, ""},
	debeziumTime + "MicroTime":     {durationClass, "int64", time.Microsecond, ""},
	debeziumTime + "NanoTime":      {durationClass, "int64", time.Nanosecond, ""},
	debeziumTime + "IsoTime":       {durationClass, "string", time.Nanosecond, "15:04:05.999999999Z"},
	debeziumTime + "MicroDuration": {durationClass, "int64", time.Microsecond, ""},
	nanoDuration:                   {durationClass, "int64", time.Nanosecond, ""},
}

func bindClock(s *schema, m *model) reader {
	c := clocks[s.Name]
	if c.class != m.class || c.wire != s.Type {
		return nil
	}
	set := c.setCount
	if c.layout != "" {
		set = c.setText
	}
	return func(raw string, to reflect.Value) error {
		valid, fits := set(raw, to)
		switch {
		case !valid:
			return m.malformed(s)
		case !fits:
			return m.halt("is a %v, which cannot hold this record's %v, as it is infinite or too far off: make it of type %s, with that name in its connect tag", m.goType, s, s.Type)
		}
		return nil
	}
}

// setText sets a time or a duration. It reports whether raw is one of c's, and whether it fits.
func (c clock) setText(raw string, to reflect.Value) (valid, fits bool) {
	text, _ := unquote(raw) // What it refuses is no time.
	t, err := time.ParseInLocation(c.layout, text, time.UTC)
	if err != nil && c.layout == time.RFC3339Nano {
		t, err = time.ParseInLocation(c.layout+":00", text, time.UTC) // Zones of the past have seconds in their offsets.
	}
	switch {
	case err != nil: // Java gives a far year a sign.
		return text == "infinity" || strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-"), false
	case c.class == durationClass:
		to.SetInt(int64(t.Sub(t.Truncate(day))))
	default:
		*to.Addr().Interface().(*time.Time) = t
	}
	return true, true
}

// setCount is like setText, for a count of units.
func (c clock) setCount(raw string, to reflect.Value) (valid, fits bool) {
	n, err := strconv.ParseInt(raw, 10, intBits[c.wire])
	if c.class == durationClass {
		to.SetInt(n * int64(c.unit))
		return err == nil, to.Int()/int64(c.unit) == n
	}
	t := c.timeAt(n)
	*to.Addr().Interface().(*time.Time) = t
	return err == nil, isReal(n, t)
}

func (c clock) timeAt(n int64) time.Time {
	if c.unit == day {
		return time.Unix(n*int64(day/time.Second), 0).UTC()
	}
	perSecond := int64(time.Second / c.unit)
	return time.Unix(n/perSecond, n%perSecond*int64(c.unit)).UTC()
}

// isReal reports whether a count stands for a real time. Debezium writes infinity as a far year,
// and as the end of an int64's range, which it also writes for any time that overflows.
func isReal(n int64, t time.Time) bool {
	return n != math.MinInt64 && n != math.MaxInt64 && hasPlainYear(t)
}

func hasPlainYear(t time.Time) bool { return 0 <= t.Year() && t.Year() <= 9999 }

func (w writer) writeTime(buf []byte, m *model, t time.Time) ([]byte, error) {
	c := clocks[m.schema.Name]
	// Equal instants are one key, and not every reader takes an offset with seconds or of over 18 hours.
	if _, offset := t.Zone(); w.isKey || m.schema.Name != zonedTimestamp || offset%60 != 0 || max(offset, -offset) > 18*60*60 {
		t = t.UTC()
	}
	if !hasPlainYear(t) {
		return nil, m.bad("is a time outside the years 0 to 9999: keep it within them")
	}
	if !t.Truncate(c.unit).Equal(t) {
		return nil, m.tooFine(c)
	}
	if c.layout != "" {
		return append(t.AppendFormat(append(buf, '"'), c.layout), '"'), nil
	}
	n := t.Unix() / int64(day/time.Second)
	if c.unit != day {
		n = t.Unix()*int64(time.Second/c.unit) + int64(t.Nanosecond())/int64(c.unit)
	}
	if !c.timeAt(n).Equal(t) || !isReal(n, t) {
		return nil, m.outOfRange()
	}
	return strconv.AppendInt(buf, n, 10), nil
}

func writeDuration(buf []byte, m *model, d time.Duration) ([]byte, error) {
	c := clocks[m.schema.Name]
	switch {
	case d%c.unit != 0:
		return nil, m.tooFine(c)
	case c.layout == "":
		return writeInt(buf, m, int64(d/c.unit))
	case d < 0 || d >= day:
		return nil, m.outOfRange()
	}
	return append(time.Time{}.Add(d).AppendFormat(append(buf, '"'), c.layout), '"'), nil
}

func (m *model) tooFine(c clock) error {
	return m.halt("is finer than the %s of its connect tag: call Truncate, as it must be a multiple of %v in UTC, or tag it with a finer type", m.schema.Name, c.unit)
}
