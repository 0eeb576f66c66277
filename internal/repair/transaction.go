package repair

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// EndTransaction records how a hanging transaction was decided. A task of its block,
// as only those may write to all its topics, ends it when it next finds the same one.
type EndTransaction struct {
	manifestOnly
	// Name is the block whose id it has, an at sign, and a hash that tells it from the id's others.
	Name   string
	Commit bool
}

func (e EndTransaction) verb() string {
	if e.Commit {
		return "commit"
	}
	return "abort"
}

func (e EndTransaction) String() string { return "wadi end-transaction " + e.Name + " --" + e.verb() }

var transactionName = regexp.MustCompile(`^(.+)@[0-9a-f]{8}$`)

func (e EndTransaction) plan(f facts) (Plan, error) {
	parts := transactionName.FindStringSubmatch(e.Name)
	if parts == nil {
		return Plan{}, control.Invalid.Errorf("%q is not a transaction's name: copy it from the halt that `wadi status` shows", e.Name)
	}
	block := parts[1]
	if !slices.ContainsFunc(topology.Paths(f.manifest.Tasks(manifest.WholeApp)), func(b topology.Block) bool { return b.String() == block }) {
		return Plan{}, control.NotFound.Errorf("the app has no task or block %s: copy the transaction's name from the halt that `wadi status` shows", block)
	}
	p := newPlan(f)
	p.step("have %s %s transaction %s, if that is still open", block, e.verb(), e.Name)
	p.note("If it was in truth decided the other way, its records are lost or come twice. That cannot be undone.")
	// An id has one at most.
	maps.DeleteFunc(p.next.Committed, func(name string, _ bool) bool { return strings.HasPrefix(name, block+"@") })
	if p.next.Committed == nil {
		p.next.Committed = map[string]bool{}
	}
	p.next.Committed[e.Name] = e.Commit
	return p, nil
}
