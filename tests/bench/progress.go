package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// progress is the sums of an application's committed offsets.
type progress struct {
	// input counts records, as the input topics have no gaps.
	input int64
	// between is for the topics between stages.
	between int64
}

func (r *rig) committed(ctx context.Context, j job) (p progress, _ kadm.OffsetResponses, _ error) {
	offsets, err := r.admin.FetchOffsets(ctx, j.App)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return p, nil, nil
	}
	offsets.Each(func(o kadm.OffsetResponse) {
		if o.Topic == j.Input || o.Topic == j.Other {
			p.input += max(o.At, 0)
		} else if j.isBetweenStages(o.Topic) {
			p.between += max(o.At, 0)
		}
	})
	return p, offsets, errors.Join(err, offsets.Error())
}

// isBetweenStages knows the names that both engines give to such topics.
func (j job) isBetweenStages(topic string) bool {
	return strings.HasPrefix(topic, j.App+"-") && (strings.HasSuffix(topic, "-repartition") || strings.HasSuffix(topic, "-topic"))
}

// nothingBetweenStages reports whether the offsets, which were read earlier, are at those topics' ends.
func (r *rig) nothingBetweenStages(ctx context.Context, j job, offsets kadm.OffsetResponses) (bool, error) {
	topics, err := r.admin.ListTopics(ctx)
	between := slices.DeleteFunc(topics.Names(), func(topic string) bool { return !j.isBetweenStages(topic) })
	if err != nil || len(between) == 0 {
		return err == nil, err
	}
	ends, err := r.admin.ListEndOffsets(ctx, between...)
	nothing := true
	ends.Each(func(end kadm.ListedOffset) {
		// The last offset is a transaction's marker, which Kafka Streams need not pass.
		at, _ := offsets.Lookup(end.Topic, end.Partition)
		nothing = nothing && max(at.At, 0) >= end.Offset-1
	})
	return nothing, errors.Join(err, ends.Error())
}
