package sim

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/coordinator/schedule"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// A kind is a kind of fault.
type kind string

// These strike a step, a request or a lease.
const (
	kill                kind = "kill"
	freeze              kind = "freeze"
	timeout             kind = "timeout"
	throttle            kind = "throttle"
	duplicate           kind = "duplicate"
	late                kind = "late"
	rival               kind = "rival"
	lostReport          kind = "lost-report"
	staleDisk           kind = "stale-disk"
	misroute            kind = "misroute"
	kafkaCut            kind = "kafka-cut"
	kafkaDelay          kind = "kafka-delay"
	s3Error             kind = "s3-error"
	s3Delay             kind = "s3-delay"
	lostMarker          kind = "lost-marker"
	upstreamTransaction kind = "upstream-transaction"
	slowRecord          kind = "slow-record"
	badRecord           kind = "bad-record"
	fatalRecord         kind = "fatal-record"
)

// These strike at a moment.
const (
	coordinatorKill   kind = "coordinator-kill"
	coordinatorDouble kind = "coordinator-double"
	outage            kind = "broker-outage"
	election          kind = "election"
	behind            kind = "broker-behind"
	s3Silence         kind = "s3-silence"
	lostTables        kind = "lost-tables"
	pause             kind = "pause"
	deploy            kind = "deploy"
	skip              kind = "skip"
	grownInput        kind = "grown-input"
	truncatedInput    kind = "truncated-input"
	truncatedLog      kind = "truncated-changelog"
	emptiedLog        kind = "emptied-changelog"
)

// A hazard says how many seeds have a kind of fault, and how many of its chances it takes in those.
type hazard struct {
	kind
	oneSeedIn, oneChanceIn int
	// strike is set for a fault that comes at a moment. It reports whether it found something to hit.
	strike func(*world) bool
}

func hazards() []hazard {
	return []hazard{
		{kill, 2, 300, nil}, {freeze, 2, 150, nil}, {timeout, 4, 500, nil},
		{throttle, 4, 8, nil}, {duplicate, 2, 5, nil}, {late, 2, 4, nil}, {rival, 2, 2, nil}, {lostReport, 3, 6, nil}, {staleDisk, 2, 2, nil}, {misroute, 2, 4, nil},
		{kafkaCut, 2, 50, nil}, {kafkaDelay, 2, 50, nil}, {s3Error, 2, 8, nil}, {s3Delay, 2, 8, nil},
		{lostMarker, 8, 40, nil}, {upstreamTransaction, 4, 8, nil},
		{slowRecord, 3, 10, nil}, {badRecord, 4, 20, nil}, {fatalRecord, 20, 30, nil},
		{coordinatorKill, 4, 2, (*world).killCoordinator}, {coordinatorDouble, 4, 2, (*world).doubleCoordinator},
		{outage, 4, 2, (*world).takeBrokersDown}, {election, 4, 20, nil}, {behind, 5, 1, (*world).fallBehind},
		{s3Silence, 4, 2, (*world).silenceS3}, {lostTables, 4, 2, (*world).loseTables},
		{pause, 6, 2, (*world).pauseSome}, {deploy, 6, 2, (*world).deploy}, {skip, 6, 1, (*world).skipAny},
		{grownInput, 20, 2, (*world).growInput}, {truncatedInput, 20, 1, (*world).truncateInput},
		{truncatedLog, 20, 1, (*world).truncateChangelog}, {emptiedLog, 20, 1, (*world).emptyChangelog},
	}
}

// chaos is the faults of one run.
type chaos struct {
	// odds holds the kinds that may strike, and budget how many more of each may.
	odds, budget map[kind]int
	// script, if set, decides in place of the dice whether a marker is lost.
	script        func(marker string) bool
	s3SilentUntil time.Duration
	grown         bool
}

// chooseFaults gives each seed a few kinds only, so that some run long without a fault that would hide another.
func (w *world) chooseFaults() {
	w.odds, w.budget = map[kind]int{}, map[kind]int{}
	for _, h := range hazards() {
		if w.oneIn(h.oneSeedIn) {
			w.odds[h.kind], w.budget[h.kind] = h.oneChanceIn*pick(w.dice, 1, 1, 3), pick(w.dice, 1, 2, 4, 8)
		}
	}
	if w.odds[lostMarker] > 0 {
		delete(w.odds, behind) // Together they can split a transaction: see docs/guarantees.md.
	}
	if w.tombstones < time.Hour {
		// Compaction this eager could remove all trace of a truncation before any task had looked.
		delete(w.odds, truncatedLog)
		w.keepCompacting()
	}
}

func (w *world) calm() { w.odds, w.script = nil, nil }

// strikes draws whether a fault takes a chance, and counts it if so.
func (w *world) strikes(k kind) bool {
	if !w.may(k, 1) {
		return false
	}
	w.struck(k)
	return true
}

func (w *world) may(k kind, times int) bool {
	return w.odds[k] > 0 && w.budget[k] > 0 && w.oneIn(w.odds[k]*times)
}

func (w *world) struck(k kind) {
	if w.budget != nil {
		w.budget[k]--
	}
	w.count(string(k))
	w.note(nil, "FAULT "+string(k))
}

// strikeAtRandom is called so many times in a burst.
func (w *world) strikeAtRandom(times int) {
	for _, h := range hazards() {
		if h.strike == nil || !w.may(h.kind, times) {
			continue
		}
		w.later(w.between(100*time.Microsecond, 100*time.Millisecond), "chance of "+string(h.kind), func() {
			if w.odds != nil && w.coordinator != nil && h.strike(w) {
				w.struck(h.kind)
			}
		})
	}
	if w.strikes(election) {
		w.electSome()
	}
}

func (w *world) latency() time.Duration { return w.between(50*time.Microsecond, w.slowest) }

// longDelay is mostly under a second, but may outlast a transaction.
func (w *world) longDelay() time.Duration {
	return w.between(2*time.Millisecond, pick(w.dice, 100*time.Millisecond, 1500*time.Millisecond, 30*time.Second))
}

// admitCall decides what becomes of a call, and of the sandbox that makes it.
func (w *world) admitCall(c *call) (delay time.Duration) {
	switch c.via {
	case inside:
		delay = w.between(time.Microsecond, w.slowest/8)
	case toOutside:
		delay = w.between(time.Millisecond, 500*time.Millisecond)
	case toKafka:
		delay = w.admitRequest(c, kafkaCut, kafkaDelay)
		effect := c.effect
		c.effect = func() error {
			if w.unreachable(c.label, w.now()) {
				return notYet{errCut}
			}
			return effect()
		}
	case toS3:
		delay = w.admitRequest(c, s3Error, s3Delay) + max(0, w.s3SilentUntil-w.now())
	}
	if c.from.sandbox != nil && c.from.frozen == 0 {
		w.strikeSandbox(c.from.sandbox, c, delay)
	}
	return delay
}

func (w *world) admitRequest(c *call, cut, slow kind) time.Duration {
	switch {
	case w.strikes(cut):
		c.fate, c.lag = pick(w.dice, lost, unanswered, overdue), w.longDelay()
	case !w.strikes(slow):
	case w.oneIn(2):
		c.fate, c.lag = slowAnswer, w.longDelay()
	default:
		return w.longDelay()
	}
	return w.latency()
}

// strikeSandbox may stop a sandbox just before one of its steps.
func (w *world) strikeSandbox(s *sandbox, before *call, delay time.Duration) {
	end := func(kind schedule.FailureKind, cause string) {
		w.after(delay/2, nil, cause+": "+s.name, func() {
			if before.via == toKafka && w.oneIn(2) {
				before.landLate(w.longDelay())
			}
			s.die(kind, cause)
		})
	}
	switch {
	case w.strikes(kill):
		end(schedule.Killed, "killed")
	case w.strikes(timeout):
		end(schedule.Died, "timed out early")
	case w.strikes(freeze):
		s.freeze()
		w.later(w.longDelay(), "thaw "+s.name, s.thaw)
	}
}

func (w *world) losesMarker(to string) bool {
	if w.script == nil {
		return w.strikes(lostMarker)
	}
	lose := w.script(to)
	if lose {
		w.struck(lostMarker)
	}
	return lose
}

func (w *world) killCoordinator() bool {
	old := w.coordinator
	old.kill()
	w.later(w.between(time.Millisecond, 6*time.Second), "replace "+old.name, func() {
		if w.coordinator == old {
			w.startCoordinator()
		}
	})
	return true
}

// doubleCoordinator starts another, while the old one believes for a while that it is still active.
func (w *world) doubleCoordinator() bool {
	old := w.coordinator
	w.startCoordinator()
	w.later(w.between(20*time.Millisecond, 3*time.Second), "stop "+old.name, old.kill)
	return true
}

func (w *world) takeBrokersDown() bool {
	length := w.longDelay()
	w.down, w.downUntil = pick[uint](w.dice, 1, 2, 4, 7), w.now()+length
	w.later(length, "the brokers are back", w.electSome)
	return true
}

func (w *world) electSome() {
	for _, log := range w.partitions() {
		if w.oneIn(brokerCount) {
			log.elect()
		}
	}
}

// fallBehind has a broker answer some reads of offsets and changelogs' ends as they are now, for a while.
func (w *world) fallBehind() bool {
	w.past = &past{maps.Clone(w.offsets), map[kafka.Partition]int64{}}
	for _, log := range w.changelogs() {
		w.past.ends[log.Partition] = log.stable()
	}
	w.later(w.between(20*time.Millisecond, 1500*time.Millisecond), "the broker catches up", func() { w.past = nil })
	return true
}

// behind returns the past, if a read meets the broker that lives in it.
func (w *world) behind() *past {
	if w.past == nil || w.oneIn(2) {
		return nil
	}
	return w.past
}

func (w *world) silenceS3() bool {
	w.s3SilentUntil = w.now() + w.between(time.Second, 30*time.Second)
	return w.snapshots
}

func (w *world) loseTables() bool {
	w.s3.loseTables()
	return w.snapshots
}

func (w *world) keepCompacting() {
	w.after(w.between(w.tombstones/4, w.tombstones), nil, "compact", func() {
		w.compact()
		w.keepCompacting()
	})
}

func (w *world) compact() {
	for _, log := range w.changelogs() {
		if log.compact(time.Now(), w.tombstones) {
			w.count("tombstones removed")
		}
	}
}

// growInput adds partitions. A stage with state must take nothing that is written from then on.
func (w *world) growInput() bool {
	if !w.survivesDamage {
		return false
	}
	input := w.manifest.Stages[0].Inputs[0].Topic
	for _, log := range w.partitions(input) {
		if len(w.manifest.Stages[0].Stores) > 0 {
			w.bar(log, "its topic grew")
		}
	}
	w.grown = true
	w.grow(input, int32(len(w.topics[input].partitions))+1+w.dice.Int32N(3))
	return true
}

// truncateInput takes records that a task has committed out of its input. It must take none that are written in their place.
func (w *world) truncateInput() bool {
	log := pick(w.dice, w.partitions(w.manifest.Stages[0].Inputs[0].Topic)...)
	read := w.offsets[log.Partition]
	if _, barred := w.barred[log.Partition]; barred || !w.survivesDamage || read.At == 0 || read.LeaderEpoch < 0 || len(log.open) > 0 || w.skipping() {
		return false
	}
	w.bar(log, "it was truncated")
	log.truncate(w.dice.Int64N(read.At))
	return true
}

// quietChangelog returns one that has records, and no open transaction, for its task to lose.
func (w *world) quietChangelog() *partition {
	logs := slices.DeleteFunc(w.changelogs(), func(log *partition) bool {
		return len(log.open) > 0 || !slices.ContainsFunc(log.batches, (*batch).holdsState)
	})
	if len(logs) == 0 || !w.survivesDamage {
		return nil
	}
	log := pick(w.dice, logs...)
	w.note(nil, "damage to "+log.name)
	w.damaged[log.Index] = true
	return log
}

func (b *batch) holdsState() bool { return !b.marker && !b.aborted }

func (w *world) truncateChangelog() bool {
	log := w.quietChangelog()
	if log != nil {
		written := slices.DeleteFunc(slices.Clone(log.batches), func(b *batch) bool { return !b.holdsState() })
		log.truncate(pick(w.dice, written...).first)
	}
	return log != nil
}

func (w *world) emptyChangelog() bool {
	log := w.quietChangelog()
	if log != nil {
		log.deleteBefore(log.end)
	}
	return log != nil
}

// wait is a handler's call to something slow.
func wait(ctx context.Context, label string) error {
	return ctx.Value(sandboxKey{}).(*sandbox).do(ctx, toOutside, label, 0, func() error { return nil })
}

// crash is a handler that ends its process.
func crash(ctx context.Context, label string) error {
	s := ctx.Value(sandboxKey{}).(*sandbox)
	return s.do(context.Background(), inside, label, 0, func() error {
		s.die(schedule.Died, "exit status 1")
		return nil
	})
}
