package connect

import (
	"fmt"
	"reflect"

	"github.com/wadi-streams/wadi/internal/fault"
)

// A place is a part of the app's type. It makes the errors about that part, which never hold a value.
type place struct {
	root reflect.Type
	path string
}

func (p place) in(field string) place {
	if p.path != "" {
		field = p.path + "." + field
	}
	return place{p.root, field}
}

func (p place) String() string {
	if p.path == "" {
		return p.root.String()
	}
	return fmt.Sprintf("field %q of %v", p.path, p.root)
}

// halt returns an error that is the app's fault.
func (p place) halt(format string, args ...any) error {
	return fault.Haltf("%v %s", p, fmt.Sprintf(format, args...))
}

// bad returns an error that is the record's fault.
func (p place) bad(format string, args ...any) error {
	return fmt.Errorf("%v %s", p, fmt.Sprintf(format, args...))
}

// malformed is for a value that its own schema does not allow.
func (p place) malformed(s *schema) error {
	return p.bad("got a value that is not the %v that the record's schema promises: mend its producer", s)
}
