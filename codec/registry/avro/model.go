package avro

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/wadi-streams/wadi/internal/registry"
)

// Avro's types.
const (
	kindNull, kindBoolean, kindInt, kindLong     = "null", "boolean", "int", "long"
	kindFloat, kindDouble, kindBytes, kindString = "float", "double", "bytes", "string"
	kindRecord, kindEnum, kindFixed              = "record", "enum", "fixed"
	kindArray, kindMap, kindUnion, kindError     = "array", "map", "union", "error"
)

// anyNames takes what Java's serializers do, such as the hyphen in a namespace that Debezium makes of a topic prefix.
var anyNames = avro.WithLaxNames(nil)

// A model is a schema as a graph, in which a name is replaced by what it names.
type model struct {
	library *avro.Schema
	root    *node
	// nodes holds them all, in the order of the schema's text.
	nodes []*node
	named map[string]*node
	// err is set if a name was not found.
	err error
}

// A node is one type.
type node struct {
	*avro.SchemaNode
	kind string
	// name is the full name of a named type, and the kind of any other. A union's branches are known by it.
	name    string
	meaning meaning
	// parts are the types of a record's fields, a union's branches, or the one type of an array's or map's items.
	parts []*node
	// boxed is set for some unions of the codec's own schema: see union.go.
	boxed bool
}

func (n *node) isNamed() bool {
	return n.kind == kindRecord || n.kind == kindEnum || n.kind == kindFixed
}

// isFree reports whether the type's values take no bytes.
func (n *node) isFree(known map[*node]bool) bool {
	if free, seen := known[n]; seen {
		return free
	}
	known[n] = false // A record that holds itself has no values.
	takesBytes := func(part *node) bool { return !part.isFree(known) }
	known[n] = n.kind == kindNull || (n.kind == kindFixed && n.Size == 0) || (n.kind == kindRecord && !slices.ContainsFunc(n.parts, takesBytes))
	return known[n]
}

// parse reads the last of the sources, which may refer to the others.
func parse(sources []registry.Source) (m *model, err error) {
	m = &model{named: map[string]*node{}}
	var known avro.SchemaCache
	for i, source := range sources {
		// One schema may be referred to by the names of several of its types.
		if slices.ContainsFunc(sources[:i], func(earlier registry.Source) bool { return earlier.Text == source.Text }) {
			continue
		}
		if m.library, err = known.Parse(source.Text, anyNames); err != nil {
			return nil, err
		}
		m.root = m.add(m.library.Root(), "")
	}
	return m, m.err
}

// parseWriter ignores defaults. A writer's are never used, and Java lets invalid ones by.
func parseWriter(sources []registry.Source) (*model, error) {
	for i, source := range sources {
		var tree any
		if err := json.Unmarshal([]byte(source.Text), &tree); err != nil {
			return nil, err
		}
		dropDefaults(tree)
		text, err := json.Marshal(tree)
		if err != nil {
			return nil, err
		}
		sources[i].Text = string(text)
	}
	return parse(sources)
}

func dropDefaults(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		delete(tree, "default")
		for _, part := range tree {
			dropDefaults(part)
		}
	case []any:
		for _, part := range tree {
			dropDefaults(part)
		}
	}
}

func (m *model) add(s *avro.SchemaNode, namespace string) *node {
	n := &node{SchemaNode: s, kind: s.Type, name: s.Type, meaning: meaningOf(s)}
	var parts []*avro.SchemaNode
	switch s.Type {
	case kindNull, kindBoolean, kindInt, kindLong, kindFloat, kindDouble, kindBytes, kindString, kindEnum, kindFixed:
	case kindRecord, kindError:
		n.kind = kindRecord
		for i := range s.Fields {
			parts = append(parts, &s.Fields[i].Type)
		}
	case kindArray:
		parts = append(parts, s.Items)
	case kindMap:
		parts = append(parts, s.Values)
	default:
		if s.Branches == nil {
			return m.find(s.Type, namespace)
		}
		for i := range s.Branches {
			parts = append(parts, &s.Branches[i])
		}
	}
	if n.isNamed() {
		n.name = fullName(s.Name, s.Namespace)
		if known := m.named[n.name]; known != nil {
			return known // It is from a schema that this one refers to.
		}
		m.named[n.name], namespace = n, namespaceOf(n.name)
	}
	m.nodes = append(m.nodes, n)
	for _, part := range parts {
		n.parts = append(n.parts, m.add(part, namespace))
	}
	return n
}

// find returns the type that a name means within a namespace.
func (m *model) find(name, namespace string) *node {
	n := cmp.Or(m.named[fullName(name, namespace)], m.named[name])
	if n == nil {
		m.err = fmt.Errorf("type %q is used before it is defined", name)
	}
	return n
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func shortName(full string) string { return full[strings.LastIndex(full, ".")+1:] }

func namespaceOf(full string) string { return full[:max(strings.LastIndex(full, "."), 0)] }

// sameAs reports whether two schemas give the same bytes the same meaning.
func (m *model) sameAs(other *model) bool {
	return bytes.Equal(m.library.Canonical(), other.library.Canonical()) && m.root.meansSame(other.root, map[*node]bool{})
}

// meansSame compares two types of the same structure.
func (n *node) meansSame(other *node, seen map[*node]bool) bool {
	if seen[n] {
		return true
	}
	seen[n] = true
	return n.meaning == other.meaning && slices.EqualFunc(n.parts, other.parts, func(a, b *node) bool { return a.meansSame(b, seen) })
}

// standAlone returns the schema with all that it refers to written into it.
func (m *model) standAlone(own registry.Schema) (registry.Schema, error) {
	whole, err := m.library.Root().Schema(anyNames)
	if err == nil {
		own.Text, own.References = whole.String(), nil
	}
	return own, err
}

// defaultOf returns the encoding of a field's default.
func defaultOf(field avro.SchemaField) ([]byte, error) {
	holder := avro.SchemaNode{Type: kindRecord, Name: "WadiDefault", Fields: []avro.SchemaField{field}}
	schema, err := holder.Schema(anyNames)
	if err != nil {
		return nil, err
	}
	return schema.Encode(map[string]any{})
}
