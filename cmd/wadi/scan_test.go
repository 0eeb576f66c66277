package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
)

// brittle writes anything, and cannot read "bad".
type brittle struct{ codec.Codec[string] }

func (brittle) Decode(_ context.Context, _ codec.Field, data []byte) (string, error) {
	if string(data) == "bad" {
		panic("not that")
	}
	return string(data), nil
}

func TestGetAndScan(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	type note struct{ Text string }
	var (
		in     = wadi.NewTopic("in", codec.String(), codec.String())
		texts  = wadi.NewStore("texts", codec.String(), codec.Codec[string](brittle{codec.String()}))
		notes  = wadi.NewStore("notes", codec.Int64(), codec.JSON[note]())
		quoted = wadi.NewStore("quoted", codec.JSON[string](), codec.String())
		visits = wadi.NewSessionStore("visits", codec.String(), codec.Int64(), time.Hour)
		noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	)
	app := wadi.New("shelves")
	app.Stage("keep", wadi.Uses(texts, notes, quoted, visits), wadi.Handle(in, func(ctx context.Context, r wadi.Record[string, string]) error {
		return errors.Join(texts.Put(ctx, r.Key, r.Value), notes.Put(ctx, -int64(len(r.Key)), note{r.Key}),
			visits.Put(ctx, "ada", wadi.Session[int64]{Start: noon, End: noon.Add(time.Minute), Value: 7}))
	}))
	test := local.Start(t, app, local.Announce(), local.Partitions(1))
	for key, value := range map[string]string{"": "", "<b>": "1 & 2", "\x1b[2J\t": "two\nlines", "\xff\x00": "\xfe", "zero": "bad"} {
		local.SendRecords(test, in, wadi.Record[string, string]{Key: key, Value: value, Time: noon})
	}
	if err := test.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}

	const visit = "0\tada\t2026-03-01T12:00:00.000Z\t2026-03-01T12:01:00.000Z\t7\n"
	for _, c := range []struct {
		line, stdout, says string
		code               int
	}{
		{line: "get texts <b>", stdout: "1 & 2\n"},
		{line: "get texts ", stdout: "\"\"\n"},
		{line: "get texts <b> --json --hashed", stdout: `{"partition":0,"key":"<b>","value":"1 & 2"}` + "\n"},
		{line: "get texts --hex 0xFF00 --json", stdout: `{"partition":0,"keyHex":"ff00","valueHex":"fe"}` + "\n"},
		{line: "get notes --json -- -3", stdout: `{"partition":0,"key":-3,"value":{"Text":"<b>"}}` + "\n"},
		{line: "get visits ada --since 2026-03-01T12:00:30 --until 2999-01-01", stdout: visit, says: "PART\tKEY\tSTART\tEND\tVALUE"},
		{line: "scan texts --limit 3", stdout: "0\t\"\"\t\"\"\n0\t\"\\x1b[2J\\t\"\t\"two\\nlines\"\n0\t<b>\t1 & 2\n", says: "add --cursor 0:7a65726f\n"},
		{line: "scan texts --cursor 0:7a65726f", stdout: "0\tzero\t\"bad\"\t(not decoded: \"the codec panicked: not that\")\n0\t\"\\xff\\x00\"\t\"\\xfe\"\n"},
		{line: "scan texts --prefix z --hex-values", stdout: "0\tzero\t626164\n"},
		{line: "scan notes --from -3 --to -2", stdout: "0\t-3\t{\"Text\":\"<b>\"}\n"},
		{line: "scan texts --hex --prefix 3c", stdout: "0\t3c623e\t1 & 2\n"},
		{line: "scan quoted", says: "No entries."},

		{line: "get texts absent", says: "nothing under that key", code: 5},
		{line: `get texts "<b>"`, says: "the quotes or spaces around it count", code: 5},
		{line: "get visits ada --since 1h", says: "at those times", code: 5},
		{line: "get Texts a", says: `no store "Texts": its stores are notes, quoted, texts, visits`, code: 5},
		{line: "scan texts a", says: "choose its keys with --prefix", code: 2},
		{line: "get notes three", says: "refuses the key: want int64", code: 2},
		{line: "get texts --hex f", says: "two hexadecimal digits", code: 2},
		{line: "get texts a --partition 1", says: "it has 0 to 0", code: 2},
		{line: "scan texts --since now", says: "no windows or sessions", code: 2},
		{line: "scan visits --since 1h --until 2h", says: "starts after its end", code: 2},
		{line: "scan visits --since 2d", says: "48h for that long ago", code: 2},
		{line: "scan visits --since noon", says: "is not a time", code: 2},
		{line: "scan notes --from -1 --to 1", says: "negative numbers follow", code: 2},
		{line: "scan notes --prefix 1", says: "a prefix would miss them", code: 2},
		{line: "scan quoted --prefix a", says: "a prefix would miss them", code: 2},
		{line: "scan texts --limit 0", says: "1 or more", code: 2},
		{line: "scan texts --cursor 7a", says: "copy it whole", code: 2},
		{line: "scan texts --app-id shelves --brokers " + test.Brokers()[0], says: "has its codecs", code: 2},
	} {
		var stdout, stderr strings.Builder
		root, code := rootCommand(), 0
		root.SetArgs(strings.Split(c.line, " "))
		root.SetOut(&stdout)
		root.SetErr(&stderr)
		if err := execute(t.Context(), root); err != nil {
			code = exitCode(err)
			stderr.WriteString(err.Error())
		}
		if stdout.String() != c.stdout || !strings.Contains(stderr.String(), c.says) || code != c.code {
			t.Errorf("wadi %s\n got %d, %q, %q\nwant %d, %q, %q", c.line, code, &stdout, &stderr, c.code, c.stdout, c.says)
		}
	}
}
