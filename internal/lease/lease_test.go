package lease

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestARequestThatCannotBeServedIsRefusedByName(t *testing.T) {
	task := `{"stage":"s","partition":0,"role":"run"}`
	for payload, want := range map[string]string{
		`{"Records":[]}`:               "not a Wadi request",
		`"text"`:                       "not a Wadi request",
		`{"wadi":1}`:                   "format version 1",
		`{"wadi":3,"lease":"unknown"}`: "format version 3",
		`{"wadi":2,"lease":{"tasks":[` + task + `,` + task + `]}}`:                         "repeated",
		`{"wadi":2,"lease":{"tasks":[` + strings.Repeat(task+",", MaxTasks) + task + `]}}`: "the limit is 64",
	} {
		if _, err := ParseRequest([]byte(payload)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", payload, err, want)
		}
	}
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte(`{"wadi":2,"lease":{"id":"1","forNs":5,"tasks":[{"stage":"s","partition":1,"role":"watch","offsets":[3]}]}}`))
	f.Add([]byte(`{"wadi":2,"report":{"ended":"idle","tasks":[{"stage":"s","outcome":"ok","offsets":[3]}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, data, ParseRequest)
		roundTrip(t, data, ParseResponse)
	})
}

func roundTrip[T any](t *testing.T, data []byte, parse func([]byte) (T, error)) {
	if message, err := parse(data); err == nil {
		written, _ := json.Marshal(message)
		if _, err := parse(written); err != nil {
			t.Fatalf("%s was accepted, but not when written again: %v", data, err)
		}
	}
}
