package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/local"
)

func (w *world) setting(topic, name string) kadm.Config {
	settings := must(w.admin.DescribeTopicConfigs(w.t.Context(), topic))(w.t)[0].Configs
	slices.Reverse(settings) // The embedded Kafka lists a default too, before the topic's own value.
	if i := slices.IndexFunc(settings, func(c kadm.Config) bool { return c.Key == name }); i >= 0 {
		return settings[i]
	}
	return kadm.Config{}
}

func TestOwnTopicsGetTheirSettingsAndGetThemBack(t *testing.T) {
	const unclean, age = "unclean.leader.election.enable", "message.timestamp.before.max.ms"
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 2)
	own := []string{w.changelog(), w.name("wadi")}
	for _, topic := range own {
		equal(t, w.setting(topic, unclean).Source.String(), "DYNAMIC_TOPIC_CONFIG")
	}

	resume := w.pause()
	wrong := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact,delete")}, {Name: unclean, Value: new("true")}}
	want := map[string]string{"cleanup.policy": "compact", unclean: "false"}
	if w.setting(w.changelog(), age).Key != "" { // It came with Kafka 3.6.
		wrong, want[age] = append(wrong, kadm.AlterConfig{Name: age, Value: new("86400000")}), "9223372036854775807"
	}
	are := func(want map[string]string) bool {
		for _, topic := range own {
			for name, value := range want {
				if setting := w.setting(topic, name); setting.MaybeValue() != value {
					return false
				}
			}
		}
		return true
	}
	for _, answer := range must(w.admin.AlterTopicConfigs(t.Context(), wrong, own...))(t) {
		check(t, answer.Err)
	}
	w.eventually("the settings are wrong", func() bool { return are(map[string]string{unclean: "true"}) })
	resume()
	w.eventually("the settings are mended", func() bool { return are(want) })
	w.countTo(3, 4)
}

func TestALostManifestHaltsUntilTheTopicsAreAdopted(t *testing.T) {
	for name, test := range map[string]struct {
		was, is  string
		unsigned bool
	}{
		"the store was never renamed":                {"counts", "counts", false},
		"the store is renamed meanwhile":             {"counts", "tallies", false},
		"the store was once renamed":                 {"tallies", "tallies", false},
		"the offsets are those of the first release": {"tallies", "tallies", true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(w.app(w.count), local.Partitions(1))
			w.countTo(1, 3)
			if _, err := w.admin.DescribeTransactions(t.Context(), w.id); err != nil && test.unsigned {
				t.Skip("the first release never ran on a broker that cannot describe transactions: ", err)
			}
			w.refused("wadi adopt topics counts="+w.changelog(), "has a manifest")
			if test.was != "counts" {
				w.deploy(w.countingAs("count", test.was, w.in))
				w.mend(w.remedyIn(w.haltedBy(`no store "counts"`), "wadi adopt store"))
			}
			w.goCold()

			resume := w.pause()
			w.deleteTopic(w.name("wadi"))
			if test.unsigned {
				var offsets kadm.Offsets
				offsets.Add(kadm.Offset{Topic: w.in.Name(), At: w.committed(), LeaderEpoch: -1, Metadata: "AgAAAAAAAAAB"})
				w.eventually("the group is empty", func() bool { return w.admin.CommitAllOffsets(t.Context(), w.id, offsets) == nil })
			}
			w.deploy(w.countingAs("count", test.is, w.in))
			w.send("a")
			resume()
			remedy := w.remedyIn(w.haltedBy("holds no manifest"), "wadi adopt topics")
			equal(t, remedy, "wadi adopt topics "+test.is+"="+w.changelog())
			if test.was == test.is && !test.unsigned {
				contains(t, w.exits(4, "wadi status"), remedy)
				w.refused("wadi adopt topics "+test.is, "STORE=CHANGELOG")
				w.refused("wadi adopt topics "+test.is+"="+w.in.Name(), "no changelog of this app")
				w.refused(remedy+" other="+w.changelog(), "cannot share")
				w.refused(strings.Replace(remedy, "-counts-", "-typo-", 1), "does not exist")
				w.run("wadi adopt topics " + test.is + "=")
				w.haltedBy("cannot be rebuilt")
				w.refused("wadi reset --yes", "not yet rebuilt")
			}
			w.mend(remedy)
			w.expect(runOf(4, 4))
			w.countTo(5, 6)
		})
	}
}

func TestAResetRemembersThatAnInputOnceGrew(t *testing.T) {
	w := newWorld(t)
	stateless := wadi.New(w.id)
	stateless.Stage("count", copying(w.in, w.textTopic("copy"))...)
	w.start(stateless, local.Partitions(1))
	w.send("a")
	w.quiet()
	w.grow(w.in.Name(), 2)
	w.eventually("the new partition has a task", func() bool { return len(w.Status().Tasks) == 2 })
	w.deploy(w.app(w.count))
	w.awaitPartitions(w.changelog(), 2)
	for range 2 {
		w.eventually("the store is recorded", func() bool { return w.command("wadi drop store counts --dry-run").Run() == nil })
		w.refused("wadi reset --yes", "grew to 2 partitions", "--to-time")
		w.run("wadi reset --to-time now")
	}
}
