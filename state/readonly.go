package state

import (
	"log/slog"
)

// ReadOnly makes every state of the host a replica, which only follows changelogs. Call it before any is opened.
//
// A replica never writes to the bucket, fetches no more of a snapshot than it reads, and cannot be read in order of time.
func (h *Host) ReadOnly() { h.readOnly = true }

// OpenReplica returns an empty replica of one of the stores of the task whose
// snapshots lie under prefix. With an empty prefix, it replays the whole changelog.
func (h *Host) OpenReplica(prefix string, spec Spec, log *slog.Logger) *State {
	if !h.readOnly {
		panic("bug: a replica was opened on a host that writes snapshots")
	}
	s := h.Open(prefix, []Spec{spec}, log)
	if prefix == "" {
		s.snapshots = nil
	}
	return s
}

// Crowded reports whether idle states hold so much memory that one should be closed.
func (h *Host) Crowded() bool { return h.cached.Load() > 2*h.limits.cacheBytes() }

// OnDisk reports whether the state has a database, and so holds a few file descriptors.
func (s *State) OnDisk() bool { return s.disk != nil }
