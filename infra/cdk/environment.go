package cdk

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"

	"github.com/wadi-streams/wadi/internal/settings"
)

// setByProp names the prop behind each setting that Environment may not hold.
var setByProp = map[string]string{
	"WADI_APP_ID": "AppID", "WADI_TOPICS": "Topics",
	"WADI_BROKERS": "Cluster", "WADI_KAFKA_AUTH": "Cluster", "WADI_KAFKA_SECRET": "Cluster", "WADI_KAFKA_CA_SECRET": "Cluster",
	"WADI_REGISTRY_URL": "Registry", "WADI_REGISTRY_SECRET": "Registry", "WADI_REGISTRY_CA_SECRET": "Registry", "WADI_GLUE_REGISTRY": "Registry",
	"WADI_DISK_MB": "DiskMB", "WADI_FUNCTION_TIMEOUT": "Timeout", "WADI_LEASE_TIME": "Timeout",
	"WADI_MAX_CONCURRENCY": "MaxConcurrency", "WADI_MAX_DELAY": "MaxDelay", "WADI_COMMIT_INTERVAL": "CommitInterval",
	"WADI_TENANT_ROUTING": "NoTenantIsolation",
	"WADI_ROLE":           "", "WADI_LOCAL": "", "WADI_BUCKET": "", "WADI_S3_ENDPOINT": "", "WADI_FUNCTION": "", "WADI_DEPLOYMENT": "", "WADI_METRICS_EVERY": "", "WADI_METRICS_NAMESPACE": "",
}

func isSetting(name string) bool { return strings.HasPrefix(name, "WADI_") }

// checkSettings holds the settings in Environment to the checks that the programs make when they start.
func (p Props) checkSettings() error {
	environ := []string{"WADI_APP_ID=app", "WADI_BROKERS=broker:9092", "WADI_BUCKET=bucket", "WADI_FUNCTION=function"}
	var m mistakes
	for _, name := range slices.Sorted(maps.Keys(p.Environment)) {
		switch prop, taken := setByProp[name]; {
		case taken:
			m.unless(prop == "", "Environment has %s: remove it, and set the prop %s", name, prop)
			m.unless(prop != "", "Environment has %s, which the construct sets: remove it", name)
		case unresolved(p.Environment[name]):
			environ = append(environ, name+"=") // Only its name can be checked.
		default:
			environ = append(environ, name+"="+p.Environment[name])
		}
	}
	if err := checkEnviron(environ); err != nil {
		m.unless(false, "Environment: %w", err)
	}
	return errors.Join(m...)
}

func checkEnviron(environ []string) error {
	function, err := settings.Parse[settings.Function](environ)
	if err != nil {
		return err
	}
	coordinator, err := settings.Parse[settings.Coordinator](environ)
	if err != nil {
		return err
	}
	return errors.Join(function.Check(), coordinator.Check())
}

func (p Props) topicMapping() string {
	var pairs []string
	for _, from := range slices.Sorted(maps.Keys(p.Topics)) {
		pairs = append(pairs, from+"="+p.Topics[from])
	}
	return strings.Join(pairs, ",")
}

// An environment is a program's variables, in the form that the CDK takes.
type environment map[string]*string

func (e environment) set(name, value string) { e[name] = &value }

// commonEnvironment leaves out the secrets, whose variables come with their grants.
func (a *App) commonEnvironment() environment {
	e := environment{}
	for name, value := range a.props.Environment {
		if isSetting(name) {
			e.set(name, value)
		}
	}
	e.set("WADI_APP_ID", a.props.AppID)
	e.set("WADI_BROKERS", a.props.Cluster.Brokers)
	e.set("WADI_KAFKA_AUTH", string(a.props.Cluster.Auth))
	return e
}

func (a *App) functionEnvironment() environment {
	e := a.commonEnvironment()
	for name, value := range a.props.Environment {
		e.set(name, value)
	}
	e.set("WADI_BUCKET", *a.Bucket.BucketName())
	e.set("WADI_DISK_MB", strconv.Itoa(a.props.DiskMB))
	if len(a.props.Topics) > 0 {
		e.set("WADI_TOPICS", a.props.topicMapping())
	}
	if a.props.Registry.URL != "" {
		e.set("WADI_REGISTRY_URL", a.props.Registry.URL)
	}
	if a.props.Registry.Glue != "" {
		e.set("WADI_GLUE_REGISTRY", a.props.Registry.Glue)
	}
	return e
}

func (a *App) coordinatorEnvironment() environment {
	e, stack := a.commonEnvironment(), a.topStack()
	e.set("WADI_FUNCTION", *a.Function.FunctionName())
	// Neither the construct's path nor a generated name, which a rename would change.
	e.set("WADI_DEPLOYMENT", *stack.Account()+"/"+*stack.Region()+"/"+*stack.StackName())
	e.set("WADI_FUNCTION_TIMEOUT", a.props.Timeout.String())
	e.set("WADI_LEASE_TIME", (a.props.Timeout / 2).String())
	e.set("WADI_MAX_CONCURRENCY", strconv.Itoa(a.props.MaxConcurrency))
	e.set("WADI_MAX_DELAY", a.props.MaxDelay.String())
	if interval := a.props.CommitInterval; interval != nil {
		e.set("WADI_COMMIT_INTERVAL", interval.String())
	}
	e.set("WADI_TENANT_ROUTING", strconv.FormatBool(!a.props.NoTenantIsolation))
	e.set("WADI_LISTEN", cmp.Or(a.props.Environment["WADI_LISTEN"], "127.0.0.1:8080"))
	e.set("WADI_METRICS_EVERY", "30s")
	e.set("WADI_METRICS_NAMESPACE", a.metricNamespace())
	return e
}

// secrets holds a program's secrets by the variables that name them. Some may be nil.
type secrets map[string]awssecretsmanager.ISecret

func (c Cluster) secrets() secrets {
	return secrets{"WADI_KAFKA_SECRET": c.Secret, "WADI_KAFKA_CA_SECRET": c.CASecret}
}

func (p Props) readerSecrets() secrets {
	all := p.Cluster.secrets()
	all["WADI_REGISTRY_SECRET"], all["WADI_REGISTRY_CA_SECRET"] = p.Registry.Secret, p.Registry.CASecret
	return all
}

func (p Props) functionSecrets() secrets {
	all := p.readerSecrets()
	maps.Copy(all, p.Secrets)
	return all
}
