package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
	"github.com/wadi-streams/wadi/local/internal/lambdahost"
	"github.com/wadi-streams/wadi/local/internal/loopback"
	"github.com/wadi-streams/wadi/local/internal/registryhost"
)

// glueRegistry is the name that Glue's serializers use by default.
const glueRegistry = "default-registry"

// startRegistries starts a registry of each kind, unless the environment names one.
func (r *Runner) startRegistries() error {
	if r.variable("WADI_REGISTRY_URL") == "" && r.variable("WADI_GLUE_ENDPOINT") == "" {
		r.setDefault("WADI_REGISTRY_WAIT", "0s") // The embedded ones have no replica that could lag.
	}
	r.setDefault("WADI_GLUE_REGISTRY", glueRegistry)
	confluent := r.embed("WADI_REGISTRY_URL", "registry.json", func(file string) (http.Handler, error) {
		host, err := registryhost.Open(file)
		r.Registry = host.Fake
		return host, err
	})
	glue := r.embed("WADI_GLUE_ENDPOINT", "glue.json", func(file string) (http.Handler, error) { return registryhost.OpenGlue(file) })
	if err := errors.Join(confluent, glue); err != nil {
		return fmt.Errorf("start the embedded schema registry: %w", err)
	}
	return nil
}

func (r *Runner) setDefault(name, value string) {
	if r.variable(name) == "" {
		r.environ = append(r.environ, name+"="+value)
	}
}

// embed serves a registry at the address that it puts in a setting, unless that is set.
func (r *Runner) embed(setting, name string, open func(file string) (http.Handler, error)) error {
	if r.variable(setting) != "" {
		return nil
	}
	var file string
	if r.options.dataDir != "" {
		file = filepath.Join(r.options.dataDir, name)
	}
	host, err := open(file)
	if err != nil {
		return err
	}
	server, err := loopback.Serve(host)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, server.Close)
	r.setDefault(setting, "http://"+server.Addr)
	return nil
}

// newRegistryClient returns a client that has yet to learn any schema, as in a new sandbox.
func (r *Runner) newRegistryClient() (*registry.Registry, error) {
	return registry.New(r.function.Registry, r.aws(""), nil)
}

// Context returns a context in which registry codecs use this set-up's schema registries.
func (r *Runner) Context(ctx context.Context) context.Context { return registry.With(ctx, r.schemas) }

// withRegistry gives an in-process sandbox the registry that a process would find in its environment.
type withRegistry struct {
	lambda.Handler
	schemas *registry.Registry
}

func (h withRegistry) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return h.Handler.Invoke(registry.With(ctx, h.schemas), payload)
}

// withNewRegistry returns a context in which registry codecs use empty registries in this process.
func withNewRegistry(ctx context.Context) (context.Context, error) {
	confluent, err := registryhost.Open("")
	if err != nil {
		return ctx, err
	}
	glue, err := registryhost.OpenGlue("")
	if err != nil {
		return ctx, err
	}
	byName := map[string]http.Handler{"registry.invalid": confluent, "glue.invalid": glue}
	hosts := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { byName[request.URL.Host].ServeHTTP(w, request) })
	s := settings.Registry{URL: "http://registry.invalid", Glue: glueRegistry, GlueEndpoint: "http://glue.invalid", AutoRegister: true}
	schemas, err := registry.New(s, aws.Config{Region: lambdahost.Region}, registryhost.InProcess{Handler: hosts})
	return registry.With(ctx, schemas), err
}

func (x *Test) context() context.Context   { return x.Context(x.t.Context()) }
func (d *Driver) context() context.Context { return d.ctx }
