package topology

import (
	"strings"
	"testing"
)

func TestMistakesOfAMapping(t *testing.T) {
	app := Topology{App: "code", Repartitions: map[string]int32{"mid-repartition": 0}, Stages: []Stage{
		{Name: "a", Inputs: []Input{{Topic: "in"}, {Topic: "in2"}}, Outputs: []string{"mid-repartition", "out", "alerts"}, Globals: []string{"rates"}},
		{Name: "b", Inputs: []Input{{Topic: "mid-repartition"}, {Topic: "loop"}}, Outputs: []string{"out", "out2", "loop"}, Stores: []Store{{Name: "s"}}},
	}}
	for mapping, want := range map[string]string{
		"in=out":                  `makes input "in" and output "out" one topic, "out"`,
		"in=x out=x":              `makes input "in" and output "out" one topic, "x"`,
		"in=in2":                  `input "in" and input "in2"`,
		"out=x out2=x":            `output "out" and output "out2"`,
		"rates=out":               "",
		"out=app-mid-repartition": `maps "out" onto "app-mid-repartition"`,
		"out=app-s-changelog":     "keeps for itself",
		"in=app-wadi":             "keeps for itself",
		"rates=app-wadi-status":   "keeps for itself",
		"out=__consumer_offsets":  "keeps for itself",
		"inn=x":                   `renames "inn"`,
		"mid-repartition=x":       `renames "mid-repartition"`,
		"in=out out=in loop=x":    "",
		"alerts=out2":             "",
		"in=other-s-changelog":    "",
	} {
		names := map[string]string{}
		for pair := range strings.FieldsSeq(mapping) {
			from, to, _ := strings.Cut(pair, "=")
			names[from] = to
		}
		if err := app.CheckMapping("app", names); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", mapping, err, want)
		}
	}
}
