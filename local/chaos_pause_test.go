package local_test

import (
	"testing"
	"time"

	"github.com/wadi-streams/wadi/local"
)

func TestPauseChaos(t *testing.T) {
	t.Parallel()
	x := local.Start(t, tallyApp(), local.Chaos(2, local.FaultKill), local.ChaosEvery(time.Millisecond))
	resume := x.PauseChaos()
	rounds := 0
	tickUntil(t, x, func() bool {
		rounds++
		if rounds == 30 {
			if len(x.Faults()) > 0 {
				t.Errorf("%v landed during the pause", x.Faults())
			}
			resume()
		}
		return rounds >= 30 && len(x.Faults()) > 0
	})
}
