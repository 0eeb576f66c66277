package lambda

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/wadi-streams/wadi/coordinator"
	"github.com/wadi-streams/wadi/coordinator/schedule"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/settings"
)

func TestAThrottledLeaseIsNamedAndNotSentAgain(t *testing.T) {
	var calls atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("X-Amzn-Errortype", "TooManyRequestsException")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer api.Close()
	function := New(aws.Config{Region: "us-east-1", BaseEndpoint: &api.URL}, settings.Coordinator{Function: "app"})
	_, err := function.Grant(t.Context(), schedule.FirstSlot, lease.Lease{})
	if failure, ok := errors.AsType[coordinator.Failure](err); !ok || failure.Kind() != schedule.Throttled || calls.Load() != 1 {
		t.Errorf("%d calls gave %#v", calls.Load(), err)
	}
}
