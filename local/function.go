package local

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/function/sandbox"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/local/internal/lambdahost"
	"github.com/wadi-streams/wadi/local/internal/netfault"
)

// A Function is an app's code, ready to be run in sandboxes.
type Function interface {
	describe(context.Context, options) (topology.Topology, error)
	launcher(*Runner, control.Role) lambdahost.Launcher
}

// InProcess runs an app on goroutines. Killing such a sandbox cuts its
// connections and ends its contexts; its memory is not limited.
func InProcess(app *wadi.App) Function { return inProcess{app} }

type inProcess struct{ app *wadi.App }

func (f inProcess) describe(context.Context, options) (topology.Topology, error) {
	compiled, err := f.app.Compile()
	if err != nil {
		return topology.Topology{}, err
	}
	return compiled.Topology, nil
}

func (f inProcess) launcher(r *Runner, role control.Role) lambdahost.Launcher {
	return lambdahost.InProcess(func(home lambdahost.Sandbox) (lambdahost.Instance, error) {
		compiled, err := f.app.Compile()
		if err != nil {
			return lambdahost.Instance{}, err
		}
		schemas, err := r.newRegistryClient()
		if err != nil {
			return lambdahost.Instance{}, err
		}
		network := netfault.New()
		context.AfterFunc(home.Life, network.Close)
		config := r.aws("")
		if key, own := r.ownKey(home.ID); own {
			config.Credentials = credentials.NewStaticCredentialsProvider(key, r.variable("AWS_SECRET_ACCESS_KEY"), "")
		}
		config.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.DialContext = network.Dial })
		env := r.function
		env.Role = string(role)
		box, err := sandbox.Open(sandbox.Config{
			Program: compiled, Settings: env, Dir: home.Dir, AWS: config, Log: r.options.log.With("sandbox", home.ID),
			Dial: func(ctx context.Context, kind, address string) (net.Conn, error) {
				conn, err := network.Dial(ctx, kind, address)
				if wrap := r.options.wrapConn; wrap != nil && err == nil && role == control.Worker {
					conn = wrap(home.ID, conn)
				}
				return conn, err
			},
		})
		if err != nil {
			return lambdahost.Instance{}, err
		}
		thaw := func() {
			if home.Life.Err() == nil {
				network.Resume()
			}
		}
		return lambdahost.Instance{Handler: withRegistry{box, schemas}, Close: box.Close, Freeze: network.Stall, Thaw: thaw}, nil
	})
}

// Binary runs a program that calls function.Start, in child processes that are
// frozen between invocations and killed if they pass their memory. A prefix is
// a command to run it under, such as taskset or prlimit.
func Binary(path string, prefix ...string) Function { return childProcess{path, prefix} }

type childProcess struct {
	path   string
	prefix []string
}

func (f childProcess) describe(ctx context.Context, o options) (app topology.Topology, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, f.path, "describe")
	cmd.Env, cmd.Stderr = append([]string{"PATH=" + os.Getenv("PATH")}, o.env...), &complaint
	output, err := cmd.Output()
	if err != nil {
		return app, fmt.Errorf("the function cannot describe itself (%w): %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	app, found := topology.Described(output)
	if !found {
		return app, fmt.Errorf("%s is not a Wadi function: its main must call function.Start", f.path)
	}
	return app, nil
}

func (f childProcess) launcher(r *Runner, role control.Role) lambdahost.Launcher {
	return lambdahost.Command{
		Path: f.path, Prefix: f.prefix, Env: append(slices.Clip(r.environ), "WADI_ROLE="+string(role)), EnforceMemory: true,
		Log: func(sandbox, line string) { relay(r.options.log.With("sandbox", sandbox), line) },
		EnvOf: func(sandbox string) []string {
			if key, own := r.ownKey(sandbox); own {
				return []string{"AWS_ACCESS_KEY_ID=" + key}
			}
			return nil
		},
	}
}

// ownKey gives a sandbox an access key id, and so a link to the embedded S3, of
// its own. A key that the user has set is left alone, as other services may check it.
func (r *Runner) ownKey(sandbox string) (key string, own bool) {
	return "local-" + sandbox, r.options.awsDelays && r.s3 != nil && r.variable("AWS_ACCESS_KEY_ID") == "local"
}
