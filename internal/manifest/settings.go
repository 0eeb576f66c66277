package manifest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A flaw is a drift in a topic's settings, with what it means for the app.
type flaw struct {
	kafka.Drift
	// danger says why the topic cannot be used as it is. If it is empty, any harm would be noticed when it came.
	danger string
	// damage says what may have been lost already. Mending would hide that, so it is left to a person.
	damage string
}

// flawsOf returns the flaws of the topics that a stage keeps its state in, or reads from the app itself.
func (c Cluster) flawsOf(old Manifest, t topology.Topology, stage topology.Stage) (flaws []flaw) {
	for _, input := range stage.Inputs {
		_, inUse := old.Position(input.Topic)
		for _, f := range c.flaws(input.Topic, kafka.Repartition, inUse, input.Frontier) {
			switch {
			case !t.IsRepartition(input.Topic):
				if f.Setting != kafka.TimestampType || !input.Frontier {
					continue
				}
				f.damage = "it is not Wadi's to change, and the records already in it keep the broker's times"
			case f.Setting == kafka.RetentionMs:
				f.danger = "Kafka will delete records before they are read"
			case f.Setting == kafka.CleanupPolicy && (inUse || c.holdsAnything(input.Topic)):
				f.damage = "compaction may have removed unread records already, which only `wadi reset` brings back"
			}
			flaws = append(flaws, f)
		}
	}
	for _, store := range stage.Stores {
		changelog := old.Changelog(t.App, store.Name)
		_, _, inUse := old.Store(store.Name)
		for _, f := range c.flaws(changelog, kafka.Compacted, inUse, store.Layout.ReadsTimestamps()) {
			if f.Setting == kafka.CleanupPolicy {
				f.damage = c.lostHead(stage, changelog, inUse)
			}
			flaws = append(flaws, f)
		}
	}
	if stage.Closes {
		flaws = append(flaws, c.flaws(topology.ClocksTopic(t.App), kafka.Compacted, old.Revision > 0, false)...)
	}
	return flaws
}

// flaws judges one topic, if it was surveyed. It is timed if a result depends on its records' timestamps.
func (c Cluster) flaws(topic string, kind kafka.Kind, inUse, timed bool) (flaws []flaw) {
	config, surveyed := c.Configs[topic]
	if _, exists := c.Topics[topic]; !exists || !surveyed {
		return nil
	}
	for _, drift := range config.Drifts(c.Topics[topic], kind) {
		f := flaw{Drift: drift}
		switch {
		case drift.Setting == kafka.CleanupPolicy:
			f.danger = "Kafka will delete records that are still needed"
		case drift.Setting == kafka.TimestampType && timed:
			f.danger = "the broker will replace the event times in it with its own"
			if inUse || c.holdsAnything(topic) {
				f.damage = "any records written meanwhile keep the broker's times, which only `wadi reset` undoes"
			}
		// To stop an app that has run like this would protect nothing that it has written.
		case drift.Setting == kafka.UncleanElections && !inUse && !errors.Is(c.Unmended[drift], kafka.ErrRefused):
			f.danger = "an election could drop committed records"
		}
		flaws = append(flaws, f)
	}
	return flaws
}

// lostHead says what retention has deleted from a changelog, unless a task would find that out itself.
func (c Cluster) lostHead(stage topology.Stage, changelog string, inUse bool) string {
	if !inUse && c.Configs[changelog].Compacts {
		return "" // Kafka Streams has retention delete its expired windows.
	}
	for _, partition := range c.partitions(changelog) {
		var inputs []kafka.Partition
		for _, input := range stage.Inputs {
			inputs = append(inputs, kafka.Partition{Topic: input.Topic, Index: partition.Index})
		}
		_, proven := checkpoint.ChangelogsOf(checkpoint.OfTask(c.Offsets, inputs)).Of(c.Topics[changelog].ID)
		if start := c.Starts[partition]; start > 0 && !proven {
			lost := fmt.Sprintf("offsets 0 to %d of %v are gone already, so that goes on with what is left", start-1, partition)
			if inUse {
				lost += ", whereas `wadi reset` rebuilds the state from the input"
			}
			return lost
		}
	}
	return ""
}

// haltFor names all the flaws that forbid a topic's use, or returns nil.
func (c Cluster) haltFor(flaws []flaw) error {
	var causes []string
	for _, f := range flaws {
		if f.danger != "" {
			causes = append(causes, c.explain(f))
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return fault.Haltf("%s", strings.Join(causes, "\n"))
}

func (c Cluster) explain(f flaw) string {
	text := f.String()
	if f.danger != "" {
		text += ", or " + f.danger
	}
	text += ": run `" + f.Command() + "`"
	switch err := c.Unmended[f.Drift]; {
	case f.damage != "":
		return text + "; " + f.damage
	case errors.Is(err, kafka.ErrRefused) && f.danger != "":
		return fmt.Sprintf("%s; %v; if it refuses you too, delete the topic for Wadi to create it anew, and run `wadi reset`", text, err)
	case err != nil:
		return fmt.Sprintf("%s; %v", text, err)
	}
	return text
}

// allFlaws returns the flaws of the manifest's topic and of every stage.
func (c Cluster) allFlaws(old Manifest, t topology.Topology) []flaw {
	flaws := c.manifestFlaws(old, t)
	for _, stage := range t.Stages {
		for _, f := range c.flawsOf(old, t, stage) {
			if !slices.Contains(flaws, f) { // Stages share the clocks.
				flaws = append(flaws, f)
			}
		}
	}
	return flaws
}

func (c Cluster) manifestFlaws(old Manifest, t topology.Topology) []flaw {
	return c.flaws(topology.ManifestTopic(t.App), kafka.Compacted, old.Revision > 0, false)
}

// mend changes the settings that it safely may, and notes the outcome in cluster. It leaves those that
// cannot lose data unless it is to be thorough, so that a cluster which says no is not asked for ever.
func (t *Topic) mend(ctx context.Context, current Manifest, app topology.Topology, cluster Cluster, thorough bool) error {
	for _, f := range cluster.allFlaws(current, app) {
		urgent := f.danger != "" || f.Setting == kafka.UncleanElections
		if f.damage != "" || (!urgent && !thorough) {
			continue
		}
		switch err := t.client.Mend(ctx, f.Drift); {
		case err == nil:
			cluster.Configs[f.Topic] = cluster.Configs[f.Topic].Mended(f.Drift)
		case kafka.Unmendable(err):
			cluster.Unmended[f.Drift] = err
		case f.danger != "":
			return err
		default:
			return nil // The app can run meanwhile, and each further try would take as long.
		}
	}
	return nil
}

// warnings returns the flaws that the app runs with.
func (c Cluster) warnings(old Manifest, t topology.Topology) (warnings []string) {
	for _, f := range c.allFlaws(old, t) {
		if f.danger == "" {
			warnings = append(warnings, fmt.Sprintf("%v: run `%s`", f.Drift, f.Command()))
		}
	}
	return warnings
}
