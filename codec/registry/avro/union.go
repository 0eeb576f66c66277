package avro

import (
	"encoding/binary"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/avro"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/registry"
)

// Branch gives a Go type to each branch of the schema's unions that has the given name: a named type's, with or
// without its namespace, or else one such as "string". The union's field has the type any, and holds a B.
// If the whole schema is the union, the codec's type may be any interface that B implements.
func Branch[B any](name string) registry.Option {
	return func(o *registry.Options) {
		o.Branches = append(o.Branches, registry.Branch{Name: name, Type: reflect.TypeFor[B]()})
	}
}

// BranchKey is where a map[string]any has the name of its branch, if it is from a union of several
// records, or of a record and a map, and has no [Branch]. No Avro field can have this name.
const BranchKey = "$branch"

// A union converts between Go values and the data of a union whose branch the library would
// have to guess: it takes the first that a value fits. Such a union is boxed. The library sees
// it as bytes, which hold the branch's index and its value, and hands those to this type.
type union struct {
	*node
	// goTypes has nil for a branch that was given none.
	goTypes []reflect.Type
	// whole is the library's schema for the union itself, and branches has that of each branch.
	whole    *avro.Schema
	branches []*avro.Schema
}

func (n *node) isLikeMap() bool { return n.kind == kindRecord || n.kind == kindMap }

// hasSeveralMaps reports whether a map[string]any could be more than one of a union's branches.
func (n *node) hasSeveralMaps() bool {
	first := slices.IndexFunc(n.parts, (*node).isLikeMap)
	return slices.ContainsFunc(n.parts[first+1:], (*node).isLikeMap)
}

// null returns the index of a union's null, or -1.
func (n *node) null() int {
	return slices.IndexFunc(n.parts, func(branch *node) bool { return branch.kind == kindNull })
}

func (u *union) decode(box any, _ *avro.SchemaNode) (any, error) {
	i, size := binary.Varint(box.([]byte))
	data := box.([]byte)[size:]
	if goType := u.goTypes[i]; goType != nil {
		value := reflect.New(goType)
		_, err := u.branches[i].Decode(data, value.Interface())
		return value.Elem().Interface(), err
	}
	var value any
	_, err := u.branches[i].Decode(data, &value)
	if fields, ok := value.(map[string]any); ok && u.hasSeveralMaps() {
		if _, taken := fields[BranchKey]; taken {
			return nil, errors.New("the map has avro.BranchKey among its own keys")
		}
		fields[BranchKey] = u.parts[i].name
	}
	return value, err
}

func (u *union) encode(value any, _ *avro.SchemaNode) (any, error) {
	if i := u.branchOfType(reflect.TypeOf(value)); i >= 0 {
		return u.encodeAs(i, value)
	}
	if fields, ok := value.(map[string]any); ok {
		return u.encodeMap(fields)
	}
	data, err := u.whole.Encode(value)
	if err != nil {
		return nil, err
	}
	if i, _ := binary.Varint(data); u.parts[i].kind == kindRecord && u.hasSeveralMaps() {
		return nil, fault.Haltf("it is not known which branch of the Avro union %s a %T is: say so with avro.Branch", u.describe(), value)
	}
	return data, nil
}

// branchOfType takes a type and a pointer to it alike, as the library may or may not have followed one.
func (u *union) branchOfType(goType reflect.Type) int {
	return slices.IndexFunc(u.goTypes, func(given reflect.Type) bool { return given != nil && pointedAt(given) == pointedAt(goType) })
}

func pointedAt(t reflect.Type) reflect.Type {
	if t != nil && t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func (u *union) encodeAs(branch int, value any) ([]byte, error) {
	return u.branches[branch].AppendEncode(binary.AppendVarint(nil, int64(branch)), value)
}

// encodeMap takes the branch that a map names, or else the only one that has a place for all of it.
func (u *union) encodeMap(fields map[string]any) (data []byte, err error) {
	for i, branch := range u.parts {
		if name, _ := fields[BranchKey].(string); name == branch.name && branch.isLikeMap() {
			fields = maps.Clone(fields)
			delete(fields, BranchKey)
			return u.encodeAs(i, fields)
		}
	}
	for i, branch := range u.parts {
		if !branch.hasPlaceFor(fields) {
			continue
		}
		attempt, err := u.encodeAs(i, fields)
		if err != nil {
			continue
		}
		if data != nil {
			return nil, fault.Haltf("a map fits several branches of the Avro union %s: put its branch's name under avro.BranchKey", u.describe())
		}
		data = attempt
	}
	if data != nil {
		return data, nil
	}
	// The library's own way to name a branch is a map with that one key.
	for i, branch := range u.parts {
		if value, named := fields[branch.name]; named && len(fields) == 1 {
			return u.encodeAs(i, value)
		}
	}
	return nil, errors.New("the map fits no branch of its union")
}

func (n *node) hasPlaceFor(fields map[string]any) bool {
	if n.kind != kindRecord {
		return n.kind == kindMap
	}
	for name := range fields {
		if !slices.ContainsFunc(n.Fields, func(field avro.SchemaField) bool { return field.Name == name }) {
			return false
		}
	}
	return true
}

// A boxMode says what a rewrite does with boxed unions. A box is bytes, or a union of null and bytes if the boxed one has a null.
type boxMode int

const (
	plain boxMode = iota
	boxing
	unboxing
)

// wrap adds to the step that copies a union.
func (mode boxMode) wrap(u *node, value step) step {
	if mode == plain || !u.boxed {
		return value
	}
	null := int64(u.null())
	if mode == unboxing {
		return func(c *cursor) {
			if null >= 0 && c.long() == 0 {
				c.putLong(null)
				return
			}
			c.long() // The box's size.
			value(c)
		}
	}
	return func(c *cursor) {
		start := len(c.out)
		value(c)
		if branch, _ := binary.Varint(c.out[start:]); branch == null {
			c.out = append(c.out[:start], 0)
			return
		}
		c.insertLong(start, int64(len(c.out)-start))
		if null >= 0 {
			c.insertLong(start, 1)
		}
	}
}
