package glue

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"
	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/registry"
)

// Glue's error codes.
const (
	notFound      = "EntityNotFoundException"
	alreadyExists = "AlreadyExistsException"
	accessDenied  = "AccessDeniedException"
	invalidInput  = "InvalidInputException"
	overLimit     = "ResourceNumberLimitExceededException"
)

// checkTime is how long a record waits for Glue to check a new version, before its task backs off.
const checkTime = 5 * time.Second

var formats = map[sr.SchemaType]types.DataFormat{sr.TypeAvro: types.DataFormatAvro, sr.TypeJSON: types.DataFormatJson, sr.TypeProtobuf: types.DataFormatProtobuf}

// A client reaches one registry.
type client struct {
	api      *glue.Client
	registry *string
}

func connect(r *registry.Registry) (client, error) {
	if r.Settings.Glue == "" {
		return client{}, fault.Haltf("the app's codecs use AWS Glue: set the construct's prop Registry.Glue, or WADI_GLUE_REGISTRY, to the registry's name")
	}
	api := glue.NewFromConfig(r.AWS, func(o *glue.Options) {
		// A task has a backoff of its own, which bills no time.
		o.HTTPClient, o.Retryer = r.HTTP, retry.AddWithMaxBackoffDelay(retry.NewStandard(), 100*time.Millisecond)
		if r.Settings.GlueEndpoint != "" {
			o.BaseEndpoint = &r.Settings.GlueEndpoint
		}
	})
	return client{api, &r.Settings.Glue}, nil
}

func (c client) schema(name string) *types.SchemaId {
	return &types.SchemaId{RegistryName: c.registry, SchemaName: &name}
}

func (dialect) Fetch(ctx context.Context, r *registry.Registry, id registry.ID) (writer registry.Schema, err error) {
	c, err := connect(r)
	if err != nil {
		return writer, err
	}
	found, err := c.api.GetSchemaVersion(ctx, &glue.GetSchemaVersionInput{SchemaVersionId: new(id.String())})
	switch {
	case code(err) == notFound:
		return writer, registry.ErrUnknown
	case err != nil:
		return writer, outage(err)
	}
	writer.Text = aws.ToString(found.SchemaDefinition)
	for own, theirs := range formats {
		if theirs == found.DataFormat {
			writer.Type = own
		}
	}
	if index, size := binary.Uvarint([]byte(id.Message)); size > 0 {
		writer.Message = []int{int(index)}
	}
	return writer, nil
}

func (dialect) Has(ctx context.Context, r *registry.Registry, name string) (bool, error) {
	c, err := connect(r)
	if err != nil {
		return false, err
	}
	_, err = c.api.GetSchemaVersion(ctx, &glue.GetSchemaVersionInput{SchemaId: c.schema(name), SchemaVersionNumber: &types.SchemaVersionNumber{LatestVersion: true}})
	if err != nil && code(err) != notFound {
		return false, outage(err)
	}
	return err == nil, nil
}

// A version is one definition of a schema.
type version struct {
	id     *string
	status types.SchemaVersionStatus
}

func (dialect) Enter(ctx context.Context, r *registry.Registry, name string, own *registry.Schema) (entry registry.Entry, err error) {
	c, err := connect(r)
	if err != nil {
		return entry, err
	}
	var v version
	found, err := c.api.GetSchemaByDefinition(ctx, &glue.GetSchemaByDefinitionInput{SchemaId: c.schema(name), SchemaDefinition: &own.Text})
	switch {
	case err == nil:
		v = version{found.SchemaVersionId, found.Status}
	case code(err) == notFound && !r.Settings.AutoRegister:
		return entry, registry.NotRegistered(name)
	case code(err) == notFound:
		v, err = c.register(ctx, name, own)
	}
	if err == nil {
		err = c.awaitCheck(ctx, name, v)
	}
	if err != nil {
		return entry, c.blame(name, err)
	}
	uuid, err := hex.DecodeString(strings.ReplaceAll(aws.ToString(v.id), "-", ""))
	if err != nil || len(uuid) != 16 {
		return entry, outage(errors.New("its answer has no schema version id"))
	}
	return registry.Entry{Prefix: prefix([16]byte(uuid), own)}, nil
}

// register adds a version to a schema, which it creates if it must.
func (c client) register(ctx context.Context, name string, own *registry.Schema) (version, error) {
	v, err := c.addVersion(ctx, name, own)
	if code(err) == notFound {
		v, err = c.create(ctx, name, own)
	}
	if code(err) == alreadyExists {
		v, err = c.addVersion(ctx, name, own) // Another sandbox was first.
	}
	if code(err) == accessDenied {
		err = fault.Haltf("the app's schema is not in Glue under the name %q, and the function may not put it there: register it, or add the name to the prop Registry.GlueSchemas: %w", name, err)
	}
	return v, err
}

func (c client) addVersion(ctx context.Context, name string, own *registry.Schema) (version, error) {
	added, err := c.api.RegisterSchemaVersion(ctx, &glue.RegisterSchemaVersionInput{SchemaId: c.schema(name), SchemaDefinition: &own.Text})
	if err != nil {
		return version{}, err
	}
	return version{added.SchemaVersionId, added.Status}, nil
}

func (c client) create(ctx context.Context, name string, own *registry.Schema) (version, error) {
	created, err := c.api.CreateSchema(ctx, &glue.CreateSchemaInput{
		RegistryId: &types.RegistryId{RegistryName: c.registry}, SchemaName: &name,
		DataFormat: formats[own.Type], SchemaDefinition: &own.Text, Compatibility: types.CompatibilityBackward,
	})
	switch {
	case code(err) == notFound:
		return version{}, c.noRegistry()
	case err != nil:
		return version{}, err
	}
	return version{created.SchemaVersionId, created.SchemaVersionStatus}, nil
}

// awaitCheck returns once Glue has found a version compatible, which it does some time after taking it.
func (c client) awaitCheck(ctx context.Context, name string, v version) (err error) {
	if v.status == types.SchemaVersionStatusPending {
		v.status, err = backoff.Retry(ctx, func() (types.SchemaVersionStatus, error) {
			found, err := c.api.GetSchemaVersion(ctx, &glue.GetSchemaVersionInput{SchemaVersionId: v.id})
			switch {
			case err != nil:
				return "", backoff.Permanent(err)
			case found.Status == types.SchemaVersionStatusPending:
				return "", fmt.Errorf("it is still checking the new version of schema %q", name)
			}
			return found.Status, nil
		}, backoff.WithMaxElapsedTime(checkTime))
	}
	switch {
	case err != nil || v.status == types.SchemaVersionStatusAvailable:
		return err
	case v.status == types.SchemaVersionStatusFailure:
		return fault.Haltf("the app's schema is incompatible with Glue's schema %q: deploy one that is compatible, or change that schema's compatibility and delete its failed version %s", name, aws.ToString(v.id))
	}
	return fmt.Errorf("the app's version of schema %q is %s", name, v.status)
}

func init() { registry.GlueProbe = probe }

// probe checks that the registry exists, and that schemas may be read.
func probe(ctx context.Context, r *registry.Registry) error {
	c, err := connect(r)
	if err != nil {
		return err
	}
	_, err = c.api.GetRegistry(ctx, &glue.GetRegistryInput{RegistryId: &types.RegistryId{RegistryName: c.registry}})
	switch {
	case code(err) == notFound:
		return c.noRegistry()
	case err != nil:
		return outage(err)
	}
	if _, err = (dialect{}).Fetch(ctx, r, registry.ID{UUID: [16]byte{15: 1}}); !errors.Is(err, registry.ErrUnknown) {
		return err
	}
	return nil
}

func code(err error) string {
	if refusal, answered := errors.AsType[smithy.APIError](err); answered {
		return refusal.ErrorCode()
	}
	return ""
}

func (c client) noRegistry() error {
	return fault.Haltf("Glue has no registry %q in this account and Region: create it, or set WADI_GLUE_REGISTRY to another", *c.registry)
}

// blame tells a schema that Glue will not have from a Glue that fails.
func (c client) blame(name string, err error) error {
	switch {
	case fault.Of(err) != fault.None:
		return err
	case code(err) == invalidInput || code(err) == overLimit:
		return fault.Haltf("Glue will not take the app's schema under the name %q in registry %q: mend what it objects to: %w", name, *c.registry, err)
	}
	return outage(err)
}

// outage marks a failed request as no fault of the app's or the record's.
func outage(err error) error {
	remedy := "if that lasts, check the route to Glue from the function's subnets"
	if code(err) == accessDenied {
		remedy = "set the prop Registry.Glue, and list in Registry.GlueSchemas the schemas that are not named after a topic"
	}
	return fault.Mark(fault.Outage, fmt.Errorf("a request to AWS Glue failed: %w: %s", err, remedy))
}
