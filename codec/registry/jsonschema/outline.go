package jsonschema

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// An outline is a schema that says only which types go where, as most do. It passes a document
// several times faster than the library, which judges whatever the outline is unsure of.
// A nil outline is a schema with other rules, and is sure of nothing.
type outline struct {
	// types is empty if any will do.
	types      []string
	properties map[string]property
	// required has the bit of each property that must be there.
	required uint64
	// others is the outline of the properties that are not named, and items that of an array's.
	others, items *outline
}

type property struct {
	*outline
	bit uint64
}

// anything is the outline of a schema with no rules.
var anything = func() *outline {
	o := new(outline)
	o.others, o.items = o, o
	return o
}()

var annotations = []string{"$schema", "$id", "$comment", "title", "description", "default", "examples", "definitions", "$defs", "javaType", "className"}

// outlineOf takes a schema that the library has found valid.
func outlineOf(schema any) *outline {
	if schema == true {
		return anything
	}
	keywords, isObject := schema.(map[string]any)
	if !isObject {
		return nil
	}
	o := &outline{properties: map[string]property{}, others: anything, items: anything}
	for keyword, value := range keywords {
		switch keyword {
		case "type":
			o.types = names(value)
		case "properties":
			for name, part := range value.(map[string]any) {
				o.properties[name] = property{outline: outlineOf(part)}
			}
		case "additionalProperties":
			o.others = outlineOf(value)
		case "items":
			o.items = outlineOf(value)
		case "required":
		default:
			if !slices.Contains(annotations, keyword) && !strings.HasPrefix(keyword, "connect.") {
				return nil
			}
		}
	}
	for i, name := range names(keywords["required"]) {
		p, declared := o.properties[name]
		if !declared || i >= 64 {
			return nil
		}
		p.bit = 1 << i
		o.properties[name], o.required = p, o.required|p.bit
	}
	return o
}

// names reads a string, or a list of them.
func names(value any) (all []string) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		if name, ok := item.(string); ok {
			all = append(all, name)
		}
	}
	return all
}

// passes reports whether a document certainly keeps the rules.
func (o *outline) passes(document []byte) bool {
	if o == nil || !json.Valid(document) {
		return false
	}
	_, sure := o.value(document)
	return sure
}

func (o *outline) allows(kind string) bool { return o.types == nil || slices.Contains(o.types, kind) }

// skip returns what follows any space and separators. Like all below, it is only for valid JSON.
func skip(data []byte) []byte {
	for data[0] <= ' ' || data[0] == ',' || data[0] == ':' {
		data = data[1:]
	}
	return data
}

func cutString(data []byte) (text, rest []byte) {
	end := 1
	for ; data[end] != '"'; end++ {
		if data[end] == '\\' {
			end++
		}
	}
	return data[1:end], data[end+1:]
}

// value judges the first value in data.
func (o *outline) value(data []byte) (rest []byte, sure bool) {
	if o == nil {
		return nil, false
	}
	data = skip(data)
	switch data[0] {
	case '{':
		return o.object(skip(data[1:]))
	case '[':
		for rest = skip(data[1:]); rest[0] != ']'; rest = skip(rest) {
			if rest, sure = o.items.value(rest); !sure {
				return nil, false
			}
		}
		return rest[1:], o.allows("array")
	case '"':
		_, rest = cutString(data)
		return rest, o.allows("string")
	case 't':
		return data[len("true"):], o.allows("boolean")
	case 'f':
		return data[len("false"):], o.allows("boolean")
	case 'n':
		return data[len("null"):], o.allows("null")
	}
	rest = bytes.TrimLeft(data, "-+.0123456789eE")
	number := data[:len(data)-len(rest)]
	isShort := len(number) <= maxDigits && !bytes.ContainsAny(number, "eE")
	return rest, isShort && (o.allows("number") || (o.allows("integer") && !bytes.ContainsRune(number, '.')))
}

func (o *outline) object(data []byte) (rest []byte, sure bool) {
	var seen uint64
	for ; data[0] != '}'; data = skip(data) {
		name, value := cutString(data)
		p, declared := o.properties[string(name)]
		if !declared {
			p.outline = o.others
		}
		// A name with an escape may be a declared one.
		if data, sure = p.value(value); !sure || bytes.ContainsRune(name, '\\') {
			return nil, false
		}
		seen |= p.bit
	}
	return data[1:], seen == o.required && o.allows("object")
}
