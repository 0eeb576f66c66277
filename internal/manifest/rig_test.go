package manifest

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A rig is three fake brokers, which have the topics "in" and "out" with one partition each.
type rig struct {
	*kfake.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, Cluster: must(kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(1, "in", "out")))(t)}
	t.Cleanup(r.Close)
	r.client = must(kgo.NewClient(kgo.SeedBrokers(r.ListenAddrs()[1]), kgo.ProducerLinger(0)))(t)
	t.Cleanup(r.client.Close)
	r.admin = kadm.NewClient(r.client)
	return r
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns the manifest's topic as a new process has it, which knows only of broker 0.
func (r *rig) open() *Topic {
	client := must(kafka.NewClient([]kgo.Opt{kgo.SeedBrokers(r.ListenAddrs()[0])}))(r.t)
	r.t.Cleanup(client.Close)
	fetcher := client.NewFetcher(50 * time.Millisecond)
	r.t.Cleanup(fetcher.Close)
	return NewTopic(client, fetcher, "app")
}

// settle returns the halt of any stage as its error.
func (r *rig) settle(topic *Topic, app topology.Topology) (Settled, error) {
	settled, err := topic.Settle(r.t.Context(), app, "blue")
	for _, halt := range settled.Halts {
		err = halt
	}
	return settled, err
}

func (r *rig) runs(app topology.Topology) Settled {
	r.t.Helper()
	settled, err := r.settle(r.open(), app)
	check(r.t, err)
	return settled
}

func (r *rig) halts(app topology.Topology, parts ...string) {
	r.t.Helper()
	_, err := r.settle(r.open(), app)
	for _, part := range parts {
		if fault.Of(err) != fault.Halt || !strings.Contains(err.Error(), part) {
			r.t.Fatalf("got %v, want a halt with %q", err, part)
		}
	}
}

func (r *rig) write(topic string) {
	check(r.t, r.client.ProduceSync(r.t.Context(), &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte("v")}).FirstErr())
}

func (r *rig) commit(p kafka.Partition, offset kafka.Offset) {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: p.Topic, Partition: p.Index, At: offset.At, LeaderEpoch: -1, Metadata: offset.Metadata})
	check(r.t, r.admin.CommitAllOffsets(r.t.Context(), "app", offsets))
}

func (r *rig) committed(p kafka.Partition) int64 {
	if offset, found := must(r.admin.FetchOffsets(r.t.Context(), "app"))(r.t).Lookup(p.Topic, p.Index); found {
		return offset.At
	}
	return -1
}

func (r *rig) grow(topic string, partitions int) {
	check(r.t, must(r.admin.UpdatePartitions(r.t.Context(), partitions, topic))(r.t).Error())
}

func (r *rig) set(topic, setting, value string) {
	check(r.t, must(r.admin.AlterTopicConfigs(r.t.Context(), []kadm.AlterConfig{{Name: setting, Value: &value}}, topic))(r.t)[0].Err)
}

// own returns the settings that a topic does not inherit.
func (r *rig) own(topic string) map[string]string {
	own := map[string]string{}
	for _, setting := range must(r.admin.DescribeTopicConfigs(r.t.Context(), topic))(r.t)[0].Configs {
		if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[setting.Key] = setting.MaybeValue()
		}
	}
	return own
}

// freeze has some brokers go on describing the topics as they are now, but for those that it hides.
func (r *rig) freeze(brokers []int32, hidden ...string) {
	then := must(kmsg.NewPtrMetadataRequest().RequestWith(r.t.Context(), r.client))(r.t)
	r.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.KeepControl()
		if !slices.Contains(brokers, r.CurrentNode()) {
			return nil, nil, false
		}
		asked, answer := request.(*kmsg.MetadataRequest).Topics, *then
		answer.Version = request.GetVersion()
		answer.Topics = slices.DeleteFunc(slices.Clone(then.Topics), func(topic kmsg.MetadataResponseTopic) bool {
			named := func(a kmsg.MetadataRequestTopic) bool { return a.Topic != nil && *a.Topic == *topic.Topic }
			return slices.Contains(hidden, *topic.Topic) || (asked != nil && !slices.ContainsFunc(asked, named))
		})
		return &answer, nil, true
	})
}

// settings reads pairs such as "a=1 b=2", of which the later win.
func settings(texts ...string) map[string]string {
	all := map[string]string{}
	for pair := range strings.FieldsSeq(strings.Join(texts, " ")) {
		name, value, _ := strings.Cut(pair, "=")
		all[name] = value
	}
	return all
}

func has(t *testing.T, got map[string]string, want string) {
	t.Helper()
	got = maps.Clone(got)
	maps.DeleteFunc(got, func(name, _ string) bool { return settings(want)[name] == "" })
	equal(t, got, settings(want))
}
