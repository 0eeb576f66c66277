package tasks

import (
	"context"
	"sync/atomic"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/status"
	"github.com/wadi-streams/wadi/state"
	"github.com/wadi-streams/wadi/state/snapshot"
)

// hydrateOpenly hydrates, and lets wadi status see how far it has got.
func (l *Leased) hydrateOpenly(ctx context.Context, logs state.Changelogs, target state.Target) error {
	target.Reaches = l.globalReaches
	if l.order.Role == lease.Prepare { // Another lease still runs the task.
		return l.State.Hydrate(ctx, logs, target, &l.hydration)
	}
	var progress atomic.Pointer[status.Hydration]
	measure := func() {
		now := &status.Hydration{Base: l.hydration.Base}
		for i, end := range target.Ends {
			now.At, now.End = now.At+min(end, max(0, l.State.Stores[i].Offset())), now.End+end
		}
		progress.Store(now)
	}
	measure()
	stop := snapshot.KeepNote(l.shared.Host.Bucket(), l.shared.Program.Topology.App, status.HydrationNotes+l.id.String(), progress.Load)
	defer func() { go stop() }() // Records must not wait for the note's requests, which queue behind a snapshot's download.
	return l.State.Hydrate(ctx, measured{logs, measure}, target, &l.hydration)
}

// measured calls measure before a changelog is read, and after each fetch.
type measured struct {
	state.Changelogs
	measure func()
}

func (m measured) Read(ctx context.Context, store int, from, to int64, each func(*record.Reader) error) error {
	m.measure()
	return m.Changelogs.Read(ctx, store, from, to, func(data *record.Reader) error {
		defer m.measure()
		return each(data)
	})
}
