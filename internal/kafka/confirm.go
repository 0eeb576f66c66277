package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// stragglerPatience is how long the other brokers are waited for once most have answered.
const stragglerPatience = 200 * time.Millisecond

// Exists expects no more of a topic than that it is there.
func Exists(Topic) bool { return true }

// ConfirmedTopics is [Client.Topics] for a caller that will act on a surprise. One broker may be behind, so all
// are asked about a topic that is missing or not as expected. It is as expected if any of them says so.
func (c *Client) ConfirmedTopics(ctx context.Context, expected func(Topic) bool, names ...string) (Topics, error) {
	topics, err := c.Topics(ctx, names...)
	if err != nil {
		return nil, err
	}
	settled := func(name string) bool { topic, exists := topics[name]; return exists && expected(topic) }
	doubted := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), settled)
	if len(doubted) == 0 {
		return topics, nil
	}
	views, err := retry(ctx, func() ([]Topics, error) { return c.askEveryBroker(ctx, doubted) })
	if err != nil {
		return nil, fmt.Errorf("describe topics: %w", err)
	}
	for _, view := range views {
		for name, topic := range view {
			best, exists := topics[name]
			wider := topic.ID == best.ID && len(topic.Leaders) > len(best.Leaders)
			if !exists || wider || (expected(topic) && !expected(best)) {
				topics[name] = topic
			}
		}
	}
	return topics, nil
}

// askEveryBroker returns how each broker describes some topics. It fails unless most of them answer.
func (c *Client) askEveryBroker(ctx context.Context, names []string) (views []Topics, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cluster, err := metadataRequest(names).RequestWith(ctx, c.main())
	if err != nil {
		return nil, err
	}
	type answer struct {
		view Topics
		err  error
	}
	answers := make(chan answer, len(cluster.Brokers))
	for _, broker := range cluster.Brokers {
		go func() {
			var view Topics
			response, err := metadataRequest(names).RequestWith(ctx, c.main().Broker(int(broker.NodeID)))
			if err == nil {
				view, err = topicsOf(response)
			}
			answers <- answer{view, err}
		}()
	}
	most := len(cluster.Brokers)/2 + 1
	var enough <-chan time.Time
	for range cluster.Brokers {
		select {
		case <-enough:
			return views, nil
		case a := <-answers:
			if a.err != nil {
				err = a.err
				continue
			}
			views = append(views, a.view)
		}
		if len(views) == most {
			enough = time.After(stragglerPatience)
		}
	}
	if len(views) < most && err != nil {
		return nil, fmt.Errorf("only %d of %d brokers answer: %w", len(views), len(cluster.Brokers), err)
	}
	return views, nil
}
