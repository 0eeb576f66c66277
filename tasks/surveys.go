package tasks

import (
	"context"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/program"
)

const (
	// barrierPatience is how long a lease waits for input that a due timer waits for. Longer means an open transaction.
	barrierPatience = 250 * time.Millisecond
	// blockedWake is how soon a task asks to be woken again after that.
	blockedWake = time.Second
	// surveyLife is how old a survey may be, so that a sandbox's tasks can share them.
	surveyLife = 10 * time.Millisecond
)

// look makes a survey if one is due, and reports whether it has. Otherwise it notes when one will be.
func (r *run) look(ctx context.Context, busy bool) (looked bool, err error) {
	at, since, err := r.processor.Review(busy)
	now := time.Now()
	if r.lookAt = at; err != nil || at > now.UnixMilli() {
		return false, err
	}
	survey := &frontier.Survey{At: now.UnixMilli()}
	if r.processor.described.Linked() {
		survey, err = r.shared.Surveyor.Since(ctx, max(since, now.Add(-surveyLife).UnixMilli()))
	} else {
		survey.Ends, err = r.shared.Kafka.Ends(ctx, r.stage.InputsOf(r.id.Partition)...)
	}
	if err != nil {
		return false, err
	}
	r.processor.Apply(survey)
	r.lookAt = frontier.Never
	return true, nil
}

// ringIn sets the alarm for the given time from now, or for the next survey if that is sooner.
func (r *run) ringIn(wait time.Duration) {
	if r.lookAt != frontier.Never {
		wait = min(wait, time.Until(time.UnixMilli(r.lookAt)))
	}
	r.alarm.Reset(wait)
}

// awaitsInput reports whether a due job waits for records that should soon be readable.
func (r *run) awaitsInput() bool {
	merge := r.processor.merge
	return merge.Asked != frontier.Unset && !merge.Blocked() && time.Since(time.UnixMilli(merge.Asked)) < barrierPatience
}

// beforeCommit runs the jobs that wait for a commit. What they leave undone is in a store, and is committed as it is.
func (r *run) beforeCommit() {
	for r.processor.HasJobs() && r.failedJob == nil && r.entered.Times == 0 {
		next, err := r.processor.CommitJob()
		if err == nil && !next.Any() {
			return
		}
		if err == nil {
			err = r.processor.Do(r.turn.Interrupt, next)
		}
		if err != nil {
			r.failedJob = err
			r.attend()
		}
	}
}

// reportWaits tells the coordinator what the task has committed to wait for: a time on this sandbox's clock, or other tasks.
func (r *run) reportWaits() {
	committed := frontier.ProgressOf(r.processor.described, r.committed)
	for i, c := range committed {
		r.report.Waits = r.report.Waits || c.Waits()
		if c.Paused != 0 {
			r.report.Paused = append(r.report.Paused, i)
		}
	}
	switch task := committed[0].Task; {
	case task.Wake == program.Never:
	case task.Asked == frontier.Unset || !r.idle:
		r.report.WakeIn = new(max(0, time.Until(time.UnixMilli(task.Wake))))
	case !slices.ContainsFunc(committed, frontier.Progress.Blocked):
		r.report.WakeIn = new(blockedWake)
	}
}
