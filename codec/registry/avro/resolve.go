package avro

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/wadi-streams/wadi/internal/registry"
)

// plan returns the step that rewrites a writer's data as a reader's. It follows the specification
// as Java does: what cannot be resolved fails only the records that hold it. Unlike Java, it
// also fails what would come out as another value: a record of another name, or a number that changes.
//
// Its output is normal: arrays and maps are one block, and maps are sorted.
func plan(writer, reader *node, mode boxMode) step {
	return planner{mode, map[[2]*node]*step{}}.resolve(writer, reader)
}

type planner struct {
	mode boxMode
	// records holds the steps made so far, and those being made for a record that holds itself.
	records map[[2]*node]*step
}

func refuse(format string, args ...any) step {
	err := fmt.Errorf(format, args...)
	return func(c *cursor) { c.fail(err) }
}

func mismatch(w, r *node) step {
	return refuse("it holds %s where the app's schema has %s", w.describe(), r.describe())
}

func (p planner) resolve(w, r *node) step {
	switch {
	case w.kind == kindUnion:
		return p.mode.wrap(w, p.fromUnion(w, r))
	case r.kind == kindUnion:
		return p.toUnion(w, r, nil)
	case w.isNamed() && nameFit(w, r) == registry.NoFit:
		return mismatch(w, r)
	case w.kind == kindRecord:
		return p.record(w, r)
	case w.kind == kindEnum:
		return enum(w, r)
	case w.kind == kindArray && r.kind == kindArray:
		return array(p.resolve(w.parts[0], r.parts[0]))
	case w.kind == kindMap && r.kind == kindMap:
		return sortedMap(p.resolve(w.parts[0], r.parts[0]))
	}
	return scalar(w, r)
}

// nameFit compares named types. The specification lets them match without their namespaces.
func nameFit(w, r *node) registry.Fit {
	switch {
	case w.kind != r.kind:
		return registry.NoFit
	case w.name == r.name || slices.ContainsFunc(r.Aliases, func(alias string) bool { return fullName(alias, namespaceOf(r.name)) == w.name }):
		return registry.ExactFit
	case shortName(w.name) == shortName(r.name) || slices.Contains(r.Aliases, shortName(w.name)):
		return registry.LooseFit
	}
	return registry.NoFit
}

// isOneOfSeveral reports whether only its namespace tells a branch from another of the writer's that the reader would take too.
func isOneOfSeveral(w, r *node, branches []*node) bool {
	return w.isNamed() && nameFit(w, r) == registry.LooseFit &&
		slices.ContainsFunc(branches, func(other *node) bool { return other != w && nameFit(other, r) != registry.NoFit })
}

func (p planner) fromUnion(w, r *node) step {
	branches := make([]step, len(w.parts))
	for i, branch := range w.parts {
		switch {
		case r.kind == kindUnion:
			branches[i] = p.toUnion(branch, r, w.parts)
		case isOneOfSeveral(branch, r, w.parts):
			branches[i] = mismatch(branch, r)
		default:
			branches[i] = p.resolve(branch, r)
		}
	}
	return func(c *cursor) {
		if i, ok := c.index(len(branches)); ok {
			c.nested(branches[i])
		}
	}
}

func (p planner) toUnion(w, r *node, siblings []*node) step {
	i := branchFor(w, r)
	if i < 0 || isOneOfSeveral(w, r.parts[i], siblings) {
		return mismatch(w, r)
	}
	value := p.resolve(w, r.parts[i])
	return func(c *cursor) {
		c.putLong(int64(i))
		value(c)
	}
}

// branchFor returns the branch of a reader's union that takes a writer's type, or -1.
func branchFor(w, union *node) int {
	if i := slices.IndexFunc(union.parts, func(r *node) bool { return r.kind == w.kind && r.name == w.name }); i >= 0 {
		return i
	}
	if !w.isNamed() {
		return slices.IndexFunc(union.parts, func(r *node) bool { return promotes(w, r) })
	}
	for _, fit := range []registry.Fit{registry.ExactFit, registry.LooseFit} {
		fits := func(r *node) bool { return nameFit(w, r) == fit }
		if i := slices.IndexFunc(union.parts, fits); i >= 0 && !slices.ContainsFunc(union.parts[i+1:], fits) {
			return i
		}
	}
	return -1
}

func (p planner) record(w, r *node) step {
	if made := p.records[[2]*node{w, r}]; made != nil {
		return func(c *cursor) { (*made)(c) }
	}
	made := new(step)
	p.records[[2]*node{w, r}] = made
	*made = p.fields(w, r)
	return *made
}

// A move fills one of the reader's fields, or with no place drops one of the writer's.
type move struct {
	name  string
	value step
	place int
}

const dropped = -1

func (p planner) fields(w, r *node) step {
	var moves []move
	places := placesOf(w, r)
	for i, field := range w.Fields {
		to := w.parts[i]
		if places[i] != dropped {
			to = r.parts[places[i]]
		}
		moves = append(moves, move{field.Name, p.resolve(w.parts[i], to), places[i]})
	}
	for place, field := range r.Fields {
		if slices.Contains(places, place) {
			continue
		}
		if !field.HasDefault {
			return refuse("its %s lacks field %q, which has no default in the app's schema", w.name, field.Name)
		}
		value, err := defaultOf(field)
		if err != nil {
			return refuse("the default of field %q cannot be used: %w", field.Name, err)
		}
		moves = append(moves, move{field.Name, func(c *cursor) { c.out = append(c.out, value...) }, place})
	}
	return moveAll(moves, len(r.Fields))
}

// placesOf returns the reader's field for each of the writer's: that of the same name, or else one with that alias.
func placesOf(w, r *node) []int {
	written := map[string]int{}
	for i, field := range w.Fields {
		written[field.Name] = i
	}
	places := slices.Repeat([]int{dropped}, len(w.Fields))
	claim := func(place int, name string) {
		if i, found := written[name]; found && places[i] == dropped && !slices.Contains(places, place) {
			places[i] = place
		}
	}
	for place, field := range r.Fields {
		claim(place, field.Name)
	}
	for place, field := range r.Fields {
		for _, alias := range field.Aliases {
			claim(place, alias)
		}
	}
	return places
}

func moveAll(moves []move, fields int) step {
	kept := slices.DeleteFunc(slices.Clone(moves), func(m move) bool { return m.place == dropped })
	inOrder := slices.IsSortedFunc(kept, func(a, b move) int { return a.place - b.place })
	return func(c *cursor) {
		start, base := len(c.out), len(c.spans)
		c.spans = slices.Grow(c.spans, fields)[:base+fields]
		for _, m := range moves {
			from := len(c.out)
			c.nested(m.value)
			switch {
			case c.err != nil:
				c.path = strings.TrimSuffix(m.name+"."+c.path, ".")
				return
			case m.place == dropped:
				c.out = c.out[:from]
			default:
				c.spans[base+m.place] = span{from, len(c.out)}
			}
		}
		if !inOrder {
			c.arrange(start, c.spans[base:])
		}
		c.spans = c.spans[:base]
	}
}

func enum(w, r *node) step {
	symbols := make([]int, len(w.Symbols))
	for i, symbol := range w.Symbols {
		symbols[i] = slices.Index(r.Symbols, symbol)
		if symbols[i] < 0 && r.HasEnumDefault {
			symbols[i] = slices.Index(r.Symbols, r.EnumDefault)
		}
	}
	unknown := refuse("it holds a symbol that the app's enum %s lacks, and that has no default", r.name)
	return func(c *cursor) {
		switch i, ok := c.index(len(symbols)); {
		case !ok:
		case symbols[i] < 0:
			unknown(c)
		default:
			c.putLong(int64(symbols[i]))
		}
	}
}

func array(item step) step {
	return func(c *cursor) {
		start := len(c.out)
		count := c.items(item)
		c.endBlock(start, count)
	}
}

// endBlock makes one block of the items written since start.
func (c *cursor) endBlock(start int, count int64) {
	if count > 0 {
		c.insertLong(start, count)
	}
	c.putLong(0)
}

func sortedMap(value step) step {
	entry := func(c *cursor) {
		from := len(c.out)
		c.putBytes(c.bytes())
		value(c)
		c.spans = append(c.spans, span{from, len(c.out)})
	}
	return func(c *cursor) {
		start, base := len(c.out), len(c.spans)
		c.items(entry)
		if c.err != nil {
			return
		}
		keyOf := func(s span) []byte { return (&cursor{in: c.out[s.start:s.end]}).bytes() }
		entries := c.spans[base:]
		// Of two entries with one key, the later counts.
		slices.Reverse(entries)
		slices.SortStableFunc(entries, func(a, b span) int { return bytes.Compare(keyOf(a), keyOf(b)) })
		entries = slices.CompactFunc(entries, func(a, b span) bool { return bytes.Equal(keyOf(a), keyOf(b)) })
		c.arrange(start, entries)
		c.spans = c.spans[:base]
		c.endBlock(start, int64(len(entries)))
	}
}

func (n *node) describe() string {
	if n.kind == kindUnion {
		var names []string
		for _, branch := range n.parts {
			names = append(names, branch.describe())
		}
		return "[" + strings.Join(names, ", ") + "]"
	}
	text := n.name
	if n.kind == kindFixed {
		text += fmt.Sprintf(" of %d bytes", n.Size)
	}
	if n.meaning.family != "" {
		text += " (" + n.meaning.family + ")"
	}
	return text
}
