package avro

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/avro"

	"github.com/wadi-streams/wadi/internal/registry"
)

// bind boxes the unions that need it, and returns the schema with which the library is to handle Go values.
func bind(m *model, branches []registry.Branch) (*avro.Schema, error) {
	unions, err := boxUnions(m, branches)
	if err != nil || len(unions) == 0 {
		return m.library, err
	}
	b := binder{boxes: map[*node]string{}, options: []avro.SchemaOpt{anyNames}}
	for i, u := range unions {
		b.boxes[u.node] = fmt.Sprint("wadi-box-", i)
		b.options = append(b.options, avro.CustomType{LogicalType: b.boxes[u.node], AvroType: kindBytes, Encode: u.encode, Decode: u.decode})
	}
	for _, u := range unions {
		whole := b.spell(u.node, map[*node]bool{})
		if u.whole, err = whole.Schema(b.options...); err != nil {
			return nil, err
		}
		u.branches = make([]*avro.Schema, len(u.parts))
		for i, branch := range u.parts {
			if u.branches[i], err = b.schema(branch); err != nil {
				return nil, err
			}
		}
	}
	return b.schema(m.root)
}

func boxUnions(m *model, branches []registry.Branch) (unions []*union, err error) {
	used := map[registry.Branch]bool{}
	for _, n := range m.nodes {
		if n.kind != kindUnion {
			continue
		}
		u := &union{node: n, goTypes: make([]reflect.Type, len(n.parts))}
		// In an optional value, nothing has to be told apart.
		isOptional := len(n.parts) == 2 && n.null() >= 0
		for i, part := range n.parts {
			given, found := branchNamed(branches, part)
			if !found || (isOptional && !part.isNamed()) {
				continue
			}
			if given.Type.Kind() == reflect.Interface || u.branchOfType(given.Type) >= 0 {
				return nil, fmt.Errorf("give avro.Branch a concrete Go type of its own for each branch of %s", n.describe())
			}
			u.goTypes[i], used[given], n.boxed = given.Type, true, true
		}
		n.boxed = n.boxed || n.hasSeveralMaps()
		if n.boxed {
			unions = append(unions, u)
		}
	}
	for _, given := range branches {
		if !used[given] {
			return nil, fmt.Errorf("avro.Branch names %q, which is no branch of a union in the schema, or has a type already", given.Name)
		}
	}
	return unions, nil
}

func branchNamed(branches []registry.Branch, n *node) (registry.Branch, bool) {
	for _, name := range []string{n.name, shortName(n.name)} {
		if i := slices.IndexFunc(branches, func(given registry.Branch) bool { return given.Name == name }); i >= 0 {
			return branches[i], true
		}
	}
	return registry.Branch{}, false
}

// A binder writes schemas in which each boxed union is a box.
type binder struct {
	// boxes holds the logical type by which the library knows each.
	boxes   map[*node]string
	options []avro.SchemaOpt
}

func (b binder) schema(n *node) (*avro.Schema, error) {
	spelled := b.part(n, map[*node]bool{})
	return spelled.Schema(b.options...)
}

func (b binder) part(n *node, defined map[*node]bool) avro.SchemaNode {
	box := avro.SchemaNode{Type: kindBytes, LogicalType: b.boxes[n]}
	switch {
	case n.boxed && n.null() >= 0:
		return avro.SchemaNode{Type: kindUnion, Branches: []avro.SchemaNode{{Type: kindNull}, box}}
	case n.boxed:
		return box
	case defined[n]:
		return avro.SchemaNode{Type: n.name}
	}
	return b.spell(n, defined)
}

func (b binder) spell(n *node, defined map[*node]bool) avro.SchemaNode {
	s := avro.SchemaNode{Type: n.kind, LogicalType: n.LogicalType, Precision: n.Precision, Scale: n.Scale, Symbols: n.Symbols, Size: n.Size}
	if n.isNamed() {
		s.Name, defined[n] = n.name, true
	}
	for i, part := range n.parts {
		spelled := b.part(part, defined)
		switch n.kind {
		case kindRecord:
			field := avro.SchemaField{Name: n.Fields[i].Name, Type: spelled}
			// A default fills in for what a map lacks. One that may be, or hold, a boxed value has no place in this schema.
			if given := n.Fields[i]; given.HasDefault && (given.Default == nil || !part.holdsBox(map[*node]bool{})) {
				field.Default, field.HasDefault = given.Default, true
			}
			s.Fields = append(s.Fields, field)
		case kindUnion:
			s.Branches = append(s.Branches, spelled)
		case kindArray:
			s.Items = &spelled
		case kindMap:
			s.Values = &spelled
		}
	}
	return s
}

func (n *node) holdsBox(seen map[*node]bool) bool {
	if seen[n] {
		return false
	}
	seen[n] = true
	return n.boxed || slices.ContainsFunc(n.parts, func(part *node) bool { return part.holdsBox(seen) })
}
