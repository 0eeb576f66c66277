package manifest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// orphans reports the stores that the topology would leave behind, or cut off from all that fed them.
func orphans(old Manifest, t topology.Topology) error {
	owners := map[string]topology.Stage{}
	var added []string
	for _, stage := range t.Stages {
		for _, store := range stage.Stores {
			owners[store.Name] = stage
			if _, _, known := old.Store(store.Name); !known {
				added = append(added, store.Name)
			}
		}
	}
	newName := "NEW_NAME"
	if len(added) == 1 {
		newName = added[0]
	}
	var found []error
	for _, was := range old.Stages {
		fedIt := func(in topology.Input) bool {
			return slices.ContainsFunc(was.Inputs, func(old Input) bool { return old.Topic == in.Topic })
		}
		for _, store := range was.Stores {
			now, kept := owners[store.Name]
			switch {
			case !kept && topology.IsBuffer(store.Name):
				found = append(found, fault.Haltf("this deploy has no store %q, in which records wait for their turn: to keep it, give the stage that reads them wadi.InOrder; or deploy the earlier code, stop the app's input until `wadi scan %s` shows nothing, deploy this again and run `wadi drop store %s`",
					store.Name, store.Name, store.Name))
			case !kept:
				found = append(found, fault.Haltf("this deploy has no store %q, which holds state: if it was renamed, run `wadi adopt store %s %s`; if it is not wanted, run `wadi drop store %s`; or deploy code that has it",
					store.Name, store.Name, newName, store.Name))
			case now.Name != was.Name && now.Name != old.Moves[store.Name] && !slices.ContainsFunc(now.Inputs, fedIt):
				found = append(found, fault.Haltf("store %q moved from stage %q to stage %q, which reads other topics: if its state still applies, run `wadi adopt stage %s %s`; if not, run `wadi drop store %s`; or roll the deploy back",
					store.Name, was.Name, now.Name, was.Name, now.Name, store.Name))
			}
		}
	}
	return errors.Join(found...)
}

// hasNoVersions refuses the changelog of a versioned store of Kafka Streams, whose history lies in records that replay would pass over.
func hasNoVersions(described topology.Store, store Store, cluster Cluster) error {
	for _, partition := range kafka.Partitions(store.Changelog, int32(len(cluster.Topics[store.Changelog].Leaders))) {
		if described.Versioned && cluster.Written[partition] {
			return fault.Haltf("store %q is versioned, and Wadi cannot take over the earlier versions in topic %q: delete that topic, and move the group's offsets in the table's own topic to its start with Kafka's consumer-groups tool, so that the table is built again",
				store.Name, store.Changelog)
		}
	}
	return nil
}

// takeOver checks a changelog that someone else created.
func takeOver(old Manifest, store Store, inputs []Input, partitions int32, cluster Cluster) error {
	if slices.Contains(old.Dropped, cluster.Topics[store.Changelog].ID) {
		return fmt.Errorf("changelog topic %q is still being deleted", store.Changelog)
	}
	for _, stage := range old.Stages {
		for _, other := range stage.Stores {
			if other.Changelog == store.Changelog {
				return fault.Haltf("store %q would share topic %q with store %q, which once had its name: give the new store another name", store.Name, store.Changelog, other.Name)
			}
		}
	}
	if n := int32(len(cluster.Topics[store.Changelog].Leaders)); n != partitions {
		return fault.Haltf("changelog topic %q has %d partitions, but the inputs of its stage have %d: delete the topic if it holds nothing of value, and Wadi will create it", store.Changelog, n, partitions)
	}
	for _, partition := range kafka.Partitions(store.Changelog, partitions) {
		if !cluster.Written[partition] {
			continue
		}
		if slices.ContainsFunc(inputs, func(in Input) bool { _, known := old.Position(in.Topic); return known }) {
			return fault.Haltf("store %q is new, but topic %q holds state from before, which does not reflect the input read since: delete the topic, or give the store another name", store.Name, store.Changelog)
		}
		if !slices.ContainsFunc(inputs, func(in Input) bool {
			_, committed := cluster.Offsets[kafka.Partition{Topic: in.Topic, Index: partition.Index}]
			return committed
		}) {
			return fault.Haltf("changelog partition %v holds state, but the group has no offsets that say which input it reflects: set them with Kafka's consumer-groups tool, or delete the topic to start over", partition)
		}
	}
	return nil
}
