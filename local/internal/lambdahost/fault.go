package lambdahost

import (
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

// Fault is what goes wrong with one Invoke request. Its fields combine, and
// the zero value is no fault. Delays count from when the handler is given the
// invocation, and lapse if it finishes first.
type Fault struct {
	Throttle bool // answer 429 and run nothing

	// Copies suffer no faults, and are dropped at the concurrency limit.
	Twice    bool          // deliver a copy at once
	LateCopy time.Duration // deliver a copy this long after the request arrived

	Lose Loss

	KillAfter    time.Duration
	TimeoutAfter time.Duration // the handler is still told the usual deadline
	FreezeAfter  time.Duration
	FreezeFor    time.Duration // zero is no freeze

	Route Route
	Pick  uint // a random number, for RouteRandom

	// Struck, if set, is told each time that a throttle, copy, loss or route changes what happens.
	Struck func(Invocation)
}

func (f Fault) struck(inv Invocation) {
	if f.Struck != nil {
		f.Struck(inv)
	}
}

// Loss is how the response of an invocation that ran fails to reach its caller.
type Loss int

// The ways to lose a response.
const (
	LoseNothing    Loss = iota
	LoseConnection      // the connection is cut
	LoseAs500           // the caller gets ServiceException
	LoseAtOnce          // the connection is cut while the invocation runs on
)

// Route is a way to choose an idle sandbox. If none fits, one is created.
type Route int

// The routes.
const (
	RouteWarm   Route = iota // the tenant's most recently used
	RouteOldest              // the least recently used, of any tenant
	RouteRandom              // the one that Fault.Pick selects, of any tenant
	RouteCold                // none
	RouteStale               // the tenant's least recently used that still has its process
)

// route picks from sandboxes, which are in order of last use.
func (f Fault) route(sandboxes []*sandbox, tenant string) *sandbox {
	idle := slices.DeleteFunc(slices.Clone(sandboxes), func(s *sandbox) bool {
		return s.busy || f.Route == RouteWarm && s.tenant != tenant || f.Route == RouteStale && (s.tenant != tenant || !s.process.alive())
	})
	switch {
	case len(idle) == 0 || f.Route == RouteCold:
		return nil
	case f.Route == RouteOldest || f.Route == RouteStale:
		return idle[0]
	case f.Route == RouteRandom:
		return idle[f.Pick%uint(len(idle))]
	default:
		return idle[len(idle)-1]
	}
}

func (h *Host) decide(inv Invocation) Fault {
	h.deciding.Lock()
	defer h.deciding.Unlock()
	return h.cfg.Faults(inv)
}

func (h *Host) deliverCopy(inv Invocation, fault Fault, delay time.Duration) {
	inv.Copy = true
	if async.Sleep(h.life, delay) && h.admit() {
		fault.struck(inv)
		h.run(inv, Fault{})
	}
}
