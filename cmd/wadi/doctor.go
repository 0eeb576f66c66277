package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/wadi-streams/wadi/cmd/wadi/internal/screen"
	"github.com/wadi-streams/wadi/function/doctor"
	"github.com/wadi-streams/wadi/internal/control"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the function's network, permissions and topic settings", Args: cobra.NoArgs,
		Long: `Check, from inside the app's function, that it reaches the brokers and the bucket, and has
each permission and topic setting that it needs. Each check that fails names its remedy.

It is safe while the app runs: it fences no task and writes to no topic. The exit code is 4 if a check fails.`,
		Example: `  wadi doctor --aws spending
  wadi doctor --json`,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return aimed(cmd, func(cmd *cobra.Command, app *target, _ []string) error {
		stop := showProgress(cmd.Context(), cmd.ErrOrStderr(), only("checking: a broker or a bucket that does not answer gets up to 30 seconds"))
		report, err := doctor.Op.Call(cmd.Context(), app, control.None{})
		stop()
		switch {
		case err != nil:
		case asJSON:
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
		default:
			app.printChecks(cmd.OutOrStdout(), report)
		}
		if failed := report.Count(doctor.Failed); err == nil && failed > 0 {
			return control.Unhealthy.Errorf("%d of %d checks failed", failed, len(report.Checks))
		}
		return err
	})
}

func (t *target) printChecks(out io.Writer, report doctor.Report) {
	const margin = "         "
	fmt.Fprintf(out, "%s, %s, as its function sees it:\n\n", report.App, t.where)
	for _, check := range report.Checks {
		fmt.Fprintf(out, "%-*s%s\n", len(margin), check.Verdict, check.Name)
		if check.Detail != "" {
			fmt.Fprint(out, screen.Indent(check.Detail, margin+"  "))
		}
		for _, command := range t.commandsIn(check.Detail) {
			fmt.Fprintf(out, "%s    %s\n", margin, command)
		}
	}
}
