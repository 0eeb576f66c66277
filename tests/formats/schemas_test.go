package formats

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A schema is an Avro type. A named one may be in several places, and within itself.
type schema struct {
	kind, logical    string
	name, namespace  string
	aliases          []string
	precision, scale int
	size             int
	symbols          []string
	fallback         string
	fields           []field
	// parts are a union's branches, or the items of an array or map.
	parts []*schema
}

type field struct {
	name       string
	aliases    []string
	of         *schema
	hasDefault bool
}

// A dealer draws a writer's schema, and makes a reader's of it by the changes that people make, wise or not.
type dealer struct {
	*rand.Rand
	names int
	// done holds the finished named types, and open the records that are still being drawn.
	done, open []*schema
	evolved    map[*schema]*schema
	// rarely is the odds against each change.
	rarely int
}

func drawPair(r *rand.Rand) (writer, reader string) {
	d := &dealer{Rand: r, evolved: map[*schema]*schema{}, rarely: 3 + r.IntN(10)}
	w := d.record(0)
	if d.oneIn(5) {
		w = d.draw(0)
	}
	d.done = nil // The reader's new types must not bring in the writer's.
	return w.text(), d.evolve(w, false).text()
}

func (d *dealer) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d *dealer, from ...T) T { return from[d.IntN(len(from))] }

func (d *dealer) newName(prefix string) string {
	d.names++
	return fmt.Sprint(prefix, d.names)
}

func (d *dealer) named(kind string) *schema {
	return &schema{kind: kind, name: d.newName("T"), namespace: pick(d, "shop", "bank.eu")}
}

var timestamps = []string{"timestamp-millis", "timestamp-micros", "local-timestamp-millis", "local-timestamp-micros"}

func (d *dealer) primitive() *schema {
	return &schema{kind: pick(d, "null", "boolean", "int", "long", "float", "double", "string", "bytes")}
}

func (d *dealer) draw(depth int) (s *schema) {
	switch n := d.IntN(18); {
	case n < 6 || depth > 3:
		return d.primitive()
	case n == 6:
		return pick(d, &schema{kind: "int", logical: pick(d, "date", "time-millis")}, &schema{kind: "long", logical: pick(d, timestamps...)})
	case n == 7:
		s = pick(d, &schema{kind: "bytes"}, d.named("fixed"))
		s.logical, s.precision, s.scale, s.size = "decimal", 6+d.IntN(3), d.IntN(4), 8
		return s
	case n == 8:
		s = d.named("enum")
		s.symbols = []string{"A", "B", "C", "D"}[:1+d.IntN(4)]
	case n == 9:
		s = d.named("fixed")
		s.size = 1 + d.IntN(3)
	case n == 10:
		return &schema{kind: pick(d, "array", "map"), parts: []*schema{d.draw(depth + 1)}}
	case n == 11 && len(d.done) > 0:
		return pick(d, d.done...)
	case n == 12 && len(d.open) > 0:
		again := pick(d, d.open...)
		return pick(d, &schema{kind: "array", parts: []*schema{again}}, union(&schema{kind: "null"}, again))
	case n < 15:
		return d.record(depth + 1)
	default:
		s = union(d.draw(depth + 1))
		for range 1 + d.IntN(3) {
			s = union(s, pick(d, d.draw, d.record)(depth+1))
		}
		return s
	}
	d.done = append(d.done, s)
	return s
}

// record gives fields few names, so that one record often fits where another is meant.
func (d *dealer) record(depth int) *schema {
	s := d.named("record")
	d.open = append(d.open, s)
	for _, name := range []string{"id", "why", "at", "cents"}[:d.IntN(5)] {
		s.fields = append(s.fields, field{name: name, of: d.draw(depth + 1)})
	}
	d.open, d.done = d.open[:len(d.open)-1], append(d.done, s)
	return s
}

// union leaves out what Avro forbids: a union in a union, and two branches of one name.
// A record that is still being drawn stays behind a null, so that values can end.
func union(parts ...*schema) *schema {
	s := &schema{kind: "union"}
	for _, part := range parts {
		branches := []*schema{part}
		if part.kind == "union" {
			branches = part.parts
		}
		for _, branch := range branches {
			if !slices.ContainsFunc(s.parts, func(other *schema) bool { return other.branchName() == branch.branchName() }) {
				s.parts = append(s.parts, branch)
			}
		}
	}
	return s
}

func (s *schema) branchName() string {
	if s.name == "" {
		return s.kind
	}
	return s.namespace + "." + s.name
}

func (d *dealer) evolve(w *schema, inUnion bool) *schema {
	r := d.change(w)
	switch {
	case inUnion:
	case d.oneIn(2 * d.rarely):
		return union(d.primitive(), r)
	case d.oneIn(8 * d.rarely):
		return d.primitive()
	case r.kind == "union" && d.oneIn(d.rarely):
		return pick(d, r.parts...)
	}
	return r
}

func (d *dealer) change(w *schema) *schema {
	if r := d.evolved[w]; r != nil {
		return r
	}
	r := new(*w)
	r.parts, r.fields = nil, nil
	if w.name != "" {
		d.evolved[w] = r
		d.rename(r)
	}
	for _, part := range w.parts {
		if w.kind != "union" || len(r.parts) == 0 || !d.oneIn(d.rarely) {
			r.parts = append(r.parts, d.evolve(part, w.kind == "union"))
		}
	}
	switch {
	case w.kind == "record":
		d.changeFields(w, r)
	case w.kind == "union":
		sometimesShuffle(d, r.parts)
		return union(r)
	case !d.oneIn(max(d.rarely/3, 1)):
	case w.kind == "enum":
		r.symbols = []string{"D", "B", "E", "A", "C"}[d.IntN(2) : 2+d.IntN(4)]
		r.fallback = pick(d, "", r.symbols[0])
	case w.logical == "decimal":
		r.precision, r.scale = 6+d.IntN(3), d.IntN(4)
	case w.kind == "fixed":
		r.size = 1 + d.IntN(3)
	case w.kind == "long":
		return pick(d, &schema{kind: "long", logical: pick(d, timestamps...)}, &schema{kind: pick(d, "long", "int", "float", "double")})
	case w.logical == "time-millis":
		return &schema{kind: "long", logical: "time-micros"}
	case w.kind == "int" || w.kind == "float":
		return &schema{kind: pick(d, "long", "float", "double")}
	case w.kind == "string" || w.kind == "bytes":
		return &schema{kind: pick(d, "string", "bytes")}
	}
	return r
}

func (d *dealer) rename(r *schema) {
	switch {
	case d.oneIn(2 * d.rarely):
		r.aliases, r.name = []string{r.branchName()}, d.newName("T")
	case d.oneIn(4 * d.rarely):
		r.name = d.newName("T")
	case r.kind == "record" && d.oneIn(2*d.rarely):
		r.namespace = "moved"
	}
}

func (d *dealer) changeFields(w, r *schema) {
	for _, f := range w.fields {
		if d.oneIn(2 * d.rarely) {
			continue
		}
		f.of = d.evolve(f.of, false)
		// Java ignores the aliases of fields unless it knows their record by its full name.
		if d.oneIn(2*d.rarely) && (r.branchName() == w.branchName() || r.aliases != nil) {
			f.aliases, f.name = []string{f.name}, d.newName("f")
		}
		r.fields = append(r.fields, f)
	}
	for d.oneIn(d.rarely) {
		r.fields = append(r.fields, field{name: d.newName("f"), of: d.draw(2), hasDefault: !d.oneIn(6)})
	}
	sometimesShuffle(d, r.fields)
}

func sometimesShuffle[T any](d *dealer, all []T) {
	if d.oneIn(3) {
		d.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
}

type object = map[string]any

func (s *schema) text() string { return string(must(json.Marshal(s.tree(map[*schema]bool{})))) }

func (s *schema) tree(defined map[*schema]bool) any {
	if defined[s] {
		return s.branchName()
	}
	defined[s] = s.name != ""
	tree, parts, fields := object{"type": s.kind}, []any{}, []any{}
	put := func(tree object, name string, value any, present bool) {
		if present {
			tree[name] = value
		}
	}
	for _, part := range s.parts {
		parts = append(parts, part.tree(defined))
	}
	for _, f := range s.fields {
		one := object{"name": f.name, "type": f.of.tree(defined)}
		put(one, "aliases", f.aliases, f.aliases != nil)
		if f.hasDefault {
			one["default"] = f.of.example(0)
		}
		fields = append(fields, one)
	}
	switch s.kind {
	case "union":
		return parts
	case "array":
		tree["items"] = parts[0]
	case "map":
		tree["values"] = parts[0]
	}
	put(tree, "name", s.name, s.name != "")
	put(tree, "namespace", s.namespace, s.name != "")
	put(tree, "aliases", s.aliases, s.aliases != nil)
	put(tree, "fields", fields, s.kind == "record")
	put(tree, "symbols", s.symbols, s.kind == "enum")
	put(tree, "default", s.fallback, s.fallback != "")
	put(tree, "size", s.size, s.kind == "fixed")
	put(tree, "logicalType", s.logical, s.logical != "")
	put(tree, "precision", s.precision, s.logical == "decimal")
	put(tree, "scale", s.scale, s.logical == "decimal")
	return tree
}

// example returns a value as a default is written.
func (s *schema) example(depth int) any {
	switch s.kind {
	case "record":
		values := object{}
		for _, f := range s.fields {
			values[f.name] = f.of.example(depth + 1)
		}
		return values
	case "array":
		if depth > 1 {
			return []any{}
		}
		return []any{s.parts[0].example(depth + 1)}
	case "map":
		return object{"k": s.parts[0].example(depth + 1)}
	case "union":
		return s.parts[0].example(depth + 1)
	case "enum":
		return s.symbols[len(s.symbols)-1]
	case "fixed":
		return strings.Repeat("\x00", s.size-1) + "é"
	}
	return object{"boolean": true, "int": 7, "long": -7, "float": 0.5, "double": 0.1, "string": "é", "bytes": "é"}[s.kind]
}
