package registryhost

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

// checkCompatible holds a new Avro schema to its subject's compatibility level.
// What it cannot parse alone, such as Protobuf or a schema with references, it lets by.
func (h *Host) checkCompatible(ctx context.Context, subject string, body []byte) error {
	var proposed sr.Schema
	if json.Unmarshal(body, &proposed) != nil || proposed.Type != sr.TypeAvro || !h.Fake.SubjectExists(subject) {
		return nil
	}
	client, err := sr.NewClient(sr.HTTPClient(&http.Client{Transport: InProcess{h.Fake.Handler()}}))
	if err != nil {
		return err
	}
	// If the fake is made to fail, the registration itself will say so.
	versions, _ := client.Schemas(ctx, subject)
	if len(versions) == 0 || slices.ContainsFunc(versions, func(v sr.SubjectSchema) bool { return v.Schema.Schema == proposed.Schema }) {
		return nil
	}
	level := client.Compatibility(sr.WithParams(ctx, sr.DefaultToGlobal), subject)[0].Level.String()
	slices.SortFunc(versions, func(a, b sr.SubjectSchema) int { return b.Version - a.Version })
	if !strings.HasSuffix(level, "_TRANSITIVE") {
		versions = versions[:1]
	}
	for _, version := range versions {
		err = errors.Join(err, compatible(level, version.Schema.Schema, proposed.Schema))
	}
	return err
}

func compatible(level, earlierText, laterText string) (err error) {
	earlier, _ := avro.Parse(earlierText, avro.WithLaxNames(nil))
	later, _ := avro.Parse(laterText, avro.WithLaxNames(nil))
	if earlier == nil || later == nil {
		return nil
	}
	direction := strings.TrimSuffix(level, "_TRANSITIVE")
	if direction == "BACKWARD" || direction == "FULL" {
		err = avro.CheckCompatibility(earlier, later)
	}
	if direction == "FORWARD" || direction == "FULL" {
		err = errors.Join(err, avro.CheckCompatibility(later, earlier))
	}
	return err
}
