package kafka

import (
	"context"
	"fmt"
	"maps"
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
	views, err := retry(ctx, func() ([]Topics, error) { return c.views(ctx, doubted) })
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

// confirmedLeaders groups partitions by their leaders, as the latest of most brokers' descriptions has them. It leaves out deleted ones.
func (c *Client) confirmedLeaders(ctx context.Context, partitions []Partition) (map[int32][]Partition, error) {
	views, err := c.views(ctx, slices.Collect(maps.Keys(byTopic(partitions))))
	if err != nil {
		return nil, err
	}
	byLeader := map[int32][]Partition{}
	for _, partition := range partitions {
		var leader, epoch int32
		exists := false
		for _, view := range views {
			topic, i := view[partition.Topic], partition.Index
			if int(i) < len(topic.Leaders) && (!exists || topic.epochs[i] > epoch) {
				leader, epoch, exists = topic.Leaders[i], topic.epochs[i], true
			}
		}
		if exists {
			byLeader[leader] = append(byLeader[leader], partition)
		}
	}
	return byLeader, nil
}

// confirmCoordinator fails unless most brokers name the coordinator that the producer keeps to.
func (p *Producer) confirmCoordinator(ctx context.Context) error {
	own := p.ownCoordinator()
	named, err := askEveryBroker(ctx, p.client, func(ctx context.Context, b broker) (int32, error) { return findCoordinator(ctx, b, own) })
	kept := p.coordinators[own].id
	answered := len(named)
	agreed := len(slices.DeleteFunc(named, func(id int32) bool { return id != kept }))
	if err == nil && agreed <= answered/2 {
		delete(p.coordinators, own)
		p.client.forget(own)
		err = fmt.Errorf("most brokers do not take broker %d for the coordinator", kept)
	}
	return err
}

// views returns how each broker describes some topics.
func (c *Client) views(ctx context.Context, names []string) ([]Topics, error) {
	return askEveryBroker(ctx, c, func(ctx context.Context, b broker) (Topics, error) {
		response, err := metadataRequest(names).RequestWith(ctx, b)
		if err != nil {
			return nil, err
		}
		return topicsOf(response)
	})
}

// askEveryBroker returns each broker's answer. It fails unless most of them give one.
func askEveryBroker[T any](ctx context.Context, c *Client, ask func(context.Context, broker) (T, error)) (views []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cluster, err := metadataRequest(nil).RequestWith(ctx, c.main())
	if err != nil {
		return nil, err
	}
	type answer struct {
		view T
		err  error
	}
	answers := make(chan answer, len(cluster.Brokers))
	for _, broker := range cluster.Brokers {
		go func() {
			view, err := ask(ctx, c.main().Broker(int(broker.NodeID)))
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
