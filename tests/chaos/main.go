// Chaos runs apps under seeded random faults, as real processes, and
// checks all that it wrote. docs/chaos.md describes it and its settings.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/wadi-streams/wadi/tests/broker"
	"github.com/wadi-streams/wadi/tests/chaos/check"
)

var apps = map[string]check.App{"bank": check.Bank, "shop": check.Shop, "market": check.Market}

type config struct {
	Apps []string `env:"APPS" envDefault:"bank,shop,market"`
	// Kafka holds kfake, real or both.
	Kafka []string `env:"KAFKA" envDefault:"kfake,real"`
	// Seed is the first run's. The others follow in steps of two, so that they share a broker.
	Seed uint64 `env:"SEED"`
	Runs int    `env:"RUNS" envDefault:"1"`
	// Records are sent at an even pace over Time.
	Records int           `env:"RECORDS" envDefault:"100000"`
	Time    time.Duration `env:"TIME" envDefault:"8s"`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := campaign(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func readConfig() (config, error) {
	// The other seeds include those that stop the broker cleanly, which can break Kafka 4.4.0 itself.
	c := config{Seed: 8*rand.Uint64N(1e5) + rand.Uint64N(4)}
	if err := env.Parse(&c); err != nil {
		return c, err
	}
	for i, kind := range c.Kafka {
		if c.Kafka[i] = strings.ToLower(strings.TrimSpace(kind)); !slices.Contains([]string{"kfake", "real"}, c.Kafka[i]) {
			return c, fmt.Errorf("KAFKA holds %q: set it to kfake, real or kfake,real", kind)
		}
	}
	for i, name := range c.Apps {
		if c.Apps[i] = strings.ToLower(strings.TrimSpace(name)); apps[c.Apps[i]].Name == "" {
			return c, fmt.Errorf("APPS holds %q: set it to some of bank, shop and market, with commas between", name)
		}
	}
	if c.Runs < 1 || c.Records < 10_000 || c.Time < time.Second {
		return c, errors.New("set RUNS to 1 or more, RECORDS to 10000 or more, and TIME to 1s or more")
	}
	return c, nil
}

func campaign(ctx context.Context) error {
	c, err := readConfig()
	if err != nil {
		return err
	}
	programs, err := os.MkdirTemp("", "wadi-chaos-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(programs) }()
	const module = "github.com/wadi-streams/wadi/"
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", programs+string(filepath.Separator), module+"cmd/wadi-coordinator")
	for _, name := range c.Apps {
		build.Args = append(build.Args, module+"tests/chaos/"+name)
	}
	if said, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, said)
	}
	for _, kind := range c.Kafka {
		if err := series(ctx, c, kind, programs); err != nil {
			return err
		}
	}
	return nil
}

// quickStart spares a broker that lives for seconds most of its compiling.
var quickStart = []string{"env", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}

// series does the runs on one kind of Kafka, and stops at the first that fails.
func series(ctx context.Context, c config, kind, programs string) (err error) {
	var apache *broker.Broker
	title := kind
	if kind == "real" {
		version := 1 + int(c.Seed%2)
		title = fmt.Sprintf("Apache Kafka, transaction.version %d", version)
		apache, err = broker.Start(ctx, broker.Config{TransactionVersion: version, Prefix: quickStart, Properties: map[string]string{
			"group.min.session.timeout.ms":   "1000",
			"log.cleaner.dedupe.buffer.size": "16777216", // It is cleared for every pass.
		}})
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, apache.Stop()) }()
	}
	total := newTally()
	for i := range c.Runs * len(c.Apps) {
		name := c.Apps[i%len(c.Apps)]
		r := &run{config: c, app: apps[name], seed: c.Seed + 2*uint64(i/len(c.Apps)), programs: programs, broker: apache, tally: newTally()}
		fmt.Printf("The %s with seed %d on %s\n", name, r.seed, title)
		if err := r.do(ctx); err != nil {
			return fmt.Errorf("seed %d failed: %w\n%v\nTo run it alone: make chaos APPS=%s KAFKA=%s SEED=%d RECORDS=%d TIME=%v",
				r.seed, err, r.tally, name, kind, r.seed, c.Records, c.Time)
		}
		fmt.Println(r.tally)
		total.merge(r.tally)
	}
	if c.Runs > 1 {
		fmt.Printf("All %d runs on %s\n%v\n", c.Runs*len(c.Apps), title, total)
	}
	return nil
}
