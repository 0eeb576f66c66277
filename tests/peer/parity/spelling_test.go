package parity

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

var spellingRounds = flag.Int("spellings", 1, "how often to run each topology with each kind of unsteady codec")

// spelt writes a text as a schema's id and a JSON object of two fields, and reads any spelling of that.
type spelt struct {
	id byte
	// swapped puts the fields in the other order, and dice, if set, chooses their order and spacing each time.
	swapped bool
	dice    *rand.Rand
}

func (s spelt) Encode(_ context.Context, field codec.Field, buf []byte, text string) ([]byte, error) {
	if !field.Bare {
		buf = append(buf, s.id)
	}
	fields, comma := []string{`"text":` + string(must(json.Marshal(text))), fmt.Sprint(`"length":`, len(text))}, ","
	if s.dice != nil {
		s.swapped, comma = s.dice.IntN(2) == 0, ","+strings.Repeat(" ", s.dice.IntN(2))
	}
	if s.swapped {
		slices.Reverse(fields)
	}
	return fmt.Append(buf, "{", strings.Join(fields, comma), "}"), nil
}

func (spelt) Decode(_ context.Context, _ codec.Field, data []byte) (string, error) {
	var object struct{ Text string }
	err := json.Unmarshal(data[1:], &object)
	return object.Text, err
}

// A spelling is the codecs of the keys before and after a deploy: the app's, the first input's producer's, and the other producers'.
type spelling struct {
	app, first, others [2]spelt
	// harmless means that it is no reason to halt.
	harmless bool
}

func spellings(dice *rand.Rand) map[string]spelling {
	usual, other, swapped, unsteady := spelt{id: 1}, spelt{id: 2}, spelt{id: 1, swapped: true}, spelt{id: 1, dice: dice}
	always := func(s spelt) [2]spelt { return [2]spelt{s, s} }
	steady := always(usual)
	return map[string]spelling{
		"steady keys":                  {steady, steady, steady, true},
		"the app's are unsteady":       {always(unsteady), steady, steady, false},
		"the app's get a new id":       {[2]spelt{usual, other}, steady, steady, false},
		"the app's get a new order":    {[2]spelt{usual, swapped}, steady, steady, false},
		"all get a new id":             {[2]spelt{usual, other}, [2]spelt{usual, other}, [2]spelt{usual, other}, false},
		"a producer has another id":    {steady, always(other), steady, false},
		"a producer has another order": {steady, steady, always(swapped), false},
		"all producers have another":   {steady, always(other), always(other), false},
		"a producer's get a new id":    {steady, [2]spelt{usual, other}, steady, false},
		"a producer's are unsteady":    {steady, always(unsteady), steady, false},
	}
}

// witness keeps the halts that a driver reports.
type witness struct {
	scope
	halts string
}

func (w *witness) Errorf(format string, args ...any) { w.halts += fmt.Sprintf(format, args...) }
func (w *witness) Fatalf(format string, args ...any) { w.Errorf(format, args...) }

// spelled runs a case with a deploy in the middle. Values are spelled at random if there are dice.
func (c *paceCase) spelled(t *testing.T, s spelling, dice *rand.Rand) (got results, halts string) {
	app := func(deploy int) *wadi.App {
		app, values := wadi.New("app"), spelt{id: 1}
		if dice != nil {
			values = spelt{id: byte(1 + deploy), dice: dice}
		}
		streams.Build(app, (&words{testCase: c.testCase, anyOrder: true, keys: s.app[deploy], values: values}).build)
		return app
	}
	run := &witness{scope: scope{TB: t}}
	d := local.Drive(run, app(0), local.Partitions(c.partitions), unlogged)
	for i, in := range c.inputs {
		deploy := min(1, i/c.backlog)
		if i == c.backlog {
			d.Deploy(app(1))
		}
		keys := s.others[deploy]
		if in.topic == c.inputs[0].topic {
			keys = s.first[deploy]
		}
		local.SendRecords(d, wadi.NewTopic(in.topic, codec.Exact[string](keys), spelt{id: 3, dice: dice}), in.record())
	}
	got = results{}
	for _, topic := range []*wadi.Topic[string, string]{out, rows} {
		if slices.Contains(must(app(0).Compile()).Topology.Outputs(), topic.Name()) {
			got.add(topic.Name(), local.Read(d, topic))
		}
	}
	run.end()
	return got, run.halts
}

func TestUnsteadyCodecsGiveTheSameResultsOrAHalt(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("seed %d", *seed)
	chosen := slices.DeleteFunc(slices.Concat(topologies(), staged), func(topology string) bool { return !strings.Contains(topology, *only) })
	var counting sync.Mutex
	outcomes := map[string]int{}
	eachAtOnce(len(chosen)**spellingRounds, func(i int) {
		c := newPaceCase(chosen[i%len(chosen)], *seed, i)
		c.inputs = c.inputs[:40]
		c.partitions, c.backlog = []int{1, 3, 4}[c.random.IntN(3)], 20
		for range 4 {
			c.addRound()
		}
		all := spellings(c.random)
		want, halts := c.spelled(t, all["steady keys"], nil)
		if halts != "" {
			t.Errorf("%v: %s", c, halts)
		}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			s := all[name]
			// A producer with another spelling rightly moves keys among tasks, and so changes what is each task's own affair.
			if (s.first != all["steady keys"].first || s.others != all["steady keys"].others) && c.perTask() {
				continue
			}
			if !s.harmless && *spellingRounds == 1 && c.random.IntN(4) > 0 {
				continue
			}
			got, halts := c.spelled(t, s, c.random)
			outcome := "the same results"
			switch diff := cmp.Diff(want, got); {
			case halts != "" && (s.harmless || !strings.Contains(halts, "key")):
				t.Errorf("%v, with %s: %s", c, name, halts)
			case halts != "":
				outcome = "a halt"
			case diff != "":
				t.Errorf("%v, with %s:\n-steady +got:\n%.1000s", c, name, diff)
			}
			counting.Lock()
			outcomes[outcome]++
			counting.Unlock()
		}
	})
	t.Log(outcomes)
}

// perTask reports whether a case's results depend on which keys share a task.
// Unmatched records that go on in the same stage can be late there, by how far other keys have moved its time.
func (c *paceCase) perTask() bool {
	join := slices.IndexFunc(c.words, func(word string) bool { return word == "leftJoin" || word == "outerJoin" })
	return c.has("punctuate", "suppress", "suppressed") || (join >= 0 && join < len(c.words)-1 && c.words[join+1] != "selectKey")
}
