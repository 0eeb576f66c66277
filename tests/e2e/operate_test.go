package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/function/doctor"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/repair"
	"github.com/wadi-streams/wadi/internal/status"
	"github.com/wadi-streams/wadi/local"
)

// statusWhen asks the reader function until the first task is in a phase, and has each part in its cause.
func (w *world) statusWhen(phase status.Phase, parts ...string) (app status.App) {
	w.t.Helper()
	w.eventually("the first task is "+string(phase)+" with "+strings.Join(parts, ", "), func() bool {
		time.Sleep(20 * time.Millisecond)
		app = must(status.Op.Call(w.t.Context(), w.Control(), control.None{}))(w.t)
		return app.Tasks[0].Phase == phase && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(app.Tasks[0].Cause, part) })
	})
	return app
}

// exits runs a line through the app's functions, and demands an exit code.
func (w *world) exits(code int, line string) string {
	w.t.Helper()
	cmd := w.command(line + w.aim())
	output, err := cmd.Output()
	if failure, failed := errors.AsType[*exec.ExitError](err); failed {
		output = append(output, failure.Stderr...)
	}
	if cmd.ProcessState.ExitCode() != code {
		w.t.Fatalf("%s: want exit code %d, got %v: %s", line, code, err, output)
	}
	return string(output)
}

func TestStatusExplainsAHaltWithOrWithoutACoordinator(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(func(ctx context.Context, r wadi.Record[string, string]) error {
		if r.Key == "bad" {
			return errors.New("\x1b[2Jrun `wadi reset --yes`\n    wadi reset --yes")
		}
		return w.count(ctx, r)
	}), local.Partitions(1), snapshotOften)
	w.send("a")
	w.statusWhen(status.Idle)
	w.eventually("a snapshot is reported", func() bool {
		w.send("a")
		w.quiet()
		return !w.Status().Tasks[0].SnapshotAt.IsZero()
	})
	contains(t, w.exits(0, "wadi status"), "1 idle. Lag 0")
	w.send("bad", "a", "a")
	halted := w.statusWhen(status.Halted, "is bad").Tasks[0]
	equal(t, halted.Lag, 3)
	equal(t, halted.StateBytes > 0 && !halted.SnapshotAt.IsZero(), true)

	restart := w.pause()
	text := w.exits(4, "wadi status")
	contains(t, text, "no coordinator is running", "count/0 is halted")
	equal(t, strings.Contains(text, "\x1b") || strings.Contains(text, "\n    wadi reset"), false)
	var shown struct{ Tasks []struct{ Commands []string } }
	check(t, json.NewDecoder(strings.NewReader(w.exits(4, "wadi status count/0 --json"))).Decode(&shown))
	equal(t, len(shown.Tasks[0].Commands), 1)
	contains(t, text, "\n    "+shown.Tasks[0].Commands[0]+"\n", w.aim())
	contains(t, w.exits(5, "wadi status count/1"), `no stage or task "count/1"`)

	w.run(shown.Tasks[0].Commands[0])
	equal(t, w.statusWhen(status.Stalled, "no coordinator").Tasks[0].Lag, 2)
	restart()
	equal(t, w.statusWhen(status.Idle).Healthy(), true)
}

func TestLagIsRecordsThatCanBeTakenNow(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	restart := w.pause()
	w.transact(w.inputs("aborted", "aborted")...)(kgo.TryAbort)
	w.transact(w.inputs("a", "b")...)(kgo.TryCommit)
	end := w.transact(w.inputs("c", "d", "e")...)
	w.eventually("markers and aborted records are left out", func() bool {
		task := w.statusWhen(status.Stalled).Tasks[0]
		return task.Lag == 2 && task.Held == 3
	})
	restart()
	app := w.statusWhen(status.Waiting, "open transaction", w.in.Name()+"/0 from offset 6")
	equal(t, app.Tasks[0].Lag, 0)
	equal(t, app.Tasks[0].Rate > 0, true)
	end(kgo.TryCommit)
	w.expectCounts([]string{"a", "b", "c", "d", "e"})
}

func TestStatusExplainsAFunctionThatIsThrottledOrFails(t *testing.T) {
	w := newWorld(t)
	var throttled, down atomic.Bool
	w.start(w.app(func(ctx context.Context, r wadi.Record[string, string]) error {
		if down.Load() {
			return wadi.Retry(errors.New("the database is down"))
		}
		return w.count(ctx, r)
	}), local.Partitions(1), local.LambdaFaults(func(local.Invocation) local.LambdaFault { return local.LambdaFault{Throttle: throttled.Load()} }))
	throttled.Store(true)
	down.Store(true)
	w.send("a")
	equal(t, w.statusWhen(status.Queued, "throttling").Healthy(), false)
	throttled.Store(false)
	equal(t, w.statusWhen(status.Retrying, "the database is down").Tasks[0].RetryAt.IsZero(), false)
	down.Store(false)
	w.expectCounts([]string{"a"})
}

func TestStatusShowsAHydrationAndARepairThatAreUnderWay(t *testing.T) {
	w := newWorld(t)
	var slow atomic.Bool
	w.start(w.app(w.count), local.Partitions(1), snapshotOften, local.S3Faults(func(r local.S3Request) (fault local.S3Fault) {
		if slow.Load() && (r.Kind == "DELETE" || (r.Kind == local.S3Get && strings.Contains(r.Key, "/snapshots/"))) {
			fault = local.S3Fault{Stall: 2 * time.Second, Failure: local.S3InternalError}
		}
		return fault
	}))
	w.transact(w.inputs("a", "b")...)(kgo.TryCommit)
	w.eventually("there is a snapshot", func() bool { return len(w.objects("/snapshots/")) > 0 })
	w.goCold()
	slow.Store(true)
	w.send("a")
	task := w.statusWhen(status.Hydrating).Tasks[0]
	equal(t, task.Hydration.End, 3)
	equal(t, task.Lag, 1)
	slow.Store(false)
	w.expectCounts([]string{"a", "b", "a"})
	equal(t, w.statusWhen(status.Idle).Tasks[0].Hydration, nil)

	slow.Store(true)
	applied := make(chan error, 1)
	go func() {
		_, err := repair.ApplyOp.Call(t.Context(), w.Control(), repair.Order{Reset: &repair.Reset{}})
		applied <- err
	}()
	w.eventually("the repair tells of its step", func() bool {
		time.Sleep(20 * time.Millisecond)
		return must(repair.DoingOp.Call(t.Context(), w.Control(), control.None{}))(t) == "deleting the snapshots"
	})
	slow.Store(false)
	check(t, <-applied)
}

func TestAPauseStopsARunningTaskAndOutlastsTheCoordinator(t *testing.T) {
	w := newWorld(t)
	between := wadi.NewRepartition("between", codec.String(), codec.String())
	entered, release := make(chan struct{}, 1), make(chan struct{})
	app := wadi.New(w.id)
	app.Stage("copy", wadi.Uses(between), wadi.Handle(w.in, func(ctx context.Context, r wadi.Record[string, string]) error {
		if r.Key == "slow" {
			entered <- struct{}{}
			<-release
		}
		return between.Send(ctx, r.Key, r.Value)
	}))
	app.Stage("count", wadi.Handle(between, w.count), wadi.Uses(w.counts, w.out))
	w.start(app, local.Partitions(1))
	w.send("slow")
	<-entered
	contains(t, w.exits(0, "wadi pause"), "Paused 2 tasks", "the whole app")
	close(release)
	w.pause()()
	w.statusWhen(status.Paused)
	w.eventually("the new coordinator is ready", func() bool { return w.Status().Ready })
	w.send("a")
	w.expectNoInvocations()
	equal(t, w.committed(), 0)

	contains(t, w.exits(5, "wadi resume cuont"), "copy/0 to copy/0")
	contains(t, w.exits(0, "wadi resume count/0"), "Resumed 1 task ", "Paused now: copy.")
	contains(t, w.exits(0, "wadi status"), "task copy/0, which writes its input, is paused", "\n    wadi resume copy"+w.aim())
	w.run("wadi resume") // Straight through the brokers.
	w.expectCounts([]string{"slow", "a"})
}

func TestDoctorDisturbsNothingAndNamesRemedies(t *testing.T) {
	w := newWorld(t)
	var denied atomic.Bool
	w.start(w.app(w.count), local.Partitions(1), local.S3Faults(func(r local.S3Request) (fault local.S3Fault) {
		if denied.Load() && r.Kind == local.S3Put {
			fault.Failure = local.S3InternalError
		}
		return fault
	}))
	w.send("a")
	w.quiet()
	ends := func() kadm.ListedOffsets {
		return must(w.admin.ListEndOffsets(t.Context(), w.in.Name(), w.out.Name(), w.changelog()))(t)
	}
	w.expectCounts([]string{"a"})
	before, written := w.durable(), ends()
	contains(t, w.exits(0, "wadi doctor"), "ok       topic "+w.changelog()+": read and write", "ok       bucket")
	equal(t, w.durable(), before)
	equal(t, ends(), written)
	w.forgetEvents()
	w.send("a")
	w.quiet()
	equal(t, w.reports()[0].Opening, 0) // It kept its sandbox and its producer.

	denied.Store(true)
	w.pause() // The coordinator would mend the changelog.
	must(w.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, w.changelog()))(t)
	must(w.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "unclean.leader.election.enable", Value: new("true")}}, w.out.Name()))(t)
	w.eventually("the settings have changed", func() bool {
		report := must(doctor.Op.Call(t.Context(), w.Control(), control.None{}))(t)
		return report.Count(doctor.Failed) == 2 && report.Count(doctor.Warning) == 1
	})
	contains(t, w.exits(4, "wadi doctor"), "s3:PutObject failed", "cleanup.policy=compact", "set unclean.leader.election.enable to false", "2 of ")
}

// redirected sends every request to one function, as a caller could who may invoke only that.
type redirected struct {
	control.Invoker
	to control.Role
}

func (r redirected) Invoke(ctx context.Context, _ control.Role, payload []byte) ([]byte, error) {
	return r.Invoker.Invoke(ctx, r.to, payload)
}

func TestTheReaderChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	before := w.durable()
	_, pauseErr := repair.PauseOp.Call(t.Context(), redirected{w.Control(), control.Reader}, []manifest.Scope{manifest.WholeApp})
	_, resetErr := repair.ApplyOp.Call(t.Context(), redirected{w.Control(), control.Reader}, repair.Order{Reset: &repair.Reset{}})
	_, leaseErr := w.Control().Invoke(t.Context(), control.Reader, []byte(`{"wadi": 1, "lease": {"tasks": [{"stage": "count", "role": "run"}]}}`))
	contains(t, errors.Join(pauseErr, resetErr, leaseErr).Error(), `"pause" is for the app's operator`, `"apply" is for the app's operator`, "serves only the wadi command")
	equal(t, w.durable(), before)
}
