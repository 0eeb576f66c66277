package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Request makes one attempt at whichever brokers can answer. After a failure that
// comes of asking the wrong one, the next attempt knows better.
func (l *lane) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	switch request := request.(type) {
	case *kmsg.MetadataRequest:
		return askAny(ctx, l.client, request)
	case *kmsg.FindCoordinatorRequest:
		return askAny(ctx, l.client, request)
	case *kmsg.DescribeConfigsRequest:
		return askAny(ctx, l.client, request)
	case *kmsg.ListOffsetsRequest:
		return l.askLeaders(ctx, request)
	case *kmsg.OffsetFetchRequest:
		return l.askGroup(ctx, request)
	}
	return l.client.admin.Request(ctx, request)
}

// askAny returns the first answer to a request that changes nothing. It turns to a further broker whenever one fails or is overdue.
func askAny[T any, R interface {
	*T
	kmsg.Request
}](ctx context.Context, c *Client, request R) (kmsg.Response, error) {
	type answer struct {
		address  string
		response kmsg.Response
		err      error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	order := c.brokers.nextOrder()
	answers := make(chan answer, len(order))
	var failure error
	for asked, failed := 0, 0; failed < len(order); {
		var late <-chan time.Time
		if asked < len(order) {
			address, own := order[asked], *request // Sending sets its version.
			go func() {
				response, err := c.main().send(ctx, address, R(&own))
				answers <- answer{address, response, err}
			}()
			asked++
			late = time.After(overdue)
		}
		select {
		case <-late:
			c.brokers.doubt(order[asked-1])
		case a := <-answers:
			if a.err == nil {
				c.heard(a.address, a.response)
				return a.response, nil
			}
			if !passing(a.err) || ctx.Err() != nil {
				return nil, a.err
			}
			failure, failed = cmp.Or(failure, a.err), failed+1
		}
	}
	return nil, failure
}

// heard takes in what an answer says of the brokers.
func (c *Client) heard(from string, response kmsg.Response) {
	switch response := response.(type) {
	case *kmsg.MetadataResponse:
		c.brokers.replace(response.Brokers)
	case *kmsg.FindCoordinatorResponse:
		if response.ErrorCode == 0 {
			c.brokers.add(response.NodeID, addressOf(response.Host, response.Port))
		}
	}
	c.reseed(from)
}

// look brings the list of brokers up to date, if it can. Callers share one request.
func (c *Client) look(ctx context.Context) {
	if c.brokers.age() < overdue {
		return
	}
	looked := c.looks.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(c.life, 2*mostAsked*overdue+time.Second)
		defer cancel()
		return askAny(ctx, c, metadataRequest(nil))
	})
	select {
	case <-looked:
	case <-ctx.Done():
	}
}

// askLeaders splits a request among its partitions' leaders, and joins their answers.
func (l *lane) askLeaders(ctx context.Context, request *kmsg.ListOffsetsRequest) (kmsg.Response, error) {
	var names []string
	for _, topic := range request.Topics {
		names = append(names, topic.Topic)
	}
	parts := l.client.byLeader(request)
	fresh := parts[-1] != nil
	if fresh {
		if _, err := l.client.describe(ctx, names); err != nil {
			return nil, err
		}
		parts = l.client.byLeader(request)
	}

	joined := kmsg.NewPtrListOffsetsResponse()
	var joining sync.Mutex
	var asking errgroup.Group
	for leader, part := range parts {
		asking.Go(func() (err error) {
			var response *kmsg.ListOffsetsResponse
			if leader < 0 {
				response = l.client.leaderless(part)
			} else if response, err = part.RequestWith(ctx, l.Broker(int(leader))); err != nil {
				return err
			}
			joining.Lock()
			defer joining.Unlock()
			joined.Topics = append(joined.Topics, response.Topics...)
			return nil
		})
	}
	err := asking.Wait()
	misled := err != nil || slices.ContainsFunc(joined.Topics, func(topic kmsg.ListOffsetsResponseTopic) bool {
		return slices.ContainsFunc(topic.Partitions, func(p kmsg.ListOffsetsResponseTopicPartition) bool {
			return kerr.IsRetriable(kerr.ErrorForCode(p.ErrorCode))
		})
	})
	if misled && !fresh {
		_, _ = l.client.describe(ctx, names) // The first failure says more.
	}
	if err != nil {
		return nil, err
	}
	return joined, nil
}

func (c *Client) byLeader(request *kmsg.ListOffsetsRequest) map[int32]*kmsg.ListOffsetsRequest {
	parts := map[int32]*kmsg.ListOffsetsRequest{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			leader, _ := c.leader(Partition{topic.Topic, partition.Partition})
			if parts[leader] == nil {
				parts[leader] = &kmsg.ListOffsetsRequest{ReplicaID: request.ReplicaID, IsolationLevel: request.IsolationLevel}
			}
			part := parts[leader]
			if partition.Timestamp >= 0 {
				part.TimeoutMillis = request.TimeoutMillis // Only a search by time may have to go to tiered storage.
			}
			if n := len(part.Topics); n == 0 || part.Topics[n-1].Topic != topic.Topic {
				part.Topics = append(part.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic.Topic})
			}
			last := &part.Topics[len(part.Topics)-1]
			last.Partitions = append(last.Partitions, partition)
		}
	}
	return parts
}

// leaderless answers for the partitions that no broker can be asked about.
func (c *Client) leaderless(request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		answers := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			why := kerr.UnknownTopicOrPartition
			if int(partition.Partition) < len(c.topics[topic.Topic].Leaders) {
				why = kerr.LeaderNotAvailable
			}
			answers.Partitions = append(answers.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: partition.Partition, ErrorCode: why.Code})
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

func (l *lane) askGroup(ctx context.Context, request *kmsg.OffsetFetchRequest) (kmsg.Response, error) {
	group := role{groupCoordinator, request.Group}
	coordinator, err := l.coordinator(ctx, group)
	if err != nil {
		return nil, err
	}
	response, err := request.RequestWith(ctx, coordinator)
	if err != nil {
		l.client.forget(group)
		return nil, err
	}
	if deposed(kerr.ErrorForCode(response.ErrorCode)) {
		l.client.forget(group)
	}
	return response, nil
}

// describeConfigs is kadm's DescribeTopicConfigs over the main lane, as it is on the way of every cold start.
func (c *Client) describeConfigs(ctx context.Context, topics ...string) (configs kadm.ResourceConfigs, err error) {
	if len(topics) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	response, err := request.RequestWith(ctx, c.main())
	if err != nil {
		return nil, err
	}
	for _, resource := range response.Resources {
		config := kadm.ResourceConfig{Name: resource.ResourceName, Err: kerr.ErrorForCode(resource.ErrorCode)}
		for _, setting := range resource.Configs {
			config.Configs = append(config.Configs, kadm.Config{Key: setting.Name, Value: setting.Value, Sensitive: setting.IsSensitive, Source: setting.Source})
		}
		configs = append(configs, config)
	}
	if len(configs) < len(slices.Compact(slices.Sorted(slices.Values(topics)))) {
		return nil, errors.New("the broker's answer leaves topics out")
	}
	return configs, nil
}
