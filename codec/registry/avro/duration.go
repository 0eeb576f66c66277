package avro

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/wadi-streams/wadi/internal/registry"
)

// durations finds a [time.Duration] that is to hold one of Debezium's types of time.
// The library knows only Avro's logical types, and would take the number for nanoseconds.
type durations struct {
	branches []registry.Branch
	seen     map[held]bool
}

// held is a type of the schema, and the Go type that holds it.
type held struct {
	*node
	by reflect.Type
}

func (d durations) check(h held) (err error) {
	h.by = pointedAt(h.by)
	if d.seen[h] {
		return nil
	}
	d.seen[h] = true
	switch kind := h.by.Kind(); {
	case h.kind == kindUnion:
		for _, part := range h.parts {
			given, _ := branchNamed(d.branches, part)
			if kind != reflect.Interface || given.Type == nil {
				given.Type = h.by
			}
			err = cmp.Or(err, d.check(held{part, given.Type}))
		}
	case h.kind == kindRecord && kind == reflect.Struct:
		return d.fields(h)
	case (h.kind == kindArray || h.kind == kindMap) && (kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map):
		return d.check(held{h.parts[0], h.by.Elem()})
	case h.by == reflect.TypeFor[time.Duration]() && h.LogicalType == "":
		name, _ := h.Props["connect.name"].(string)
		if strings.HasPrefix(name, "io.debezium.time.") && !strings.Contains(name, "Nano") {
			return fmt.Errorf(`a time.Duration would take %s for nanoseconds: use an int64, or in your schema give it Avro's "logicalType", such as "time-micros"`, name)
		}
	}
	return err
}

func (d durations) fields(h held) (err error) {
	for _, field := range reflect.VisibleFields(h.by) {
		name, options, _ := strings.Cut(field.Tag.Get("avro"), ",")
		i := slices.IndexFunc(h.Fields, func(f avro.SchemaField) bool { return f.Name == cmp.Or(name, field.Name) })
		switch {
		case strings.Contains(options, "inline"):
			err = d.check(held{h.node, field.Type})
		case i >= 0:
			err = d.check(held{h.parts[i], field.Type})
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}
