package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
)

// SkipRecord returns the command that passes over a record.
func SkipRecord(input kafka.Partition, offset int64) string {
	return fmt.Sprintf("wadi skip --topic %s --partition %d --offset %d", input.Topic, input.Index, offset)
}

// SkipJob returns the command that passes over a job's piece of work, in the task that reads an input.
func SkipJob(input kafka.Partition, id checkpoint.JobID) string {
	return fmt.Sprintf("wadi skip --topic %s --partition %d --job %v", input.Topic, input.Index, id)
}

// PendingSkips returns the commands that have been run for a task, and that it has yet to carry out.
func PendingSkips(stage manifest.Stage, partition int32, offsets kafka.Offsets) (commands []string) {
	inputs := stage.InputsOf(partition)
	for i, c := range checkpoint.OfTask(offsets, inputs) {
		if c.Skip != checkpoint.Unset {
			commands = append(commands, SkipRecord(inputs[i], c.Skip))
		}
		if c.SkipJob != (checkpoint.JobID{}) {
			commands = append(commands, SkipJob(inputs[i], c.SkipJob))
		}
	}
	return commands
}

// Offers reports whether a halt gives one of the commands as its remedy.
func Offers(cause string, commands []string) bool {
	return slices.ContainsFunc(commands, func(command string) bool { return strings.Contains(cause, "`"+command+"`") })
}
