package repair

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
)

func TestNoRemedyRestsOnATopicThatOneBrokerMisdescribes(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.SeedTopics(2, "in", "app-a-changelog", "app-b-changelog"))
	equal(t, err, nil)
	defer cluster.Close()
	client, err := kafka.NewClient([]kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)})
	equal(t, err, nil)
	defer client.Close()
	fetcher := client.NewFetcher(time.Second)
	defer fetcher.Close()

	for name, mislead := range map[string]func(kafka.Topics){
		"rightly":        nil,
		"as gone":        func(told kafka.Topics) { delete(told, "app-a-changelog") },
		"as another":     func(told kafka.Topics) { told["in"] = topicOf("in", 9, 2) },
		"as it once was": func(told kafka.Topics) { told["in"] = kafka.Topic{ID: told["in"].ID, Leaders: []int32{0}} },
	} {
		f := healthy()
		f.topics, err = client.Topics(t.Context(), "in", "app-a-changelog", "app-b-changelog")
		equal(t, err, nil)
		if mislead != nil {
			mislead(f.topics)
		}
		err := New(client, fetcher, "app", nil).confirm(t.Context(), f, Reset{}.needs(f.manifest))
		if errors.Is(err, manifest.ErrBehind) != (mislead != nil) {
			t.Errorf("a topic described %s: got %v", name, err)
		}
	}
}
