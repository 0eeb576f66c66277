// Package doctor checks, from inside the worker, that it has all that it needs.
// It fences no task and writes to no topic, so it is safe beside running leases.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
	"github.com/wadi-streams/wadi/state/snapshot"
)

// Op asks for an examination.
var Op = control.Op[control.None, Report]{Name: "doctor", Role: control.Worker}

// A Report holds every check that could be made.
type Report struct {
	App    string  `json:"app"`
	Checks []Check `json:"checks"`
}

// A Check is one thing that the worker needs.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Detail gives the cause and the remedy, unless all is well.
	Detail string `json:"detail,omitempty"`
}

// A Verdict is what came of a check.
type Verdict string

// The verdicts.
const (
	OK Verdict = "ok"
	// Warning means that the app runs, at a risk.
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
)

// Count returns how many checks have a verdict.
func (r Report) Count(verdict Verdict) (n int) {
	for _, check := range r.Checks {
		if check.Verdict == verdict {
			n++
		}
	}
	return n
}

// A warning is an error that does not stop the app.
type warning struct{ error }

func judge(name string, err error) Check {
	if err == nil {
		return Check{name, OK, ""}
	}
	if _, mild := errors.AsType[warning](err); mild {
		return Check{name, Warning, err.Error()}
	}
	return Check{name, Failed, err.Error()}
}

// A Patient is a worker's sandbox.
type Patient struct {
	Program  *program.Program
	Kafka    *kafka.Client
	Fetcher  *kafka.Fetcher
	Manifest *manifest.Topic
	Bucket   *snapshot.Bucket
	Settings settings.Function
	// SetUp runs the app's set-up hook, unless it has run.
	SetUp func(context.Context) error
}

// patience outlasts the Kafka client's own retries, whose error says more than a deadline's.
const patience = 30 * time.Second

// Examine makes every check that those before it leave possible.
func (p Patient) Examine(ctx context.Context, _ control.None) (Report, error) {
	limit := patience
	if deadline, bounded := ctx.Deadline(); bounded {
		limit = min(limit, time.Until(deadline)/4*3)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	parts := []func(context.Context) []Check{p.cluster, p.bucket, p.registry, p.glue, p.setUp}
	found := make([][]Check, len(parts))
	var running sync.WaitGroup
	for i, part := range parts {
		running.Go(func() { found[i] = part(ctx) })
	}
	running.Wait()
	return Report{p.Settings.App, slices.Concat(found...)}, nil
}

func (p Patient) bucket(ctx context.Context) []Check {
	err := p.Bucket.Probe(ctx, p.Settings.App)
	if err != nil {
		err = fmt.Errorf("%w: see that the bucket exists, that the function's role has that permission for %s/*, and that its subnets have a route to S3, such as a gateway endpoint", err, p.Settings.App)
	}
	return []Check{judge("bucket "+p.Settings.Bucket+": list, write, read and delete", err)}
}

func (p Patient) registry(ctx context.Context) []Check {
	if p.Settings.Registry.URL == "" {
		return nil
	}
	err := registry.Ping(ctx)
	if err != nil {
		err = fmt.Errorf("%w: check WADI_REGISTRY_URL, its login, and the route to it from the function's subnets", err)
	}
	return []Check{judge("schema registry", err)}
}

// glue is checked if the app imports its package.
func (p Patient) glue(ctx context.Context) []Check {
	if registry.GlueProbe == nil {
		return nil
	}
	return []Check{judge("AWS Glue Schema Registry", registry.PingGlue(ctx))}
}

func (p Patient) setUp(ctx context.Context) []Check {
	err := p.SetUp(ctx)
	if err != nil {
		err = fmt.Errorf("%w: no task runs until the hook succeeds, so mend what it connects to, or deploy a fix", err)
	}
	return []Check{judge("the app's set-up", err)}
}
