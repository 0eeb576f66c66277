package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/wadi-streams/wadi/coordinator/schedule"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/settings"
	"github.com/wadi-streams/wadi/internal/topology"
)

// coldStartAllowance is how much longer than the function's timeout an invocation may take.
const coldStartAllowance = 15 * time.Second

// function is the app's Lambda function.
type function struct {
	client   *lambda.Client
	settings settings.Coordinator
}

func newFunction(config aws.Config, s settings.Coordinator) *function {
	return &function{settings: s, client: lambda.NewFromConfig(config, func(o *lambda.Options) {
		// A retry by the SDK would start a second sandbox with the same lease.
		o.Retryer = aws.NopRetryer{}
		if standard, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = standard.WithTransportOptions(func(t *http.Transport) {
				t.MaxIdleConnsPerHost = s.MaxConcurrency
				// One dead HTTP/2 connection would silently hold every lease.
				t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
			})
		}
	})}
}

// functionError is how Lambda says that an invocation failed.
type functionError struct {
	Type    string `json:"errorType"`
	Message string `json:"errorMessage"`
}

func (e *functionError) Error() string {
	if e.died() {
		return fmt.Sprintf("the function died with %s: %s", e.Type, e.Message)
	}
	return "the function failed: " + e.Message
}

func (e *functionError) died() bool {
	return e.Type == "" || strings.HasPrefix(e.Type, "Runtime.") || strings.HasPrefix(e.Type, "Sandbox.")
}

// killed reports whether the process was ended from outside, as it is when Lambda takes a sandbox back.
func (e *functionError) killed() bool {
	switch e.Type {
	case "Runtime.ExitError":
		return strings.Contains(e.Message, "signal: killed") || strings.Contains(e.Message, "signal: terminated")
	case "Sandbox.Timedout":
		return false
	}
	return strings.HasPrefix(e.Type, "Sandbox.")
}

func (f *function) invoke(ctx context.Context, slot string, order *lease.Lease) (lease.Response, error) {
	payload, err := json.Marshal(lease.Request{Version: lease.Version, Lease: order})
	if err != nil {
		return lease.Response{}, err
	}
	input := &lambda.InvokeInput{FunctionName: &f.settings.Function, Payload: payload}
	if f.settings.TenantRouting {
		input.TenantId = &slot
	}
	ctx, cancel := context.WithTimeout(ctx, f.settings.FunctionTimeout+coldStartAllowance)
	defer cancel()
	output, err := f.client.Invoke(ctx, input)
	if _, refused := errors.AsType[*types.InvalidParameterValueException](err); refused {
		err = fault.Haltf("%w: WADI_TENANT_ROUTING is %t, and must be true exactly when the function has tenant isolation", err, f.settings.TenantRouting)
	}
	if err != nil {
		return lease.Response{}, err
	}
	if output.FunctionError == nil {
		return lease.ParseResponse(output.Payload)
	}
	failure := &functionError{}
	if json.Unmarshal(output.Payload, failure) != nil {
		failure.Message = "its error is not JSON"
	}
	if failure.Type == lease.StuckError {
		return lease.ParseResponse([]byte(failure.Message))
	}
	return lease.Response{}, failure
}

// describe asks the function for its topology, in the sandbox that the first lease will use.
func (f *function) describe(ctx context.Context) (topology.Topology, error) {
	response, err := f.invoke(ctx, schedule.FirstSlot, nil)
	if failure, ok := errors.AsType[*functionError](err); ok && !failure.died() {
		err = fault.Mark(fault.Halt, err)
	}
	switch {
	case err != nil:
		return topology.Topology{}, fmt.Errorf("ask the function to describe itself: %w", err)
	case response.Topology == nil:
		return topology.Topology{}, errors.New("the function did not describe itself")
	case response.Topology.App != f.settings.App:
		return topology.Topology{}, fault.Haltf("the function has application id %q, and the coordinator %q: give both the same WADI_APP_ID", response.Topology.App, f.settings.App)
	}
	return *response.Topology, fault.Mark(fault.Halt, response.Topology.Validate())
}

func kindOf(err error) schedule.FailureKind {
	if _, throttled := errors.AsType[*types.TooManyRequestsException](err); throttled {
		return schedule.Throttled
	}
	switch failure, ok := errors.AsType[*functionError](err); {
	case !ok || !failure.died():
		return schedule.Unknown
	case failure.killed():
		return schedule.Killed
	}
	return schedule.Died
}
