// Package registry is what the codecs of schema registries share. A [Format] turns values into
// payloads, a [Dialect] frames them and talks to one kind of registry, and a [Codec] joins the two.
// Confluent's dialect is here. Glue's has its own package, as it links an SDK.
package registry

import (
	"context"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/settings"
)

const requestTimeout = 10 * time.Second

// A Registry is one sandbox's way to the schema registries, and what they have answered.
type Registry struct {
	Settings settings.Registry
	AWS      aws.Config
	HTTP     *http.Client

	// client is nil unless the settings have a URL.
	client  *client
	entries memory[entryKey, Entry]
	readers memory[readerKey, any]
	unknown unknownIDs
}

// New returns a registry that has not yet connected. A nil transport uses the network.
func New(s settings.Registry, config aws.Config, transport http.RoundTripper) (r *Registry, err error) {
	r = &Registry{Settings: s, AWS: config, HTTP: &http.Client{Transport: transport, Timeout: requestTimeout}}
	if s.URL != "" {
		r.client, err = newClient(s, config, *r.HTTP)
	}
	return r, err
}

type contextKey struct{}

// With returns a context whose codecs use r rather than the environment's registry.
func With(ctx context.Context, r *Registry) context.Context {
	return context.WithValue(ctx, contextKey{}, r)
}

// of returns the context's registry, or else the environment's.
func of(ctx context.Context) (*Registry, error) {
	if r, found := ctx.Value(contextKey{}).(*Registry); found {
		return r, nil
	}
	r, err := fromEnvironment()
	return r, fault.Mark(fault.Halt, err)
}

var fromEnvironment = sync.OnceValues(func() (*Registry, error) {
	env, err := settings.Parse[settings.Function](os.Environ())
	if err != nil {
		return nil, err
	}
	account, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		return nil, err
	}
	return New(env.Registry, account, nil)
})
