package settings

import (
	"strings"
	"testing"
	"time"
)

func TestTheCommitIntervalMustFitInALease(t *testing.T) {
	const refused = -1
	for variables, want := range map[string]time.Duration{
		"":                         25 * time.Millisecond,
		"WADI_LEASE_TIME=10ms":     25 * time.Millisecond,
		"WADI_COMMIT_INTERVAL=0s":  0,
		"WADI_COMMIT_INTERVAL=1m":  time.Minute,
		"WADI_COMMIT_INTERVAL=-1s": refused,
		"WADI_COMMIT_INTERVAL=25m": refused,
		"WADI_COMMIT_INTERVAL=2s WADI_LEASE_TIME=1s": refused,
	} {
		s, err := Parse[Coordinator](strings.Fields("WADI_APP_ID=app WADI_BROKERS=broker:9092 WADI_FUNCTION=function " + variables))
		if err != nil {
			t.Fatal(err)
		}
		err = s.Check()
		if want == refused && (err == nil || !strings.Contains(err.Error(), "set WADI_COMMIT_INTERVAL to")) {
			t.Errorf("%q: got %v, want a refusal", variables, err)
		}
		if want != refused && (err != nil || s.CommitInterval != want) {
			t.Errorf("%q: got %v and %v, want %v", variables, s.CommitInterval, err, want)
		}
	}
}

func TestAValueThatCannotBeReadIsRefusedByItsVariablesName(t *testing.T) {
	_, err := Parse[Coordinator]([]string{"WADI_APP_ID=app", "WADI_COMMIT_INTERVAL=25", "WADI_LEASE_TIME=1m"})
	if err == nil || !strings.Contains(err.Error(), "WADI_COMMIT_INTERVAL cannot be read") || !strings.Contains(err.Error(), "missing unit") {
		t.Errorf("got %v", err)
	}
}
