package infra

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
)

var (
	words   = wadi.NewTopic("words", codec.String(), codec.String())
	aliases = wadi.NewTopic("aliases", codec.String(), codec.String())
	totals  = wadi.NewTopic("totals", codec.String(), codec.Int64())
	renamed = wadi.NewTopic("counting.prod-renamed-repartition", codec.String(), codec.String())
)

// The programs get nothing but what the template gives them, and may do nothing but what its policies allow.
func TestTheTemplateRuns(t *testing.T) {
	needTools(t)
	d := deploy(t)

	// The app begins with another stage, so that the coordinator has a deploy to fence.
	app := d.startFunction(d.function("earlier", "STAGE=earlier"))
	local.Send(app, aliases, "a", "alpha")
	d.fetchCoordinator()
	if d.healthy() {
		t.Error("the health check passes with no coordinator")
	}
	stop := d.startCoordinator()
	total := int64(0)
	count := func() {
		t.Helper()
		local.Send(app, words, "a", "")
		total += 10
		if diff := cmp.Diff(map[string][]int64{"alpha": {total}}, local.ReadByKey(app, totals)); diff != "" {
			t.Fatal(diff)
		}
	}
	count()
	must(t, app.Deploy(t.Context(), d.function(d.functionRole())))
	stop()
	stop = d.startCoordinator()
	local.Send(app, aliases, "b", "beta") // The first alias comes with the snapshot, and takes no read of Kafka.

	eventually(t, "a cold task has read a snapshot, and one has been collected", func() bool {
		count()
		app.Lambda.RetireAll()
		return d.hasUsed(d.functionRole(), "s3:GetObject") && d.hasUsed(d.functionRole(), "s3:DeleteObject")
	})
	eventually(t, "the repartition topic is trimmed", func() bool { return d.hasUsed(roleOf(d.task.TaskRoleArn), "kafka-cluster:DeleteTopic") })
	d.awaitMetrics(map[string]float64{"coordinating": 1, "halted": 0, "retrying": 0, "lag": 0, "leases": 0})

	for range 3 {
		local.Send(app, words, "a", "poison")
	}
	d.awaitMetrics(map[string]float64{"coordinating": 1, "halted": 1, "retrying": 0, "lag": 3, "leases": 0})
	if !d.healthy() {
		t.Error("a halt fails the health check, though no restart would mend it")
	}
	d.operate(app)
	stop()

	d.checkPolicies(slices.DeleteFunc(d.ledger.all(), func(p permission) bool { return p.role == "earlier" }))
	d.checkAlarms()
}

// A deployment does with a stack what CloudFormation, Lambda and Fargate would.
type deployment struct {
	*stack
	ledger  *ledger
	cloud   *cloud
	brokers string
	// lambda is the worker, and lambdas holds every function by its WADI_ROLE.
	lambda  lambdaFunction
	lambdas map[string]lambdaFunction
	task    struct {
		TaskRoleArn          string
		ContainerDefinitions []container
	}
	// here stands in for the task's volume and its network.
	here *strings.Replacer
	log  string
}

type lambdaFunction struct {
	Role, Handler       string
	MemorySize, Timeout int
	Code                struct{ S3Bucket, S3Key string }
	Environment         struct{ Variables map[string]string }
	TenancyConfig       struct{ TenantIsolationMode string }
}

type container struct {
	Name                string
	EntryPoint, Command []string
	Environment         []struct{ Name, Value string }
	HealthCheck         struct{ Command []string }
	MountPoints         []struct{ ContainerPath string }
	LogConfiguration    struct{ Options map[string]string }
}

func deploy(t *testing.T) *deployment {
	const caSecret = "arn:aws:secretsmanager:" + region + ":" + account + ":secret:ca-AbCdEf"
	out := t.TempDir()
	run(t, repository(t, "infra"), "env", "CDK_OUTDIR="+out, "go", "run", "./internal/fixture")
	lint(t, filepath.Join(out, "Fixture.template.json"))

	d := &deployment{ledger: &ledger{used: map[permission]bool{}}, log: filepath.Join(t.TempDir(), "coordinator.log")}
	cluster := startMSK(t, d.ledger)
	d.brokers, d.cloud = cluster.ListenAddrs()[0], startCloud(t, d.ledger, map[string]string{caSecret: cluster.ca})
	d.stack = loadStack(t, out, "Fixture", map[string]string{"Brokers": d.brokers, "ClusterARN": clusterARN, "CASecret": caSecret})
	d.lambdas = map[string]lambdaFunction{}
	for _, function := range all[lambdaFunction](d.stack, "AWS::Lambda::Function") {
		d.lambdas[function.Environment.Variables["WADI_ROLE"]] = function
	}
	d.lambda = d.lambdas[""]
	must(t, json.Unmarshal(only[json.RawMessage](d.stack, "AWS::ECS::TaskDefinition"), &d.task))
	d.here = strings.NewReplacer(d.container("coordinator").MountPoints[0].ContainerPath+"/", t.TempDir()+"/", "127.0.0.1:8080", freeAddress(t))
	d.fillS3()
	t.Cleanup(func() {
		if log, _ := os.ReadFile(d.log); t.Failed() {
			t.Logf("the coordinator's log ends:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return d
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// fillS3 creates the buckets, and uploads the assets that are plain files.
func (d *deployment) fillS3() {
	for id, resource := range d.Resources {
		if resource.Type == "AWS::S3::Bucket" {
			must(d.t, d.cloud.objects.CreateBucket(d.refs[id]))
		}
	}
	must(d.t, d.cloud.objects.CreateBucket(d.lambda.Code.S3Bucket))
	for _, file := range d.Files {
		if file.Source.Packaging != "file" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(d.dir, file.Source.Path))
		must(d.t, err)
		for _, to := range file.Destinations {
			_, err := d.cloud.objects.PutObject(d.substitute(to.BucketName), to.ObjectKey, map[string]string{}, bytes.NewReader(data), int64(len(data)), nil)
			must(d.t, err)
		}
	}
}

func roleOf(arn string) string { return strings.TrimPrefix(arn, "arn:of:") }

func (d *deployment) functionRole() string { return roleOf(d.lambda.Role) }

func (d *deployment) hasUsed(role, action string) bool {
	return slices.ContainsFunc(d.ledger.all(), func(p permission) bool { return p.role == role && p.action == action })
}

// function returns the function's asset, to be run with the template's settings in place of the runner's.
func (d *deployment) function(role string, more ...string) local.Function {
	script := `role=${WADI_ROLE#worker}; unset $(env | grep -o '^WADI_[A-Z0-9_]*'); case $role in `
	for kind, function := range d.lambdas {
		variables := d.cloud.environ(roleOf(function.Role))
		if kind == "" {
			variables = append(d.cloud.environ(role), more...)
		}
		for name, value := range function.Environment.Variables {
			variables = append(variables, name+"="+value)
		}
		script += fmt.Sprintf(`%q) exec env %s "$@";; `, kind, shellescape.QuoteCommand(variables))
	}
	program := filepath.Join(d.asset(d.lambda.Code.S3Bucket, d.lambda.Code.S3Key), "bootstrap")
	return local.Binary(program, "sh", "-c", script+"esac", "sh")
}

// startFunction sets the emulator by the function's properties, and leaves the variables to agree with them or not.
func (d *deployment) startFunction(function local.Function) *local.Test {
	app := local.StartFunction(d.t, function, local.WithoutCoordinator(), local.Brokers(d.brokers), local.Partitions(2), local.Env(
		"WADI_APP_ID=counting.prod", "WADI_TOPICS=words=prod.words,totals=prod.totals",
		fmt.Sprintf("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=%d", d.lambda.MemorySize),
		fmt.Sprintf("WADI_FUNCTION_TIMEOUT=%ds", d.lambda.Timeout),
		fmt.Sprintf("WADI_TENANT_ROUTING=%t", d.lambda.TenancyConfig.TenantIsolationMode == "PER_TENANT"),
	))
	d.cloud.runner.Store(app.Runner)
	return app
}

func (d *deployment) container(name string) container {
	return d.task.ContainerDefinitions[slices.IndexFunc(d.task.ContainerDefinitions, func(c container) bool { return c.Name == name })]
}

// inside returns a command in a container's environment. Without one, it is the container's own.
func (d *deployment) inside(name string, argv ...string) *exec.Cmd {
	c := d.container(name)
	if argv == nil {
		argv = slices.Concat(c.EntryPoint, c.Command)
	}
	cmd := exec.CommandContext(d.t.Context(), d.here.Replace(argv[0]), argv[1:]...)
	cmd.Env = append(d.cloud.environ(roleOf(d.task.TaskRoleArn)), "PATH="+os.Getenv("PATH"), "HOME="+d.t.TempDir())
	for _, variable := range c.Environment {
		cmd.Env = append(cmd.Env, variable.Name+"="+d.here.Replace(variable.Value))
	}
	return cmd
}

func (d *deployment) fetchCoordinator() {
	tampered := d.inside("fetch")
	tampered.Env = append(tampered.Env, "SHA256="+strings.Repeat("0", 64))
	if output, err := tampered.CombinedOutput(); err == nil || !bytes.Contains(output, []byte("FAILED")) {
		d.t.Fatalf("the fetch does not refuse a program with another checksum: %v\n%s", err, output)
	}
	if output, err := d.inside("fetch").CombinedOutput(); err != nil {
		d.t.Fatalf("fetch: %v\n%s", err, output)
	}
}

func (d *deployment) healthy() bool {
	check := d.container("coordinator").HealthCheck.Command
	return check[0] == "CMD" && d.inside("coordinator", check[1:]...).Run() == nil
}

func (d *deployment) startCoordinator() (stop func()) {
	log, err := os.Create(d.log)
	must(d.t, err)
	defer log.Close()
	cmd := d.inside("coordinator")
	for i, variable := range cmd.Env {
		cmd.Env[i] = strings.Replace(variable, "WADI_METRICS_EVERY=30s", "WADI_METRICS_EVERY=100ms", 1)
	}
	cmd.Stdout, cmd.Stderr = log, log
	must(d.t, cmd.Start())
	eventually(d.t, "the health check passes", d.healthy)
	return func() {
		must(d.t, cmd.Process.Signal(syscall.SIGTERM))
		must(d.t, cmd.Wait())
	}
}
