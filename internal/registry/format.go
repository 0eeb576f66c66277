package registry

import (
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/codec"
)

// A Format turns values into payloads and back, and knows nothing of how they are framed.
type Format[T any] interface {
	// Append appends a value's payload. For a key, or if the field is bare, equal values get equal bytes.
	Append(field codec.Field, buf []byte, value T) ([]byte, error)
	// Reader returns what reads one writer's payloads, or why none of them can be read.
	Reader(writer Schema) (Read[T], Fit, error)
}

// A Read decodes one payload.
type Read[T any] func(field codec.Field, payload []byte) (T, error)

// A Fit says how sure it is that a writer's type is the codec's own. Among several, only an exact fit reads.
type Fit int

// The fits, from worst to best.
const (
	NoFit Fit = iota
	// BranchFit is that of a writer's union, of which each record may hold another type.
	BranchFit
	// LooseFit is a name that matches in part, or no name to go by.
	LooseFit
	ExactFit
)

// A Schema is a codec's own schema, a writer's, or one that either refers to.
type Schema struct {
	Type sr.SchemaType
	// Name is that of the record, the message or the title. It may be empty.
	Name       string
	Text       string
	References []Reference
	// Message is the place of a Protobuf message in its file, counted as the dialect does.
	Message []int
}

// A Reference is a schema under the name by which another refers to it.
type Reference struct {
	Name, Subject string
	Schema        Schema
}

// Sources returns the schemas that s refers to, each once and after those that it needs, and then s with no name.
func (s Schema) Sources() (sources []Source) {
	seen := map[Source]bool{}
	var add func(name string, s Schema)
	add = func(name string, s Schema) {
		source := Source{name, s.Text}
		if seen[source] {
			return
		}
		seen[source] = true
		for _, reference := range s.References {
			add(reference.Name, reference.Schema)
		}
		sources = append(sources, source)
	}
	add("", s)
	return sources
}

// A Source is a schema's text, and the name by which others refer to it.
type Source struct{ Name, Text string }

// Tidy removes what an editor leaves around the text of a schema.
func Tidy(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }
