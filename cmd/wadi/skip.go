package main

import (
	"github.com/spf13/cobra"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/repair"
)

func skipCommand() *cobra.Command {
	var skip repair.Skip
	cmd := &cobra.Command{
		Use: "skip --topic TOPIC --partition N (--offset N | --job ID)", Short: "Pass over the record or job at which a task has halted", Args: cobra.NoArgs,
		Example: "  wadi skip --topic payments --partition 3 --offset 1042 --aws spending",
	}
	topicFlag(cmd, &skip.Partition.Topic)
	cmd.Flags().Int32Var(&skip.Partition.Index, "partition", 0, "the record's partition")
	cmd.Flags().Int64Var(&skip.Offset, "offset", 0, "the record's offset, at which the task must stand")
	cmd.Flags().Func("job", "the `id` of a timer, punctuation or result, as the halt gives it", func(text string) (err error) {
		skip.Job, err = checkpoint.ParseJobID(text)
		skip.Offset = -1 // A function of an earlier release would otherwise take this for the record at offset 0.
		return err
	})
	require(cmd, "partition")
	cmd.MarkFlagsOneRequired("offset", "job")
	cmd.MarkFlagsMutuallyExclusive("offset", "job")
	return mending(cmd, func([]string) repair.Order { return repair.Order{Skip: &skip} })
}
