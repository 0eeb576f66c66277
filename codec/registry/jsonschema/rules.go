package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/wadi-streams/wadi/internal/registry"
)

// rules are a schema, ready to judge documents.
type rules struct {
	schema  *jsonschema.Schema
	outline *outline
}

// home is the address of a schema that has no "$id". Nothing is ever loaded from an address.
var home = url.URL{Scheme: "wadi", Host: "schemas", Path: "/"}

func compile(own registry.Schema) (rules, error) {
	compiler, given := jsonschema.NewCompiler(), references{}
	compiler.DefaultDraft(jsonschema.Draft7) // As in Confluent's registry.
	compiler.UseLoader(given)
	for _, source := range own.Sources() {
		given[source.Name] = source.Text
	}
	schema, err := compiler.Compile(home.String())
	if err != nil {
		return rules{}, err
	}
	tree, err := given.Load(home.String())
	return rules{schema, outlineOf(tree)}, err
}

// references holds the text of each schema by its name. The codec's own has the empty one.
type references map[string]string

// Load gets a "$ref" once it is made absolute, so it looks for the longest name that the address ends in.
func (r references) Load(address string) (any, error) {
	best, found := "", address == home.String()
	for name := range r {
		if strings.HasSuffix("/"+address, "/"+strings.TrimLeft(name, "./")) && len(name) > len(best) {
			best, found = name, true
		}
	}
	if !found {
		return nil, errors.New("registry.References does not have it")
	}
	return jsonschema.UnmarshalJSON(strings.NewReader(r[best]))
}

var errNotJSON = errors.New("it is not valid JSON")

// check says which rule a document breaks, and quotes nothing from it.
func (r rules) check(data []byte) error {
	if r.outline.passes(data) {
		return nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return errNotJSON
	}
	if hasHugeNumber(document) {
		return fmt.Errorf("it holds a number with more than %d digits, or an exponent above that", maxDigits)
	}
	broken, isBroken := errors.AsType[*jsonschema.ValidationError](r.schema.Validate(document))
	if !isBroken {
		return nil
	}
	for len(broken.Causes) > 0 && len(broken.ErrorKind.KeywordPath()) == 0 || isReference(broken) {
		broken = broken.Causes[0]
	}
	rule := strings.Join(append([]string{strings.TrimPrefix(broken.SchemaURL, home.String())}, broken.ErrorKind.KeywordPath()...), "/")
	if required, ok := broken.ErrorKind.(*kind.Required); ok {
		return fmt.Errorf("it lacks %q, against the rule at %s", required.Missing, rule)
	}
	return fmt.Errorf("it breaks the rule at %s", rule)
}

// maxDigits is beyond any float64. Rules are checked in exact arithmetic, which takes long for a larger number.
const maxDigits = 1000

func hasHugeNumber(document any) bool {
	switch document := document.(type) {
	case json.Number:
		e := strings.IndexAny(string(document), "eE")
		if e < 0 {
			return len(document) > maxDigits
		}
		exponent, err := strconv.Atoi(string(document[e+1:]))
		return err != nil || max(e, exponent, -exponent) > maxDigits
	case []any:
		return slices.ContainsFunc(document, hasHugeNumber)
	case map[string]any:
		for _, part := range document {
			if hasHugeNumber(part) {
				return true
			}
		}
	}
	return false
}

func isReference(broken *jsonschema.ValidationError) bool {
	_, is := broken.ErrorKind.(*kind.Reference)
	return is && len(broken.Causes) > 0
}
