package settings

import (
	"strings"
	"testing"
)

func TestAMistakenVariableIsRefusedByName(t *testing.T) {
	for variable, want := range map[string]string{
		"WADI_MAX_DELY=hunter2":     "WADI_MAX_DELY is not one of Wadi's settings: check the spelling (the nearest is WADI_MAX_DELAY)",
		"WADI_TOPIC=hunter2":        "the nearest is WADI_TOPICS",
		"wadi_brokers=hunter2":      "the nearest is WADI_BROKERS",
		"WADI_TOPICS=a=x, a =y":     `maps "a" to both "x" and "y"`,
		"WADI_TOPICS=a=x,b":         `WADI_TOPICS has "b"`,
		"WADI_TOPICS=a=":            `WADI_TOPICS has "a="`,
		"WADI_TOPICS=a = x, b=y":    "",
		"WADI_MAX_DELAY=1s":         "",
		"WADI_COMPRESSION=lz4":      "",
		"WADI_TEST_BROKERS=x":       "",
		"wadi_mine=x":               "",
		"WADI_SERVICE_HOST=x":       "",
		"WADI_APP_PORT=x":           "",
		"WADI_PORT_8080_TCP_ADDR=x": "",
	} {
		_, function := Parse[Function]([]string{variable})
		_, coordinator := Parse[Coordinator]([]string{variable})
		for _, err := range []error{function, coordinator} {
			if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
				t.Errorf("%s: got %v, want %q", variable, err, want)
			}
		}
	}
}
