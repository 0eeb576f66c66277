package local

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
	"github.com/wadi-streams/wadi/local/internal/loopback"
	"github.com/wadi-streams/wadi/local/internal/registryhost"
)

func (r *Runner) startRegistry() error {
	if r.variable("WADI_REGISTRY_URL") != "" {
		return nil
	}
	var file string
	if r.options.dataDir != "" {
		file = filepath.Join(r.options.dataDir, "registry.json")
	}
	host, err := registryhost.Open(file)
	if err != nil {
		return fmt.Errorf("start the embedded schema registry: %w", err)
	}
	server, err := loopback.Serve(host)
	if err != nil {
		return fmt.Errorf("start the embedded schema registry: %w", err)
	}
	r.closers = append(r.closers, server.Close)
	r.Registry = host.Fake
	r.environ = append(r.environ, "WADI_REGISTRY_URL=http://"+server.Addr)
	return nil
}

// newRegistryClient returns a client that has yet to learn any schema, as in a new sandbox.
func (r *Runner) newRegistryClient() (*registry.Registry, error) {
	return registry.New(r.function.Registry, r.aws(""), nil)
}

// Context returns a context in which registry codecs use this set-up's schema registry.
func (r *Runner) Context(ctx context.Context) context.Context { return registry.With(ctx, r.schemas) }

// withRegistry gives an in-process sandbox the registry that a process would find in its environment.
type withRegistry struct {
	lambda.Handler
	schemas *registry.Registry
}

func (h withRegistry) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return h.Handler.Invoke(registry.With(ctx, h.schemas), payload)
}

// withNewRegistry returns a context in which registry codecs use an empty registry in this process.
func withNewRegistry(ctx context.Context) (context.Context, error) {
	host, err := registryhost.Open("")
	if err != nil {
		return ctx, err
	}
	schemas, err := registry.New(settings.Registry{URL: "http://registry.invalid", AutoRegister: true}, aws.Config{}, host)
	return registry.With(ctx, schemas), err
}

func (x *Test) context() context.Context   { return x.Context(x.t.Context()) }
func (d *Driver) context() context.Context { return d.ctx }
