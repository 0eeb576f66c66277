package connect

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func (b binder) bindStruct(s *schema, m *model) reader {
	type member struct {
		*fieldModel
		read reader
	}
	var members []member
	positions := map[string]int{}
	for i := range m.fields {
		field := &m.fields[i]
		switch found := s.fieldsNamed(field.name); {
		case len(found) == 1:
			positions[found[0].Field] = len(members)
			members = append(members, member{field, b.bind(found[0], field.model)})
		case len(found) > 1:
			return refuse(field.halt("matches several of the record's fields, which differ in letter case: give its json tag the exact name"))
		case !field.orZero:
			return refuse(field.halt(`is not in the record's schema: mend its json tag, or if some records lack it, tag it connect:"orzero"`))
		}
	}
	if len(positions) < len(members) {
		return refuse(m.halt("has two fields that differ in letter case, and match the same one of the record's: give their json tags the exact names"))
	}
	for _, field := range s.Fields {
		if _, read := positions[field.Field]; b.isKey && !read {
			return refuse(m.halt("lacks the field %.200q of the record's key, so different keys would be read as one: add it", field.Field))
		}
	}
	return func(raw string, to reflect.Value) error {
		if raw[0] != '{' {
			return m.malformed(s)
		}
		values := append(make([]string, 0, 16), make([]string, len(members))...) // Most fit on the stack.
		for name, value := range gjson.Parse(raw).AllRaw() {
			if i, wanted := positions[name]; wanted {
				if values[i] != "" {
					return members[i].bad("got two values: mend the record's producer")
				}
				values[i] = value
			}
		}
		for i, member := range members {
			if b.fromDebezium && slices.Contains(unavailable, values[i]) {
				return member.bad("got Debezium's placeholder for a long value that did not change: set REPLICA IDENTITY FULL on the table, or do without the field")
			}
			if err := member.read(values[i], to.FieldByIndex(member.index)); err != nil {
				return err
			}
		}
		return nil
	}
}

// fieldsNamed returns the field with just that name, or else those that have it in another letter case.
func (s *schema) fieldsNamed(name string) (found []*schema) {
	for i := range s.Fields {
		field := &s.Fields[i]
		if field.Field == name {
			return []*schema{field}
		}
		if strings.EqualFold(field.Field, name) {
			found = append(found, field)
		}
	}
	return found
}

// unavailable is what Debezium writes, for each type of column, in place of a value that the database's log left out.
var unavailable = []string{
	`"__debezium_unavailable_value"`,
	`["__debezium_unavailable_value"]`,
	`{"__debezium_unavailable_value":"__debezium_unavailable_value"}`,
	`"{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}"`,
	`"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`,
	`["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]`,
	`[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`,
	`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`,
}
