package dev

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/wadi-streams/wadi/internal/convert"
)

var (
	words   = convert.Topic{Declared: "words", Name: "prod.words", PlainKeys: true, PlainValues: true}
	numbers = convert.Topic{Declared: "numbers", Name: "numbers", PlainKeys: true}
	one     = syntaxOf(convert.App{Inputs: []convert.Topic{words}})
	two     = syntaxOf(convert.App{Inputs: []convert.Topic{words, numbers}})
	chained = syntaxOf(convert.App{Inputs: []convert.Topic{words, numbers}, Outputs: []convert.Topic{words}})
)

func TestLines(t *testing.T) {
	for _, c := range []struct {
		syntax     syntax
		line, want string
	}{
		{one, "a \t b  c", "prod.words a b  c\n"},
		{one, `"a b" ""`, `prod.words "a b" ""` + "\n"},
		{one, `null "null"`, `prod.words null "null"` + "\n"},
		{one, `a "x" or "y"`, `prod.words a "\"x\" or \"y\""` + "\n"},
		{one, `a "\u001b[2J"`, `prod.words a "\x1b[2J"` + "\n"},
		{two, `words a 1`, "prod.words a 1\n"},
		{two, `numbers a {"n": 1}`, `numbers a {"n": 1}` + "\n"},
		{chained, `a 1`, "numbers a 1\n"},
		{one, `{"Key": 7, "value": {"n": 1}, "headers": {"h": 2}}`, `prod.words 7 {"n": 1}  [h: 2]` + "\n"},
		{one, "a 1\rb 2", "LF or CRLF"},
		{one, `a`, "there is no value"},
		{two, `a 1`, "name one of prod.words, numbers"},
		{two, `{"key": 1, "value": 1}`, `set "topic"`},
		{one, `{"value": 1}`, `there is no "key"`},
		{one, `{"key": 1, "val": 1}`, `"val" is unknown`},
		{one, `{"key": 1, "KEY": 2, "value": 1}`, "twice"},
		{one, `{"key": 1,`, "not valid JSON"},
		{one, `[{"key": 1, "value": 1}]`, "not a JSON object"},
		{one, "{\"key\": \"zo\xeb\", \"value\": 1}", "not UTF-8"},
		{one, `{"key": 1, "value_base64": "?"}`, "must be a string such as"},
		{one, `{"key": 1, "value": 1, "headers": []}`, "must be an object"},
		{one, `{"key": 1, "value": 1, "time": 1772357400}`, "looks like seconds"},
		{one, `{"key": 1, "value": 1, "time": 1772357400000000}`, "Unix milliseconds"},
		{one, `{"key": 1, "value": 1, "time": "2026-03-01T09:30:00"}`, "with its zone"},
	} {
		e, err := (&input{}).parse(c.syntax, []byte(c.line))
		got := string(output{entry: e, from: c.syntax.inputs[e.topic]}.appendReadable(nil))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.line, got, c.want)
		}
	}
}

func TestTimes(t *testing.T) {
	for _, written := range []string{`1772357400000`, `"1772357400000"`, `"2026-03-01T09:30:00Z"`, `"2026-03-01 10:30:00+01:00"`, `"2026-03-01T10:30:00+0100"`} {
		if got, err := timeOf([]byte(written)); err != nil || got.UnixMilli() != 1772357400000 {
			t.Errorf("%s: got %v, %v", written, got, err)
		}
	}
}

func TestABrokenLineOfJSONIsNotTakenForATypedOne(t *testing.T) {
	in := &input{kind: stream}
	if _, err := in.parse(one, []byte(`{"key": "a", "value": 1}`)); err != nil {
		t.Fatal(err)
	}
	if _, err := in.parse(one, []byte(`"key": "a", "value": 1}`)); err == nil {
		t.Error("it was accepted")
	}
}

func TestAJSONOutputIsTheSameInput(t *testing.T) {
	data := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }))
	rapid.Check(t, func(t *rapid.T) {
		want := entry{key: datum{data: data.Draw(t, "key")}, value: datum{data: data.Draw(t, "value")}, time: time.UnixMilli(rapid.Int64Range(0, 1e13).Draw(t, "time"))}
		got, err := one.object(output{entry: want, from: words}.appendJSON(nil))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]any{want.key.data, want.value.data, want.time}, []any{got.key.data, got.value.data, got.time}); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	read := func(from io.Reader) (all []line, err error) {
		err = readLines(t.Context(), from, func(batch []line) error { all = append(all, batch...); return nil })
		return all, err
	}
	for _, text := range []string{"a\n\nb", "\ufeff a\r\n \r\nb\r\n\r\n", "\xff\xfea\x00\n\x00\n\x00b\x00"} {
		got, err := read(iotest.OneByteReader(strings.NewReader(text)))
		if want := []line{{1, []byte("a")}, {3, []byte("b")}}; err != nil || !cmp.Equal(got, want, cmp.AllowUnexported(line{})) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	longest := strings.Repeat("x", maxLineBytes)
	got, err := read(strings.NewReader("a\n" + longest + "\r\n" + longest + "xxx\n"))
	if len(got) != 2 || !bytes.Equal(got[1].text, []byte(longest)) || err == nil || !strings.HasPrefix(err.Error(), "line 3: it is longer") {
		t.Errorf("got %d lines and %v", len(got), err)
	}
}

func TestAFolderThatAnEarlierReleaseLeftInMidWorkIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "busy"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := openFolder(dir); err == nil || !strings.Contains(err.Error(), "killed in mid-work") {
		t.Errorf("got %v", err)
	}
}
