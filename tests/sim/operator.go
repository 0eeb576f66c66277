package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// command runs an operator's steps beside all else, again and again until they succeed, and then calls done.
func (w *world) command(name string, steps func(context.Context, *client) error, done func()) {
	c := w.connect(name + strconv.Itoa(len(w.commands)+1))
	c.fingerprint = ""
	w.commands = append(w.commands, c)
	w.awaited++
	w.goroutines.Go(func() {
		for steps(context.Background(), c) != nil && !c.dead.Load() {
			time.Sleep(100 * time.Millisecond)
		}
		c.post("done", func() {
			w.awaited--
			c.kill()
			done()
		})
	})
}

func (c *client) fence(ctx context.Context, blocks []topology.Block) error {
	for _, block := range blocks {
		if _, err := c.takeOver(ctx, block.TransactionalID(c.w.program.Topology.App), nil); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) fenceAll(name string, tasks []topology.TaskID, done func()) {
	blocks := topology.Paths(tasks)
	w.dice.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	w.command(name, func(ctx context.Context, c *client) error { return c.fence(ctx, blocks) }, done)
}

func (w *world) pauseSome() bool {
	if len(w.manifest.Paused) > 0 {
		return false
	}
	task := pick(w.dice, w.manifest.Tasks(manifest.WholeApp)...)
	w.pause(pick(w.dice, manifest.WholeApp, manifest.Scope(task.Stage), manifest.Scope(task.String())), w.longDelay())
	return true
}

// pause stops some tasks. Once their paths are fenced, none may commit until it is resumed.
func (w *world) pause(scope manifest.Scope, length time.Duration) {
	w.writeManifest(w.manifest.Pausing(scope))
	w.stopped = nil
	tasks := w.manifest.Tasks(scope)
	w.fenceAll("pause", tasks, func() {
		w.stopped = tasks
		w.later(length, "resume", func() {
			w.stopped = nil
			w.writeManifest(w.manifest.Resuming(scope))
		})
	})
}

// deploy gives the same code another fingerprint. Once every path is fenced, the old one may commit nothing.
func (w *world) deploy() bool {
	if len(w.manifest.Unfenced) > 0 {
		return false
	}
	old, next := w.fingerprint, w.manifest
	w.fingerprint += "'"
	next.Unfenced = next.AllTasks()
	w.writeManifest(next)
	w.fenceAll("deploy", next.Tasks(manifest.WholeApp), func() {
		w.retired[old] = true
		next := w.manifest
		next.Unfenced = nil
		w.writeManifest(next)
	})
	return true
}

// skipAny passes over the record at which some live task stands.
func (w *world) skipAny() bool {
	if !w.survivesDamage {
		return false
	}
	stage := w.manifest.Stages[0]
	input := stage.InputsOf(w.dice.Int32N(stage.Partitions))[0]
	w.skip(input, w.offsets[input].At)
	return true
}

// skip holds a block of one, and moves its task past a record if it still stands before it.
func (w *world) skip(input kafka.Partition, offset int64) {
	task, app := w.taskOf(input), w.program.Topology.App
	path := topology.Paths([]topology.TaskID{task})
	w.skips[input] = true
	w.command("skip", func(ctx context.Context, c *client) error {
		p, err := c.takeOver(ctx, path[0].TransactionalID(app), nil)
		if err == nil {
			err = c.fence(ctx, path[1:])
		}
		if err != nil {
			return err
		}
		offsets, err := p.OffsetsWithin(ctx, app, []kafka.Partition{input}, time.Second)
		if err != nil {
			return nil // The task must first end what holds its offsets.
		}
		stands, err := ask(ctx, c.process, "look at the record", func() (bool, error) { return w.standsAt(input, offsets[input].At, offset), nil })
		if err != nil || !stands {
			return err
		}
		moved := checkpoint.Decode(offsets[input])
		moved.Offset, moved.LeaderEpoch, moved.Attempt = offset+1, checkpoint.Unset, checkpoint.Attempt{}
		return errors.Join(p.Commit(ctx, kafka.Transaction{Group: app, Offsets: kafka.Offsets{input: moved.Encode()}}), p.Confirm(ctx))
	}, func() {
		delete(w.skips, input)
		if w.coordinator != nil {
			w.coordinator.recheck(time.Millisecond)
		}
	})
}

func (w *world) skipping() bool { return len(w.skips) > 0 }

// standsAt reports whether the first record from a committed offset on is at the given one.
func (w *world) standsAt(input kafka.Partition, committed, offset int64) bool {
	log := w.partition(input)
	if _, barred := w.barred[input]; barred || offset >= log.stable() {
		return false
	}
	for _, r := range log.inOrder() {
		if r.Offset >= committed {
			return r.Offset == offset
		}
	}
	return false
}

var (
	skipCommand = regexp.MustCompile(`wadi skip --topic (\S+) --partition (\d+) --offset (\d+)`)
	endCommand  = regexp.MustCompile(`wadi end-transaction (\S+) --commit`)
	hangsIn     = regexp.MustCompile(`(\S+)/(\d+) from offset (\d+)`)
)

// remedy does what a halt says, for a bad record or a transaction whose markers were lost.
func (w *world) remedy(halted lease.TaskReport) {
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64) // The pattern has matched only digits.
		return n
	}
	if found := skipCommand.FindStringSubmatch(halted.Cause); found != nil {
		input, offset := kafka.Partition{Topic: found[1], Index: int32(number(found[2]))}, number(found[3])
		w.checkBlame(input, offset, halted.Cause)
		w.later(w.between(time.Millisecond, 5*time.Second), "the operator reads the halt", func() {
			if !w.skips[input] && w.offsets[input].At <= offset {
				w.skip(input, offset)
			}
		})
	}
	found := endCommand.FindStringSubmatch(halted.Cause)
	if found == nil {
		return
	}
	var asked *transaction
	if place := hangsIn.FindStringSubmatch(halted.Cause); place != nil {
		for _, open := range w.partition(kafka.Partition{Topic: place[1], Index: int32(number(place[2]))}).open {
			if open.batches[0].first == number(place[3]) {
				asked = open.of
			}
		}
	} else {
		stage, _ := w.manifest.Stage(halted.Stage)
		for _, producer := range slices.Sorted(maps.Keys(w.pending)) {
			if len(among(w.pending[producer].offsets, stage.InputsOf(halted.Partition))) > 0 {
				asked = w.pending[producer].of
			}
		}
	}
	if asked != nil && !asked.ongoing() {
		w.answer(found[1], asked.decision)
	}
}

// answer says how a transaction was decided, as the operator would find it in Kafka's transaction log.
func (w *world) answer(name string, decision kafka.Decision) {
	w.later(w.between(time.Millisecond, 5*time.Second), fmt.Sprint("end-transaction ", name), func() {
		if _, said := w.manifest.Committed[name]; said {
			return
		}
		next := w.manifest
		next.Committed = map[string]bool{name: decision == kafka.Commit}
		maps.Copy(next.Committed, w.manifest.Committed)
		w.count("questions answered")
		w.writeManifest(next)
	})
}
