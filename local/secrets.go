package local

import (
	"context"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/caarlos0/env/v11"

	"github.com/wadi-streams/wadi/internal/secret"
)

// checkSecrets keeps a local run from calling AWS unasked.
func (r *Runner) checkSecrets() error {
	for _, name := range []string{"WADI_KAFKA_SECRET", "WADI_KAFKA_CA_SECRET", "WADI_REGISTRY_SECRET", "WADI_REGISTRY_CA_SECRET"} {
		if err := secret.CheckLocal(name, r.variable); err != nil {
			return err
		}
	}
	return nil
}

// routeSecrets is a service option that sends Secrets Manager's requests where the runner's environment says.
func (r *Runner) routeSecrets(_ string, options any) {
	if o, ok := options.(*secretsmanager.Options); ok {
		o.BaseEndpoint = new(r.variable(secret.EndpointVariable))
	}
}

// withSecrets gives in-process sandboxes the secrets that a process would find through its environment.
// The runner's variables go before this process's own.
func (r *Runner) withSecrets(ctx context.Context) context.Context {
	variables, config := env.ToMap(r.environ), r.aws("")
	getenv := func(name string) string {
		if value, set := variables[name]; set || name == secret.EndpointVariable {
			return value
		}
		return os.Getenv(name)
	}
	return secret.With(ctx, &secret.Source{Getenv: getenv, AWS: func() (aws.Config, error) { return config, nil }, Local: true})
}
