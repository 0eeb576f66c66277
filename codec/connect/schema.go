package connect

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A schema is Connect's description of a value. Its fields are in the order in which JsonConverter writes them.
type schema struct {
	Type       string            `json:"type"`
	Fields     []schema          `json:"fields,omitzero"`
	Items      *schema           `json:"items,omitempty"`
	Keys       *schema           `json:"keys,omitempty"`
	Values     *schema           `json:"values,omitempty"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name,omitempty"`
	Version    int               `json:"version,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Default    json.RawMessage   `json:"default,omitempty"`
	// Field is the name of the field that the schema describes, if it lies in a struct.
	Field string `json:"field,omitempty"`
}

// The prefixes of logical types' names.
const (
	connectData  = "org.apache.kafka.connect.data."
	debeziumTime = "io.debezium.time."
)

// intBits has the width of each of Connect's integer types.
var intBits = map[string]int{"int8": 8, "int16": 16, "int32": 32, "int64": 64}

// String is for errors.
func (s *schema) String() string {
	if s.Name == "" {
		return fmt.Sprintf("%.20s", s.Type)
	}
	return fmt.Sprintf("%.200s (%.20s)", s.Name, s.Type)
}

func (s *schema) isValid() bool {
	if s == nil {
		return false
	}
	switch s.Type {
	case "array":
		return s.Items.isValid()
	case "map":
		return s.Keys.isValid() && s.Values.isValid()
	case "struct":
		names := map[string]bool{}
		for _, field := range s.Fields {
			if names[field.Field] || !field.isValid() {
				return false
			}
			names[field.Field] = true
		}
		return s.Fields != nil
	}
	return intBits[s.Type] > 0 || slices.Contains([]string{"boolean", "float", "double", "string", "bytes"}, s.Type)
}
