package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wadi-streams/wadi/internal/status"
)

// manyTasks is more than a screen's worth.
const manyTasks = 32

func (t *target) renderStatus(app status.App, all bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s, %s: %s\n", app.ID, t.where, summaryOf(app))
	if app.Ready {
		fmt.Fprintf(&out, "Coordinators: 1 active, %d standing by. Leases out: %d.\n", app.Standbys, app.Leases)
	}

	listed := app.Tasks
	if !all && len(listed) > manyTasks {
		listed = slices.DeleteFunc(slices.Clone(listed), func(task status.Task) bool { return task.Phase == status.Idle })
	}
	if len(listed) > 0 {
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\nTASK\tPHASE\tLAG\tRATE\tSTATE\tSNAPSHOT\tWAKES\tLATE\tBAD")
		for _, task := range listed {
			fmt.Fprintln(table, strings.Join(rowOf(task, app), "\t"))
		}
		_ = table.Flush() // A builder cannot fail.
	}
	if idle := len(app.Tasks) - len(listed); idle > 0 {
		fmt.Fprintf(&out, "\n%d idle tasks are not listed: add --all to see them.\n", idle)
	}

	for _, p := range problemsOf(app) {
		fmt.Fprintf(&out, "\n%s\n%s", p.heading(), indent(p.cause, "  "))
		if p.retry != "" {
			out.WriteString(indent(p.retry, "  "))
		}
		for _, command := range t.commandsIn(p.trusted) {
			fmt.Fprintf(&out, "    %s\n", command)
		}
	}
	return out.String()
}

func summaryOf(app status.App) string {
	phases := map[status.Phase]int{}
	var lag int64
	var rate float64
	for _, task := range app.Tasks {
		phases[task.Phase]++
		lag, rate = lag+task.Lag, rate+task.Rate
	}
	var counts []string
	for _, phase := range slices.Sorted(maps.Keys(phases)) {
		counts = append(counts, fmt.Sprintf("%d %s", phases[phase], phase))
	}
	switch {
	case len(counts) == 0:
		return "no tasks are recorded."
	case app.Unmeasured != "":
		return strings.Join(counts, ", ") + "."
	}
	return fmt.Sprintf("%s. Lag %s, rate %s.", strings.Join(counts, ", "), humanize.Comma(lag), perSecond(rate))
}

func rowOf(task status.Task, app status.App) []string {
	unless := func(absent bool, text string) string {
		if absent {
			return "-"
		}
		return text
	}
	phase, lag := string(task.Phase), humanize.Comma(task.Lag)
	if h := task.Hydration; h != nil {
		phase += fmt.Sprintf(" %d%%", 100*h.At/max(1, h.End))
	}
	if task.Held > 0 {
		lag += " +" + humanize.Comma(task.Held) + " held"
	}
	return []string{
		task.String(), phase, unless(app.Unmeasured != "", lag), unless(task.Rate == 0, perSecond(task.Rate)),
		unless(task.StateBytes <= 0, humanize.Bytes(uint64(max(0, task.StateBytes)))),
		unless(task.SnapshotAt.IsZero(), span(app.At.Sub(task.SnapshotAt))+" ago"),
		unless(task.WakeAt.IsZero(), due(task.WakeAt, app.At)),
		unless(task.Late == 0, humanize.Comma(task.Late)), unless(task.Bad == 0, humanize.Comma(task.Bad)),
	}
}

func perSecond(rate float64) string {
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f/s", rate)
	}
	return humanize.Comma(int64(math.Round(rate))) + "/s"
}

func span(d time.Duration) string {
	if d >= time.Hour {
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return max(0, d).Round(time.Second).String()
}

func due(at, now time.Time) string {
	if at.Sub(now) < time.Second/2 {
		return "now"
	}
	return "in " + span(at.Sub(now))
}

// A problem is one cause, with all the tasks that share it.
type problem struct {
	tasks        []string
	state        string
	cause, retry string
	// trusted is as much of the cause as is Wadi's own text.
	trusted string
}

func (p problem) heading() string {
	const named = 6
	switch n := len(p.tasks); {
	case n == 0:
		return p.state + ":"
	case n > named:
		return fmt.Sprintf("%s and %d more are %s:", strings.Join(p.tasks[:named-1], ", "), n-named+1, p.state)
	case n > 1:
		return strings.Join(p.tasks, ", ") + " are " + p.state + ":"
	}
	return p.tasks[0] + " is " + p.state + ":"
}

func problemsOf(app status.App) (problems []problem) {
	if app.Outage != "" {
		problems = append(problems, problem{state: "The coordinator", cause: app.Outage})
	}
	if app.Unmeasured != "" {
		problems = append(problems, problem{state: "The lag is unknown", cause: app.Unmeasured})
	}
	for _, halt := range app.Halts {
		if !slices.ContainsFunc(app.Tasks, func(task status.Task) bool { return task.Cause == halt }) {
			problems = append(problems, problem{state: "Halted", cause: halt, trusted: halt})
		}
	}
	index := map[[2]string]int{}
	for _, task := range app.Tasks {
		p := problemOf(task, app)
		if p.cause == "" || (task.Phase == status.Stalled && app.Outage != "") {
			continue
		}
		i, seen := index[[2]string{p.state, p.cause}]
		if !seen {
			i, problems = len(problems), append(problems, p)
			index[[2]string{p.state, p.cause}] = i
		}
		problems[i].tasks = append(problems[i].tasks, task.String())
	}
	return problems
}

func problemOf(task status.Task, app status.App) problem {
	p := problem{state: string(task.Phase), cause: task.Cause, trusted: trustedCause(task)}
	switch h := task.Hydration; {
	case h != nil:
		p.cause = fmt.Sprintf("from base %q, it is at changelog offset %s of %s", cmp.Or(h.Base, "not yet chosen"), humanize.Comma(h.At), humanize.Comma(h.End))
	case task.Phase == status.Running && task.Failures > 0:
		p.state = "running again, after a lease that failed"
	case task.Failures > 0 && app.Ready:
		p.retry = fmt.Sprintf("Attempt %d comes %s.", task.Failures+1, due(task.RetryAt, app.At))
	}
	return p
}

// trustedCause leaves out what a handler wrote, which a record could have made to look like a command.
func trustedCause(task status.Task) string {
	if task.Phase != status.Halted && task.Phase != status.Paused {
		return ""
	}
	return cmp.Or(task.Redacted, task.Cause)
}

// statusJSON adds what only this command knows: how its user names the app.
type statusJSON struct {
	status.App
	Healthy  bool       `json:"healthy"`
	Commands []string   `json:"commands,omitempty"`
	Tasks    []taskJSON `json:"tasks"`
}

type taskJSON struct {
	status.Task
	Commands []string `json:"commands,omitempty"`
}

func (t *target) withCommands(app status.App) statusJSON {
	out := statusJSON{App: app, Healthy: app.Healthy(), Commands: t.commandsIn(strings.Join(app.Halts, "\n")), Tasks: []taskJSON{}}
	for _, task := range app.Tasks {
		out.Tasks = append(out.Tasks, taskJSON{task, t.commandsIn(trustedCause(task))})
	}
	return out
}
