package registry

import (
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/internal/fault"
)

// fetch returns a schema with all that it refers to.
func (c *client) fetch(ctx context.Context, id ID) (Schema, error) {
	var found sr.SubjectSchema
	var err error
	if id.UUID == [16]byte{} {
		found.Schema, err = c.SchemaByID(ctx, id.Number)
	} else {
		found, err = c.SchemaByGUID(ctx, id.String())
	}
	switch {
	case missing(err):
		return Schema{}, ErrUnknown
	case err != nil:
		return Schema{}, c.outage(err)
	}
	return c.withReferences(ctx, found.Schema, map[sr.SchemaReference]bool{})
}

// withReferences leaves out what it has seen: that is elsewhere in the tree, and comes first in [Schema.Sources].
func (c *client) withReferences(ctx context.Context, found sr.Schema, seen map[sr.SchemaReference]bool) (Schema, error) {
	schema := Schema{Type: found.Type, Text: found.Schema}
	for _, reference := range found.References {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		// Records outlive a version that was deleted.
		version, err := c.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return schema, c.outage(err)
		}
		referred, err := c.withReferences(ctx, version.Schema, seen)
		if err != nil {
			return schema, err
		}
		schema.References = append(schema.References, Reference{reference.Name, reference.Subject, referred})
	}
	return schema, nil
}

// enter finds a schema under a subject, after those that it refers to, and registers what is missing and may be.
func (c *client) enter(ctx context.Context, subject string, own Schema) (entry sr.SubjectSchema, err error) {
	schema := sr.Schema{Type: own.Type, Schema: own.Text}
	for _, reference := range own.References {
		reference.Schema.Type = own.Type
		if entry, err = c.enter(ctx, reference.Subject, reference.Schema); err != nil {
			return entry, err
		}
		schema.References = append(schema.References, sr.SchemaReference{Name: reference.Name, Subject: reference.Subject, Version: entry.Version})
	}
	entry, err = c.LookupSchema(ctx, subject, schema)
	switch {
	case missing(err):
		return c.register(ctx, subject, schema)
	case err != nil:
		return entry, c.blame(subject, err)
	}
	return entry, nil
}

func (c *client) register(ctx context.Context, subject string, schema sr.Schema) (entry sr.SubjectSchema, err error) {
	if !c.autoRegister {
		return entry, NotRegistered(subject)
	}
	const chosenByRegistry = -1
	_, err = c.RegisterSchema(ctx, subject, schema, chosenByRegistry, chosenByRegistry)
	if answer(err).StatusCode == http.StatusForbidden {
		return entry, fault.Haltf("the app's schema is not registered under subject %q, and its login may not write there: register it, or grant that", subject)
	}
	if err == nil {
		entry, err = c.LookupSchema(ctx, subject, schema) // For its version.
	}
	if err != nil {
		return entry, c.blame(subject, err)
	}
	return entry, nil
}

// NotRegistered is the halt of an app that may not register the schema that it lacks.
func NotRegistered(subject string) error {
	return fault.Haltf("the app's schema is not registered under subject %q: register it, or set WADI_REGISTRY_AUTO_REGISTER to true", subject)
}

// blame tells a schema that the registry will not have from a registry that fails.
func (c *client) blame(subject string, err error) error {
	switch answer(err).StatusCode {
	case http.StatusConflict:
		return fault.Haltf("the app's schema is incompatible with subject %q: deploy one that is compatible, or change the subject's compatibility level: %w", subject, err)
	case http.StatusUnprocessableEntity:
		return fault.Haltf("the registry will not take the app's schema under subject %q: mend the schema, or the subject's mode: %w", subject, err)
	}
	return c.outage(err)
}
