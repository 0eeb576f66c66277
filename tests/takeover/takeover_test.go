package takeover

import (
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/broker"
)

// prompt makes Kafka Streams give out what has closed at every record, so that it owes nothing when its input ends.
// The turns without it end with closed windows and unmatched orders that Wadi must give out.
var prompt = []string{"__emit.interval.ms.kstreams.windowed.aggregation__=0", "__emit.interval.ms.kstreams.outer.join.spurious.results.fix__=0"}

// classic shortens the time for which members linger under the classic group protocol.
var classic = []string{"session.timeout.ms=6000", "heartbeat.interval.ms=500"}

func TestTakingTurnsGivesTheResultsOfAnUninterruptedRun(t *testing.T) {
	if os.Getenv("WADI_TEST_JAVA") == "" {
		t.Skip("needs a JDK and Maven: run make test-takeover")
	}
	kafka := must(broker.Start(t.Context(), broker.Config{Properties: map[string]string{
		"group.streams.session.timeout.ms": "6000", "group.streams.min.session.timeout.ms": "6000", "group.streams.initial.rebalance.delay.ms": "0",
		"group.streams.heartbeat.interval.ms": "500", "group.streams.min.heartbeat.interval.ms": "500",
	}}))
	t.Cleanup(func() { _ = kafka.Stop() })
	parts := script()

	steady := newSite(t, kafka.Addr(), "steady")
	for _, p := range parts {
		steady.send(slices.Concat(p.records, p.stragglers))
	}
	stopSteady := steady.java(prompt...)

	s := newSite(t, kafka.Addr(), "shop")
	s.send(parts[0].records)
	stopJava := s.java(classic...)
	s.awaitInput()
	steady.finish(stopSteady)

	t.Log("Wadi stands by until the members of Kafka Streams have left the group")
	log := &watchedLog{Writer: t.Output(), wanted: "other consumers are in the app's group"}
	runner := local.Start(t, port(s.id), local.Brokers(kafka.Addr()), local.WithoutCoordinator(),
		local.Logger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))))
	coordinator := must(runner.AddCoordinator())
	s.eventually("Wadi is refused", log.seen.Load)
	if runner.Status().Active {
		t.Fatal("Wadi began beside Kafka Streams")
	}
	s.send(parts[0].stragglers)
	stopJava(syscall.SIGTERM)

	changelogs := []string{"shop-paid-outer-other-join-store-changelog", "shop-paid-this-join-store-changelog", "shop-trails-changelog"}
	wadiTakesOver := func(p part) {
		s.eventually("Wadi runs", func() bool { status := runner.Status(); return status.Ready && len(status.Halts) == 0 })
		for _, changelog := range must(s.admin.DescribeTopicConfigs(t.Context(), changelogs...)) {
			if !slices.ContainsFunc(changelog.Configs, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "compact" }) {
				t.Errorf("Kafka may still delete from %s", changelog.Name)
			}
		}
		s.awaitInput()
		s.send(p.stragglers)
		coordinator.Stop()
		s.eventually("the last lease ends", func() bool {
			return !slices.ContainsFunc(runner.Lambda.Sandboxes(), func(sandbox local.Sandbox) bool { return sandbox.Busy })
		})
		s.setCleanup("compact,delete", changelogs)
	}
	s.send(parts[1].records)
	wadiTakesOver(parts[1])

	t.Log("Kafka Streams goes on with the streams group protocol, and is killed")
	s.send(parts[2].records)
	stopJava = s.java("group.protocol=streams")
	s.awaitInput()
	s.send(parts[2].stragglers)
	stopJava(syscall.SIGKILL)

	t.Log("Wadi goes on, in sandboxes that still hold the state of its first turn")
	s.send(parts[3].records)
	coordinator = must(runner.AddCoordinator())
	wadiTakesOver(parts[3])

	t.Log("Kafka Streams finishes")
	s.send(parts[4].records)
	s.finish(s.java(prompt...))

	for _, output := range outputs {
		want, got := steady.read(output), s.read(output)
		t.Logf("%s: %d results", output, len(got))
		if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
			t.Errorf("%s: want %d results; -want +got:\n%.3000s", output, len(want), diff)
		}
	}
}

// finish stops Kafka Streams once every click has come through the repartition topic.
func (s *site) finish(stop func(syscall.Signal)) {
	s.t.Helper()
	s.awaitInput()
	s.eventually("every click is counted", func() bool { return len(s.read("visits")) >= turns*clicksInTurn })
	stop(syscall.SIGTERM)
}

// A watchedLog notes whether a text has been logged.
type watchedLog struct {
	io.Writer
	wanted string
	seen   atomic.Bool
}

func (l *watchedLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), l.wanted) {
		l.seen.Store(true)
	}
	return l.Writer.Write(line)
}
