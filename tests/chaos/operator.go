package main

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/repair"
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
	committed, err := broker.LastDecision(ctx, r.kafka.addrs, idOf(r.site.App, name))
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

// idOf follows the manual from a transaction's name, such as count/0-63@1a2b3c4d, to its transactional id.
func idOf(app, name string) string {
	block, _, _ := strings.Cut(name, "@")
	return app + ":" + strings.Replace(block, "/", ":", 1)
}
