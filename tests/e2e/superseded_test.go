package e2e

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/local"
)

func TestALaterLeasesTransactionIsNotTakenForALostMarker(t *testing.T) {
	w := newWorld(t)
	cluster := w.threeFakeBrokers()
	w.start(w.offsetsApp(), local.Brokers(cluster.ListenAddrs()...), local.Partitions(1))
	w.send("first")
	w.goCold()
	w.forgetEvents()

	// The next task fences, and is then kept from looking at its output until another holder of its id has written there.
	var looked atomic.Bool
	written := make(chan struct{})
	cluster.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if request.(*kmsg.ListOffsetsRequest).Topics[0].Topic == w.out.Name() {
			looked.Store(true)
			cluster.SleepControl(func() { <-written })
		}
		return nil, nil, false
	})
	w.send("second")
	w.eventually("the task looks", looked.Load)
	later := w.client(kgo.TransactionalID(topology.BlockOf(topology.TaskID{Stage: "count"}, 1).TransactionalID(w.id)))
	check(t, later.BeginTransaction())
	check(t, later.ProduceSync(t.Context(), &kgo.Record{Topic: w.out.Name(), Value: make([]byte, 8)}).FirstErr())
	close(written)

	equal(t, w.outputs(w.consumer(), "second"), []int64{0, 1})
	equal(t, w.reports()[0].Outcome, lease.Fenced)
}
