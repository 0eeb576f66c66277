package main

import (
	"github.com/spf13/cobra"

	"github.com/wadi-streams/wadi/internal/repair"
)

func skipCommand() *cobra.Command {
	var skip repair.Skip
	cmd := &cobra.Command{
		Use: "skip --topic TOPIC --partition N --offset N", Short: "Pass over the record at which a task has halted", Args: cobra.NoArgs,
		Example: "  wadi skip --topic payments --partition 3 --offset 1042 --aws spending",
	}
	topicFlag(cmd, &skip.Partition.Topic)
	cmd.Flags().Int32Var(&skip.Partition.Index, "partition", 0, "the record's partition")
	cmd.Flags().Int64Var(&skip.Offset, "offset", 0, "the record's offset, at which the task must stand")
	require(cmd, "partition", "offset")
	return mending(cmd, func([]string) repair.Order { return repair.Order{Skip: &skip} })
}
