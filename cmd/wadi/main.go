// Command wadi runs an app locally, and mends one that has halted.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wadi-streams/wadi/internal/control"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := execute(ctx, rootCommand())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "wadi:", err)
		os.Exit(exitCode(err))
	}
}

func execute(ctx context.Context, root *cobra.Command) error {
	began := false
	onRun(root, func() { began = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !began {
		return control.Invalid.Errorf("%w\nSee %s --help.", err, cmd.CommandPath())
	}
	return err
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "wadi",
		Short:         "Stateful, exactly-once Kafka stream tasks on AWS Lambda",
		Long:          "Stateful, exactly-once Kafka stream tasks on AWS Lambda.\n\n" + exitCodeHelp,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(targetsTopic())
	root.AddCommand(getCommand(), scanCommand())
	root.AddCommand(repairCommands()...)
	root.AddCommand(initCommand())
	root.AddCommand(devCommand())
	root.AddCommand(describeCommand())
	return root
}
