package jsonschema

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// namesakes finds the properties whose names differ from a declared one's only in letter case. To a schema
// they are other properties, but encoding/json would read them into the declared one's field.
type namesakes struct {
	// declared holds the properties that each struct reads.
	declared map[reflect.Type][]string
	// alone has all their names. It is true for those that have no namesake among the rest.
	alone map[string]bool
}

func namesakesOf(fits fitting) namesakes {
	n := namesakes{map[reflect.Type][]string{}, map[string]bool{}}
	for f := range fits {
		for name := range f.schema.Properties {
			if f.goType.Kind() == reflect.Struct {
				n.declared[f.goType], n.alone[name] = append(n.declared[f.goType], name), false
			}
		}
	}
	for name := range n.alone {
		n.alone[name] = !n.has(name)
	}
	return n
}

// has reports whether a name is the namesake of any struct's property.
func (n namesakes) has(name string) bool {
	for declared := range n.alone {
		if declared != name && strings.EqualFold(declared, name) {
			return true
		}
	}
	return false
}

// mayBeIn looks at each name in a valid document, wherever it stands.
func (n namesakes) mayBeIn(document []byte) bool {
	for start := bytes.IndexByte(document, '"'); start >= 0 && len(n.alone) > 0; start = bytes.IndexByte(document, '"') {
		var text []byte
		text, document = cutString(document[start:])
		isName := bytes.HasPrefix(bytes.TrimLeft(document, " \t\r\n"), []byte(":"))
		if isName && !n.alone[string(text)] && (bytes.ContainsRune(text, '\\') || n.has(string(text))) {
			return true
		}
	}
	return false
}

// dropFrom returns a valid document without them.
func (n namesakes) dropFrom(document []byte, goType reflect.Type) ([]byte, error) {
	if !n.mayBeIn(document) {
		return document, nil
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return nil, errNotJSON
	}
	n.drop(tree, goType)
	return json.Marshal(tree)
}

func (n namesakes) drop(tree any, t reflect.Type) {
	items, _ := tree.([]any)
	properties, _ := tree.(map[string]any)
	switch t.Kind() {
	case reflect.Pointer:
		n.drop(tree, t.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, item := range items {
			n.drop(item, t.Elem())
		}
		for _, value := range properties {
			n.drop(value, t.Elem())
		}
	case reflect.Struct:
		for name, value := range properties {
			if field, found := fieldNamed(t, name); found {
				n.drop(value, field.Type)
			} else if slices.ContainsFunc(n.declared[t], func(declared string) bool { return strings.EqualFold(declared, name) }) {
				delete(properties, name)
			}
		}
	}
}
