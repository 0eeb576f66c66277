package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/repair"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/tests/broker"
)

var endTransaction = regexp.MustCompile("`wadi end-transaction (\\S+) ")

// An operator does what the manual asks when Kafka has lost markers and a task cannot prove how
// its transaction ended: it looks that up in the transaction log, and runs the command.
type operator struct {
	sync.Mutex
	answered map[string]bool
}

// answer deals with a task's report, if that asks for the command. After a failure, the task asks again.
func (r *run) answer(report lease.TaskReport) {
	asked := endTransaction.FindStringSubmatch(report.Cause)
	if asked == nil || !r.kafka.real() {
		return
	}
	r.operator.Lock()
	defer r.operator.Unlock()
	name := asked[1]
	if r.operator.answered[name] {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var committed bool
	id, err := r.idOf(ctx, name, report)
	if err == nil {
		committed, err = broker.LastDecision(ctx, r.kafka.addrs, id)
	}
	if err == nil {
		_, err = repair.ApplyOp.Call(ctx, r.runner.Control(), repair.Order{EndTransaction: &repair.EndTransaction{Name: name, Commit: committed}})
	}
	r.log.Info("the operator answers a halt", "transaction", name, "committed", committed, "error", err)
	if r.operator.answered == nil {
		r.operator.answered = map[string]bool{}
	}
	if err == nil {
		r.operator.answered[name] = true
		r.tally.add("met", "answered-halts", 1)
	}
}

// idOf returns the transactional id of the transaction that a halt names.
func (r *run) idOf(ctx context.Context, name string, report lease.TaskReport) (string, error) {
	for block := range topology.Path(report.TaskID) {
		if !strings.HasPrefix(name, block.String()+"@") {
			continue
		}
		if strings.Contains(report.Cause, "has lost the markers of") {
			return block.TransactionalID(r.site.App), nil
		}
		// Only offsets are open, so the name is that of the block which found them.
		var ids []string
		for _, other := range topology.Paths(block.Tasks(math.MaxInt32)) {
			ids = append(ids, other.TransactionalID(r.site.App))
		}
		return broker.HolderOfOffsets(ctx, r.kafka.addrs, ids...)
	}
	return "", fmt.Errorf("task %v is in no block that transaction %s could be of", report.TaskID, name)
}
