package manifest

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

const (
	changelog = "app-counts-changelog"

	noLimit   = "=9223372036854775807 "
	before    = "message.timestamp.before.max.ms"
	after     = "message.timestamp.after.max.ms"
	skew      = "message.timestamp.difference.max.ms"
	newLimits = before + noLimit + after + noLimit
	portable  = "message.timestamp.type=CreateTime retention.ms=-1 retention.bytes=-1 "
	clean     = "unclean.leader.election.enable=false "
	unclean   = "unclean.leader.election.enable=true "
)

// withOwnTopics has a repartition topic "r", a changelog and clocks.
func withOwnTopics() topology.Topology {
	app := appOf("route:in::r", "count:r:counts:out")
	app.Repartitions, app.Stages[1].Closes = map[string]int32{"r": 0}, true
	return app
}

// manage makes the cluster one that has these defaults, and lets a new topic be given only some settings.
func (r *rig) manage(defaults, takes map[string]string, replicas int16) {
	r.ControlKey(kmsg.CreateTopics.Int16(), func(raw kmsg.Request) (kmsg.Response, error, bool) {
		r.KeepControl()
		request, response := raw.(*kmsg.CreateTopicsRequest), raw.ResponseKind().(*kmsg.CreateTopicsResponse)
		answer := kmsg.CreateTopicsResponseTopic{Topic: request.Topics[0].Topic, ReplicationFactor: replicas}
		for name, value := range defaults {
			answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: name, Value: &value})
		}
		for _, setting := range request.Topics[0].Configs {
			if _, taken := takes[setting.Name]; !taken {
				answer.ErrorCode = kerr.PolicyViolation.Code
			}
		}
		response.Topics = append(response.Topics, answer)
		return response, nil, request.ValidateOnly || answer.ErrorCode != 0
	})
}

func TestOwnTopicsGetEverySettingThatTheClusterTakes(t *testing.T) {
	const limited = before + "=86400000 " + after + "=3600000 "
	for name, cluster := range map[string]struct {
		defaults, want, alsoTakes string
		replicas                  int16
	}{
		"the new names":                {limited + unclean + "min.insync.replicas=1", newLimits + clean + "min.insync.replicas=2", "", 3},
		"the old name":                 {skew + "=1 min.insync.replicas=1", skew + noLimit + clean, "min.insync.replicas=", 2},
		"all three names":              {limited + skew + "=1 min.insync.replicas=3", newLimits + skew + noLimit + clean, "min.insync.replicas=", 5},
		"elections are fixed":          {limited + clean + "min.insync.replicas=2", newLimits, "", 3},
		"only the old name is taken":   {limited + skew + "=1", skew + noLimit, "", 3},
		"the cluster tells of nothing": {"", newLimits + clean, "", -1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.manage(settings(cluster.defaults), settings("cleanup.policy=", portable, cluster.want, cluster.alsoTakes), cluster.replicas)
			r.alters(kerr.TopicAuthorizationFailed)
			r.runs(withOwnTopics())
			for topic, policy := range map[string]string{changelog: "compact", "app-wadi": "compact", "app-wadi-clocks": "compact", "r": "delete"} {
				equal(t, r.own(topic), settings("cleanup.policy="+policy, portable, cluster.want))
			}
		})
	}
}

// alters has the cluster answer every change of a setting with an error, and counts them.
func (r *rig) alters(with *kerr.Error) (count *atomic.Int32) {
	count = new(atomic.Int32)
	r.ControlKey(kmsg.IncrementalAlterConfigs.Int16(), func(raw kmsg.Request) (kmsg.Response, error, bool) {
		r.KeepControl()
		count.Add(1)
		response, topic := raw.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse), raw.(*kmsg.IncrementalAlterConfigsRequest).Resources[0]
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{ResourceType: topic.ResourceType, ResourceName: topic.ResourceName, ErrorCode: with.Code})
		return response, nil, true
	})
	return count
}

func (r *rig) spoil(topic, with string) {
	for name, value := range settings(with) {
		r.set(topic, name, value)
	}
}

func TestOwnTopicsAreMended(t *testing.T) {
	r := newRig(t)
	const wrong = unclean + before + "=1 " + skew + "=1 min.insync.replicas=1 message.timestamp.type=LogAppendTime retention.ms=5 retention.bytes=5 "
	const right = clean + before + noLimit + skew + noLimit + "min.insync.replicas=2 message.timestamp.type=CreateTime "
	r.runs(withOwnTopics())
	compacted := []string{changelog, "app-wadi", "app-wadi-clocks"}
	for _, topic := range append(compacted, "r", "in") {
		r.spoil(topic, wrong+"cleanup.policy=delete")
	}
	equal(t, r.runs(withOwnTopics()).Warnings, nil)
	for _, topic := range compacted {
		has(t, r.own(topic), right+"cleanup.policy=compact")
	}
	has(t, r.own("r"), right+portable)
	has(t, r.own("in"), wrong)
}

func TestAnotherDeploymentMendsNothing(t *testing.T) {
	r := newRig(t)
	r.runs(withOwnTopics())
	r.spoil(changelog, unclean)
	_, err := r.open().Settle(t.Context(), withOwnTopics(), "green")
	equal(t, err != nil, true)
	has(t, r.own(changelog), unclean)
}

func TestAnAppRunsOnWithWhatCannotBeMendedAndHasDoneNoHarm(t *testing.T) {
	r := newRig(t)
	r.runs(withOwnTopics())
	r.spoil(changelog, unclean+before+"=1")
	r.spoil("r", "retention.bytes=5")
	tries, topic := r.alters(kerr.TopicAuthorizationFailed), r.open()
	warnings := strings.Join(must(r.settle(topic, withOwnTopics()))(t).Warnings, "\n")
	for _, part := range []string{"unclean.leader.election.enable=true", before + "=1", "retention.bytes=5"} {
		equal(t, strings.Contains(warnings, part), true)
	}
	tries.Store(0)
	must(r.settle(topic, withOwnTopics()))(t)
	equal(t, tries.Load(), 1) // Only the elections are worth asking again.
}

func TestWhatCannotBeMendedHaltsWithTheValuesAndACommand(t *testing.T) {
	for name, test := range map[string]struct {
		topic, has, wants string
		answer            *kerr.Error
		why               string
	}{
		"a changelog":         {changelog, "cleanup.policy=compact,delete", "cleanup.policy=compact", kerr.TopicAuthorizationFailed, "AlterConfigs"},
		"the manifest":        {"app-wadi", "cleanup.policy=delete", "cleanup.policy=compact", kerr.TopicAuthorizationFailed, "AlterConfigs"},
		"the clocks":          {"app-wadi-clocks", "cleanup.policy=delete", "cleanup.policy=compact", kerr.InvalidConfig, "refused"},
		"a repartition topic": {"r", "retention.ms=5000", "retention.ms=-1", kerr.PolicyViolation, "delete the topic"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.runs(withOwnTopics())
			r.spoil(test.topic, test.has)
			r.alters(test.answer)
			r.halts(withOwnTopics(), "has "+test.has, "--add-config "+test.wants+" --topic "+test.topic+"`", test.why)
		})
	}
}

func TestATopicWithUncleanElectionsIsNotTakenIntoUse(t *testing.T) {
	for answer, halts := range map[*kerr.Error]bool{kerr.TopicAuthorizationFailed: true, kerr.PolicyViolation: false} {
		t.Run(answer.Message, func(t *testing.T) {
			r := newRig(t)
			check(t, r.CreateTopic(changelog, 1, settings(unclean, "cleanup.policy=compact")))
			r.alters(answer)
			if halts {
				r.halts(withOwnTopics(), "has "+strings.TrimSpace(unclean), clean)
			} else {
				equal(t, slices.ContainsFunc(r.runs(withOwnTopics()).Warnings, func(w string) bool { return strings.Contains(w, clean) }), true)
			}
		})
	}
}

func TestMendingNeverHidesALoss(t *testing.T) {
	app := appOf("count:in:counts:out")
	// behead leaves a changelog that has lost its first record to a policy.
	behead := func(r *rig, policy string) {
		r.write(changelog)
		r.write(changelog)
		r.set(changelog, kafka.CleanupPolicy, policy)
		check(r.t, r.DeleteRecords(changelog, 0, 1))
	}
	t.Run("a lost head that no task would notice", func(t *testing.T) {
		r := newRig(t)
		r.runs(app)
		behead(r, "compact,delete")
		r.halts(app, "has cleanup.policy=compact,delete", "offsets 0 to 0 of "+changelog+"/0", "wadi reset")
		r.set(changelog, kafka.CleanupPolicy, "compact")
		r.runs(app)
	})
	t.Run("a lost head that the task will notice", func(t *testing.T) {
		r := newRig(t)
		proof := checkpoint.At(0)
		proof.Changelogs = proof.Changelogs.With(r.runs(app).Topics[changelog].ID, kafka.Span{End: 2})
		r.commit(at("in", 0), proof.Encode())
		behead(r, "delete")
		r.runs(app)
	})
	for policy, halts := range map[string]bool{"compact,delete": false, "delete": true} {
		t.Run("a takeover with "+policy, func(t *testing.T) {
			r := newRig(t)
			check(t, r.CreateTopic(changelog, 1, nil))
			r.commit(at("in", 0), kafka.Offset{})
			behead(r, policy)
			if halts {
				r.halts(app, "offsets 0 to 0")
				return
			}
			r.runs(app)
			has(t, r.own(changelog), "cleanup.policy=compact")
		})
	}
	t.Run("a compacted repartition topic", func(t *testing.T) {
		r := newRig(t)
		r.runs(withOwnTopics())
		r.set("r", kafka.CleanupPolicy, "compact")
		r.halts(withOwnTopics(), "has cleanup.policy=compact", "unread records")
	})
	for name, written := range map[string]bool{"times that were replaced": true, "no times yet": false} {
		t.Run(name, func(t *testing.T) {
			r, timed := newRig(t), appOf("count:in:counts:out")
			timed.Stages[0].Stores[0].Layout = topology.Window
			check(t, r.CreateTopic(changelog, 1, settings("cleanup.policy=compact message.timestamp.type=LogAppendTime")))
			r.commit(at("in", 0), kafka.Offset{})
			if written {
				r.write(changelog)
				r.halts(timed, "has message.timestamp.type=LogAppendTime")
				return
			}
			r.runs(timed)
			has(t, r.own(changelog), "message.timestamp.type=CreateTime")
		})
	}
}
