package main

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var kills = flag.Int("kills", 1, "how often to kill wadi dev in mid-work")

// The folder is what the first release left of wordcount after one line, once its repartition topic had been trimmed.
func devOpensAReleasedFolder(t *testing.T, start startDev) {
	data := t.TempDir()
	noError(t, os.CopyFS(data, os.DirFS("internal/dev/testdata/trimmed-v1")))
	r := start(t, "../../examples/wordcount", "--data", data)
	r.types("k hello\n")
	r.ends(0, "word-counts hello 2\n")
}

// One client sends votes throughout, and tries again whatever a kill leaves unanswered.
func devSurvivesKills(t *testing.T, start startDev) {
	data, address := t.TempDir(), freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond), kgo.UnknownTopicRetries(-1),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	noError(t, err)
	defer client.Close()
	voting, stop := context.WithCancel(t.Context())
	defer stop()
	sent, done := map[string]int64{}, make(chan error, 1)
	go func() { done <- vote(t.Context(), voting.Done(), client, sent) }()

	run := func() *devRun {
		r := start(t, "internal/dev/testdata/tally", "--data", data, "--port", port, "--partitions=8", "--stay", "-e", "WADI_SNAPSHOT_BYTES=500")
		if _, err := r.stdout.ReadString('\n'); err != nil {
			t.Fatalf("%v: %s", r.cmd.Wait(), &r.stderr)
		}
		go io.Copy(io.Discard, r.stdout) //nolint:errcheck // It ends with the process.
		return r
	}
	kill := func(r *devRun) {
		noError(t, r.cmd.Process.Kill())
		_ = r.cmd.Wait() // It reports the kill.
	}
	inCommit := 0
	for i := range *kills {
		r := run()
		time.Sleep(rand.N(400 * time.Millisecond))
		// A commit takes a small share of the time, so every other kill waits for one.
		for until := time.Now().Add(time.Second); i%2 == 0 && !committing(data) && time.Now().Before(until); {
			time.Sleep(50 * time.Microsecond)
		}
		kill(r)
		if committing(data) {
			inCommit++
		}
	}
	t.Logf("%d kills, of which %d came during or just after a commit", *kills, inCommit)

	r := run()
	defer func() {
		kill(r)
		if t.Failed() {
			t.Log(&r.stderr)
		}
	}()
	stop()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	noError(t, err)
	checkTotals(ctx, t, client, sent)
}

func vote(ctx context.Context, stop <-chan struct{}, client *kgo.Client, sent map[string]int64) error {
	for {
		var records []*kgo.Record
		for range 20 {
			name := fmt.Sprint("name", rand.N(50))
			records = append(records, &kgo.Record{Topic: "votes", Key: fmt.Append(nil, rand.Int()), Value: []byte(name)})
			sent[name]++
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// checkTotals sees that the votes are all there once, and that each name's totals count up to its votes.
func checkTotals(ctx context.Context, t *testing.T, client *kgo.Client, sent map[string]int64) {
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, "votes")
	noError(t, err)
	var stored, acknowledged int64
	ends.Each(func(end kadm.ListedOffset) { stored += end.Offset })
	for _, n := range sent {
		acknowledged += n
	}
	if stored != acknowledged {
		t.Fatalf("%d votes were acknowledged, and Kafka has %d", acknowledged, stored)
	}
	client.AddConsumeTopics("totals")
	for totals := map[string]int64{}; !maps.Equal(totals, sent); {
		fetched := client.PollFetches(ctx)
		if err := fetched.Err(); err != nil {
			t.Fatalf("%v: the totals are\n%v, and the votes\n%v", err, totals, sent)
		}
		for _, record := range fetched.Records() {
			name, total := string(record.Key), int64(binary.BigEndian.Uint64(record.Value))
			if total != totals[name]+1 || total > sent[name] {
				t.Fatalf("%s went from %d to %d, and has %d votes", name, totals[name], total, sent[name])
			}
			totals[name] = total
		}
	}
	t.Logf("%d votes", acknowledged)
}

func committing(data string) bool {
	intent, err := os.Stat(filepath.Join(data, "kafka", "intent.json"))
	return err == nil && intent.Size() > 0
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
