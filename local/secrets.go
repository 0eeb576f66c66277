package local

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

const secretsEndpoint = "AWS_ENDPOINT_URL_SECRETS_MANAGER"

// checkSecrets keeps a local run from calling AWS unasked.
func (r *Runner) checkSecrets() error {
	for _, name := range []string{"WADI_KAFKA_SECRET", "WADI_KAFKA_CA_SECRET", "WADI_REGISTRY_SECRET", "WADI_REGISTRY_CA_SECRET"} {
		if strings.HasPrefix(strings.TrimSpace(r.variable(name)), "arn:") && r.variable(secretsEndpoint) == "" {
			return fmt.Errorf("%s is an ARN, but a local run does not call AWS: use file:PATH, or set %s", name, secretsEndpoint)
		}
	}
	return nil
}

// routeSecrets is a service option that sends Secrets Manager's requests where the runner's environment says.
func (r *Runner) routeSecrets(_ string, options any) {
	if o, ok := options.(*secretsmanager.Options); ok {
		o.BaseEndpoint = new(r.variable(secretsEndpoint))
	}
}
