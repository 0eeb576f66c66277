// Package sandbox is the function behind the Lambda entry point: a lease in, a
// report out, and tasks kept warm in between. The local runner wires it differently.
package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/aws/aws-lambda-go/lambda/messages"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/doctor"
	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/settings"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
	"github.com/wadi-streams/wadi/tasks"
)

// maxPoll bounds a fetch that is left in flight when a lease ends.
const maxPoll = 50 * time.Millisecond

// doctorsGrace is how long a set-up hook has to return once an examination's time is up.
const doctorsGrace = 200 * time.Millisecond

// A Sandbox serves one invocation at a time.
type Sandbox struct {
	shared   tasks.Shared
	settings settings.Function
	warm     map[topology.TaskID]*tasks.Task
	// served means that it has had a lease, and hung that a set-up hook never returned.
	served, hung bool
}

// newSandbox returns a sandbox that has not yet connected to anything.
func newSandbox(config Config) (*Sandbox, error) {
	env := config.Settings
	deployed, err := config.Program.Deployed(env.App, env.TopicNames())
	if err != nil {
		return nil, err
	}
	compressor, err := kafka.NewCompressor(env.Compression)
	if err != nil {
		return nil, err
	}
	options, err := kafka.Options(env.Kafka, config.AWS, config.Dial)
	if err != nil {
		return nil, err
	}
	limits := state.Limits{MemoryBytes: env.MemoryMB << 20, DiskBytes: env.DiskMB << 20, SnapshotBytes: env.SnapshotBytes, CacheBytes: env.CacheMB << 20}
	host, err := state.NewHost(filepath.Join(config.Dir, "wadi"), limits, state.NewBucket(config.AWS, env.S3Endpoint, env.Bucket))
	if err != nil {
		return nil, err
	}
	client, err := kafka.NewClient(options)
	if err != nil {
		host.Close()
		return nil, err
	}
	fetcher := client.NewFetcher(maxPoll)
	return &Sandbox{settings: env, warm: map[topology.TaskID]*tasks.Task{}, shared: tasks.Shared{
		Program: deployed, Fingerprint: deployed.Topology.Fingerprint(), Kafka: client, Fetcher: fetcher,
		Manifest: manifest.NewTopic(client, fetcher, env.App), Host: host, Compressor: compressor,
		Surveyor: frontier.NewSurveyor(client, frontier.Linked(deployed.Topology)), MemoryBytes: limits.MemoryBytes, DiskBytes: limits.DiskBytes, Log: config.Log,
	}}, nil
}

// Close frees what the sandbox holds, but for tasks whose handlers never returned.
func (s *Sandbox) Close() {
	for _, task := range s.warm {
		task.Close()
	}
	s.shared.Fetcher.Close()
	s.shared.Kafka.Close()
	s.shared.Host.Close()
}

// Invoke implements aws-lambda-go's Handler.
func (s *Sandbox) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	request, err := lease.ParseRequest(payload)
	if err != nil {
		setUp := func(ctx context.Context) error { return s.setUp(ctx, doctorsGrace) }
		examine := doctor.Op.Route(doctor.Patient{Shared: &s.shared, Settings: s.settings, SetUp: setUp}.Examine)
		if answer, other := control.Serve(ctx, control.Worker, []control.Route{examine}, payload); other == nil {
			return answer, nil
		}
		return nil, err
	}
	response := lease.Response{Version: lease.Version}
	stuck := false
	switch {
	case request.Lease == nil:
		response.Topology = &s.shared.Program.Topology
	case request.Lease.Fingerprint != s.shared.Fingerprint:
		response.Report = &lease.Report{Fingerprint: s.shared.Fingerprint}
	default:
		response.Report, stuck = s.serve(ctx, *request.Lease)
	}
	answer, err := json.Marshal(response)
	if err != nil {
		return nil, fmt.Errorf("write the response: %w", err)
	}
	if stuck {
		// A goroutine cannot be stopped, so the process must go.
		return nil, messages.InvokeResponse_Error{Type: lease.StuckError, Message: string(answer), ShouldExit: true}
	}
	return answer, nil
}
