package manifest

import (
	"slices"
	"strings"
	"testing"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

type counts = map[string]int32

// repartitioned is appOf, with the topics whose names start with "r" as repartition topics.
func repartitioned(declared counts, stages ...string) topology.Topology {
	app := appOf(stages...)
	app.Repartitions = counts{}
	for _, topic := range app.Topics() {
		if strings.HasPrefix(topic, "r") {
			app.Repartitions[topic] = declared[topic]
		}
	}
	return app
}

func TestTheCountsOfMissingRepartitions(t *testing.T) {
	for name, c := range map[string]struct {
		stages                   []string
		existing, declared, want counts
	}{
		"a chain follows its source": {
			stages: []string{"a:in::r1", "b:r1::r2", "c:r2::r3", "d:r3"}, existing: counts{"in": 3}, want: counts{"r1": 3, "r2": 3, "r3": 3},
		},
		"a declared count holds, and is followed": {
			stages: []string{"a:in::r1", "b:r1::r2", "c:r2"}, existing: counts{"in": 3}, declared: counts{"r1": 7}, want: counts{"r1": 7, "r2": 7},
		},
		"one that exists is left, and is followed": {
			stages: []string{"a:in::r1", "b:r1::r2", "c:r2"}, existing: counts{"in": 3, "r1": 5}, want: counts{"r2": 5},
		},
		"the reader's other input comes before the writer": {
			stages: []string{"a:in::r", "b:r table"}, existing: counts{"in": 8, "table": 2}, want: counts{"r": 2},
		},
		"two that are read together take the wider writer": {
			stages: []string{"a:in::r1", "b:wide::r2", "c:r1 r2"}, existing: counts{"in": 2, "wide": 6}, want: counts{"r1": 6, "r2": 6},
		},
		"a declared count holds for those read with it": {
			stages: []string{"a:in::r1 r2", "b:r1 r2"}, existing: counts{"in": 6}, declared: counts{"r2": 4}, want: counts{"r1": 4, "r2": 4},
		},
		"the widest writer may be further up a chain": {
			stages: []string{"last:r2", "a:in::r2", "b:r1::r2", "c:wide::r1"}, existing: counts{"in": 2, "wide": 8}, want: counts{"r1": 8, "r2": 8},
		},
		"a foreign-key join": {
			stages: []string{"a:orders responses::registrations", "b:users registrations::responses"}, existing: counts{"orders": 4, "users": 2},
			want: counts{"responses": 4, "registrations": 2},
		},
		"a foreign-key join of re-keyed tables": {
			stages: []string{"a:in::r1", "b:wide::r2", "c:r1 responses::registrations", "d:r2 registrations::responses"}, existing: counts{"in": 2, "wide": 5},
			want: counts{"r1": 5, "r2": 5, "responses": 5, "registrations": 5},
		},
		"a cycle that nothing feeds":    {stages: []string{"a:r1::r2", "b:r2::r1"}, want: counts{}},
		"the writer's input is missing": {stages: []string{"a:in::r1", "b:r1::r2", "c:r2"}, want: counts{}},
		"the reader's input is missing": {stages: []string{"a:in::r", "b:r table"}, existing: counts{"in": 3}, want: counts{}},
	} {
		t.Run(name, func(t *testing.T) {
			s, app := newSite(t, 0), repartitioned(c.declared, c.stages...)
			for topic, n := range c.existing {
				s.create(topic, n)
			}
			equal(t, missingRepartitions(Manifest{}, app, s.Topics), c.want)
			slices.Reverse(app.Stages)
			equal(t, missingRepartitions(Manifest{}, app, s.Topics), c.want)
		})
	}
}

func TestADeletedRepartitionTopicComesBackWithTheCountOfItsState(t *testing.T) {
	s, app := newSite(t, 2, "in"), repartitioned(nil, "a:in::r", "b:r:counts")
	s.runs(app)
	s.grow("in")
	s.runs(app)
	delete(s.Topics, "r")
	s.halts(app, "wadi accept-loss --topic r")
	equal(t, len(s.Topics["r"].Leaders), 2)
}

func TestARepartitionTopicThatDoesNotFitHaltsItsReader(t *testing.T) {
	stages := []string{"a:in::r", "b:r table"}
	for want, change := range map[string]func(*site, *topology.Topology){
		"the app declares 3: declare 2": func(_ *site, app *topology.Topology) { app.Repartitions["r"] = 3 },
		`with "table", which has 3`:     func(s *site, _ *topology.Topology) { s.grow("table") },
		"retention.ms=-1": func(s *site, _ *topology.Topology) {
			s.Configs["r"] = kafka.ConfigOf(map[string]string{"retention.ms": "1"})
		},
	} {
		s, app := newSite(t, 2, "in", "table"), repartitioned(nil, stages...)
		s.runs(app)
		change(s, &app)
		s.halts(app, want)
	}
}

func TestAHaltNamesEveryChangelogThatKafkaWouldDeleteFrom(t *testing.T) {
	s := newSite(t, 2, "in", "app-a-changelog", "app-b-changelog", "app-c-changelog")
	s.Configs["app-a-changelog"] = kafka.Config{Compacts: true, Deletes: true}
	s.Configs["app-c-changelog"] = kafka.Config{Deletes: true}
	s.halts(appOf("join:in:a b c"), "--topic app-a-changelog`\ntopic \"app-c-changelog\"")
}
