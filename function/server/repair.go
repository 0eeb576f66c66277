package server

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/repair"
	"github.com/wadi-streams/wadi/state/snapshot"
)

const (
	repairNote = "repair"
	// timeToRelease lets a repair that runs out of time lift its hold.
	timeToRelease = 10 * time.Second
)

func (s *Server) repairer() *repair.Repairer {
	var snapshots repair.Snapshots
	if s.bucket != nil {
		snapshots = s.bucket
	}
	return repair.New(s.kafka, s.fetcher, s.Settings.App, snapshots)
}

func (s *Server) preview(ctx context.Context, order repair.Order) (repair.Plan, error) {
	remedy, err := order.Remedy()
	if err != nil {
		return repair.Plan{}, err
	}
	return s.repairer().Preview(ctx, remedy)
}

func (s *Server) apply(ctx context.Context, order repair.Order) (repair.Plan, error) {
	remedy, err := order.Remedy()
	if err != nil {
		return repair.Plan{}, err
	}
	if deadline, bounded := ctx.Deadline(); bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-timeToRelease))
		defer cancel()
	}
	var doing atomic.Pointer[string]
	defer snapshot.KeepNote(s.bucket, s.Settings.App, repairNote, doing.Load)()
	repairer := s.repairer()
	repairer.Doing = func(step string) { doing.Store(&step) }
	plan, err := repairer.Apply(ctx, remedy)
	s.audit(remedy.String(), err)
	return plan, err
}

func (s *Server) doing(ctx context.Context, _ control.None) (string, error) {
	return snapshot.Notes[string](ctx, s.bucket, s.Settings.App, repairNote)[""], nil
}

func (s *Server) pause(ctx context.Context, scopes []manifest.Scope) (repair.Pauses, error) {
	pauses, err := s.repairer().Pause(ctx, scopes)
	s.audit(commandOf("wadi pause", scopes), err)
	return pauses, err
}

func (s *Server) resume(ctx context.Context, scopes []manifest.Scope) (repair.Pauses, error) {
	pauses, err := s.repairer().Resume(ctx, scopes)
	s.audit(commandOf("wadi resume", scopes), err)
	return pauses, err
}

func commandOf(command string, scopes []manifest.Scope) string {
	for _, scope := range scopes {
		command += " " + string(scope)
	}
	return strings.TrimSpace(command)
}

// audit leaves a line in the function's log for each change that is asked for.
func (s *Server) audit(command string, err error) {
	if err != nil {
		s.Log.Warn("command failed", "command", command, "error", err)
	} else {
		s.Log.Info("command done", "command", command)
	}
}
