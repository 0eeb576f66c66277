package coordinator

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/status"
)

// oneHolder assigns everything to one member, and leaves it there. Its private
// name also keeps out other consumers, such as a Kafka Streams app with the same id.
type oneHolder struct {
	kgo.GroupBalancer
	token string
}

func (oneHolder) ProtocolName() string { return status.Protocol }

func (b oneHolder) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return balancer, balancer.MemberTopics(), nil
}

func (b oneHolder) Balance(members *kgo.ConsumerBalancer, partitions map[string]int32) kgo.IntoSyncAssignment {
	holder, interests := members.MemberAt(0)
	newest := int32(-2)
	members.EachMember(func(member *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
		claims := slices.ContainsFunc(meta.OwnedPartitions, func(owned kmsg.ConsumerMemberMetadataOwnedPartition) bool { return owned.Topic == b.token })
		if claims && meta.Generation > newest {
			holder, interests, newest = member, meta, meta.Generation
		}
	})
	plan := members.NewPlan()
	for _, topic := range interests.Topics {
		for partition := range partitions[topic] {
			plan.AddPartition(holder, topic, partition)
		}
	}
	plan.AdjustCooperative(members)
	return plan
}
