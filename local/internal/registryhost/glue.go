package registryhost

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/wadi-streams/wadi/internal/registry"
)

// Glue stands in for AWS Glue Schema Registry, as far as serializers use it. Every registry's name exists.
// It holds a new version of an Avro schema to the compatibility with which that schema was created.
type Glue struct {
	mu      sync.Mutex
	journal *journal
	schemas map[glueName]*glueSchema
	byID    map[string]glueVersion
}

type glueName struct{ RegistryName, SchemaName string }

type glueSchema struct {
	format, compatibility string
	versions              []glueVersion
}

// A glueVersion has the fields of every answer about one.
type glueVersion struct {
	ID                           string `json:"SchemaVersionId"`
	ARN                          string `json:"SchemaArn"`
	SchemaDefinition, DataFormat string
	Status, SchemaVersionStatus  string
	VersionNumber                int
}

// A glueRequest has the fields of every request.
type glueRequest struct {
	Schema                                                  glueName `json:"SchemaId"`
	Registry                                                glueName `json:"RegistryId"`
	VersionID                                               string   `json:"SchemaVersionId"`
	SchemaName, SchemaDefinition, DataFormat, Compatibility string
}

type glueError struct {
	Code    string `json:"__type"`
	Message string
}

func (e *glueError) Error() string { return e.Message }

// Glue's Java serializer goes by the text of these two.
var (
	errNoSchema  = &glueError{"EntityNotFoundException", "Schema is not found."}
	errNoVersion = &glueError{"EntityNotFoundException", "Schema version is not found."}
)

func invalid(format string, args ...any) error {
	return &glueError{"InvalidInputException", fmt.Sprintf(format, args...)}
}

// OpenGlue returns a stand-in that keeps its schemas in the given file, or with "" in memory.
func OpenGlue(file string) (*Glue, error) {
	g := &Glue{journal: &journal{file: file}, schemas: map[glueName]*glueSchema{}, byID: map[string]glueVersion{}}
	return g, g.journal.replay(func(c change) { _, _ = g.apply(c) }) // Only what succeeded was kept.
}

func (g *Glue) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	answer, err := g.serve(request)
	if refusal, ours := errors.AsType[*glueError](err); ours {
		answer = refusal
		w.WriteHeader(http.StatusBadRequest)
	} else if err != nil {
		answer = glueError{"InternalServiceException", err.Error()}
		w.WriteHeader(http.StatusInternalServerError)
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (g *Glue) serve(request *http.Request) (any, error) {
	body, err := io.ReadAll(io.LimitReader(request.Body, maxBodyBytes))
	if err != nil {
		return nil, err
	}
	c := change{Method: strings.TrimPrefix(request.Header.Get("X-Amz-Target"), "AWSGlue."), Body: string(body)}
	g.mu.Lock()
	defer g.mu.Unlock()
	before := len(g.byID)
	answer, err := g.apply(c)
	if len(g.byID) > before {
		err = g.journal.add(c)
	}
	return answer, err
}

func (g *Glue) apply(c change) (any, error) {
	var request glueRequest
	if err := json.Unmarshal([]byte(c.Body), &request); err != nil {
		return nil, invalid("%v", err)
	}
	switch c.Method {
	case "GetRegistry", "PutSchemaVersionMetadata":
		return struct{}{}, nil
	case "CreateSchema":
		return g.create(request)
	case "RegisterSchemaVersion":
		return g.register(request)
	case "GetSchemaByDefinition":
		return g.find(request)
	case "GetSchemaVersion":
		return g.get(request)
	}
	return nil, &glueError{"UnknownOperationException", "The stand-in for Glue does not have " + c.Method}
}

var glueNames = regexp.MustCompile(`^[\w$#.-]{1,255}$`)

func (g *Glue) create(request glueRequest) (glueVersion, error) {
	name := glueName{request.Registry.RegistryName, request.SchemaName}
	switch {
	case !glueNames.MatchString(name.SchemaName):
		return glueVersion{}, invalid("A schema's name must match %s", glueNames)
	case g.schemas[name] != nil:
		return glueVersion{}, &glueError{"AlreadyExistsException", "Schema already exists."}
	}
	return g.add(name, &glueSchema{format: request.DataFormat, compatibility: request.Compatibility}, request.SchemaDefinition)
}

// register answers that the check is pending, as Glue may. The next request has its outcome.
func (g *Glue) register(request glueRequest) (glueVersion, error) {
	version, err := g.find(request)
	if !errors.Is(err, errNoVersion) {
		return version, err
	}
	version, err = g.add(request.Schema, g.schemas[request.Schema], request.SchemaDefinition)
	version.Status = "PENDING"
	return version, err
}

func (g *Glue) add(name glueName, schema *glueSchema, definition string) (glueVersion, error) {
	const maxDefinition = 170_000
	if len(definition) > maxDefinition || (schema.format != "PROTOBUF" && !json.Valid([]byte(definition))) {
		return glueVersion{}, invalid("Schema definition of %s data format is invalid", schema.format)
	}
	version := glueVersion{SchemaDefinition: definition, DataFormat: schema.format, Status: "AVAILABLE", VersionNumber: len(schema.versions) + 1}
	version.ARN = "arn:aws:glue:us-east-1:000000000000:schema/" + name.RegistryName + "/" + name.SchemaName
	if schema.check(definition) != nil {
		version.Status = "FAILURE"
	}
	// Not random, so that the journal gives the same ids again.
	sum := sha256.Sum256(fmt.Append(nil, name, version.VersionNumber, definition))
	version.ID, version.SchemaVersionStatus = registry.ID{UUID: [16]byte(sum[:])}.String(), version.Status
	schema.versions = append(schema.versions, version)
	g.schemas[name], g.byID[version.ID] = schema, version
	return version, nil
}

func (s *glueSchema) available() []glueVersion {
	return slices.DeleteFunc(slices.Clone(s.versions), func(v glueVersion) bool { return v.Status != "AVAILABLE" })
}

func (s *glueSchema) check(definition string) (err error) {
	earlier := s.available()
	if s.format != "AVRO" || len(earlier) == 0 {
		return nil
	}
	level, withAll := strings.CutSuffix(s.compatibility, "_ALL")
	if !withAll {
		earlier = earlier[len(earlier)-1:]
	}
	for _, version := range earlier {
		err = errors.Join(err, compatible(level, version.SchemaDefinition, definition))
	}
	return err
}

func (g *Glue) find(request glueRequest) (glueVersion, error) {
	schema := g.schemas[request.Schema]
	if schema == nil {
		return glueVersion{}, errNoSchema
	}
	for _, version := range schema.versions {
		if canonical(version.SchemaDefinition) == canonical(request.SchemaDefinition) {
			return version, nil
		}
	}
	return glueVersion{}, errNoVersion
}

// canonical ignores the spacing and the order of properties in JSON.
func canonical(definition string) string {
	var tree any
	if json.Unmarshal([]byte(definition), &tree) != nil {
		return definition
	}
	text, _ := json.Marshal(tree) // It came from JSON.
	return string(text)
}

// get returns the version with an id, or else a schema's latest.
func (g *Glue) get(request glueRequest) (glueVersion, error) {
	if version, found := g.byID[request.VersionID]; found {
		return version, nil
	}
	schema := g.schemas[request.Schema]
	if schema == nil {
		return glueVersion{}, errNoVersion
	}
	available := schema.available()
	return available[len(available)-1], nil
}
