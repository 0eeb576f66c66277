package secret

import (
	"context"
	"os"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/settings"
)

// EndpointVariable is the SDK's setting for a service that stands in for Secrets Manager.
const EndpointVariable = "AWS_ENDPOINT_URL_SECRETS_MANAGER"

// CheckLocal keeps a local run from calling AWS unasked for the secret that a variable names.
func CheckLocal(variable string, getenv func(string) string) error {
	if strings.HasPrefix(strings.TrimSpace(getenv(variable)), "arn:") && getenv(EndpointVariable) == "" {
		return fault.Haltf("%s is an ARN, but a local run does not call AWS: use file:PATH, or set %s", variable, EndpointVariable)
	}
	return nil
}

// A Source is an environment in which variables name an app's own secrets, and what has been read of those.
type Source struct {
	Getenv func(string) string
	AWS    func() (aws.Config, error)
	// Local means that the app is not running on AWS.
	Local bool

	secrets sync.Map
}

type contextKey struct{}

// With returns a context in which secrets come from source rather than from the process's environment.
func With(ctx context.Context, source *Source) context.Context {
	return context.WithValue(ctx, contextKey{}, source)
}

var process = sync.OnceValue(func() *Source {
	env, _ := settings.Parse[settings.Function](os.Environ()) // The function reports a bad setting as it starts.
	return &Source{
		Getenv: os.Getenv, Local: env.Local || os.Getenv("AWS_LAMBDA_RUNTIME_API") == "",
		AWS: func() (aws.Config, error) { return config.LoadDefaultConfig(context.Background()) },
	}
})

// A Form is a way to read a secret's bytes. It must be comparable.
type Form[T any] interface{ Parse([]byte) (T, error) }

// A key has the form, as one secret may be read in several.
type key[T any] struct {
	variable, place string
	form            Form[T]
}

// Find returns the secret that a variable names in the context's source. It reads nothing.
func Find[T any](ctx context.Context, variable string, form Form[T]) (*Secret[T], error) {
	source, found := ctx.Value(contextKey{}).(*Source)
	if !found {
		source = process()
	}
	place := strings.TrimSpace(source.Getenv(variable))
	id := key[T]{variable, place, form}
	if known, found := source.secrets.Load(id); found {
		return known.(*Secret[T]), nil
	}
	if err := CheckLocal(variable, source.Getenv); err != nil && source.Local {
		return nil, err
	}
	account, err := source.AWS()
	if err != nil {
		return nil, fault.Mark(fault.Outage, err)
	}
	fresh, err := New(variable, place, account, form.Parse)
	if err != nil {
		return nil, fault.Haltf("%s", err.Error())
	}
	known, _ := source.secrets.LoadOrStore(id, fresh)
	return known.(*Secret[T]), nil
}
