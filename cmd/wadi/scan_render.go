package main

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/wadi-streams/wadi/cmd/wadi/internal/screen"
	"github.com/wadi-streams/wadi/internal/lookup"
	"github.com/wadi-streams/wadi/internal/topology"
)

// print writes a line for each entry. The heading goes to standard error, out of a pipe's way.
func (q *storeQuery) print(page lookup.Page) error {
	out := bufio.NewWriter(q.cmd.OutOrStdout())
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	if q.printed == 0 && len(page.Entries) > 0 && !q.json {
		q.cmd.PrintErr(row(page.Store, "PART", "KEY", "START", "END", "VALUE"))
	}
	for _, e := range page.Entries {
		shown := page.Store.Show(e)
		var err error
		if q.json {
			err = lines.Encode(jsonEntry{shown.Partition, embed(shown.Key, page.Store.PlainKeys), embed(shown.Value, page.Store.PlainValues), shown})
		} else {
			key := word(e.Key, page.Store.PlainKeys, e.RawKey)
			if q.RawKeys {
				key = hex.EncodeToString(e.Key)
			}
			_, err = out.WriteString(row(page.Store, strconv.Itoa(int(e.Partition)), key, shown.Start, shown.End, q.valueOf(page.Store, e)))
		}
		if err != nil {
			return err
		}
	}
	q.printed += len(page.Entries)
	return out.Flush()
}

func row(store lookup.Store, partition, key, start, end, value string) string {
	var times []string
	if store.Windowed() {
		times = append(times, start)
	}
	if store.Layout == topology.Session {
		times = append(times, end)
	}
	return strings.Join(slices.Concat([]string{partition, key}, times, []string{value}), "\t") + "\n"
}

func (q *storeQuery) valueOf(store lookup.Store, e lookup.Entry) string {
	text := word(e.Value, store.PlainValues, e.RawValue)
	if q.RawValues {
		text = hex.EncodeToString(e.Value)
	}
	if e.Problem != "" {
		text += "\t(not decoded: " + strconv.Quote(e.Problem) + ")"
	}
	return text
}

// word quotes text that would be misread, or that a terminal would obey.
func word(text []byte, plain, raw bool) string {
	if raw || screen.NeedsQuotes(text, plain) {
		return strconv.Quote(string(text))
	}
	return string(text)
}

// A jsonEntry has a key or value that is JSON as it is, not within a string.
type jsonEntry struct {
	Partition int32 `json:"partition"`
	Key       any   `json:"key,omitempty"`
	Value     any   `json:"value,omitempty"`
	lookup.Shown
}

func embed(text *string, plain bool) any {
	switch {
	case text == nil:
		return nil
	case plain:
		return text
	}
	return json.RawMessage(*text)
}
