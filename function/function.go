// Package function runs an app as an AWS Lambda function.
package function

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/function/sandbox"
	"github.com/wadi-streams/wadi/internal/convert"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/settings"
)

// Start serves the coordinator's invocations, and never returns. Call it from main.
//
// Outside Lambda, the program prints the app's topology as JSON when given the argument "describe".
// With "convert", it lends its codecs to wadi dev.
func Start(app *wadi.App) {
	if err := start(app); err != nil {
		fmt.Fprintln(os.Stderr, "wadi:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func start(app *wadi.App) error {
	compiled, err := app.Compile()
	if os.Getenv("AWS_LAMBDA_RUNTIME_API") == "" {
		switch {
		case err != nil:
			return err
		case len(os.Args) == 2 && os.Args[1] == "describe":
			return json.NewEncoder(os.Stdout).Encode(compiled.Topology)
		case len(os.Args) == 2 && os.Args[1] == convert.Argument:
			return convert.Serve(compiled)
		}
		return fmt.Errorf("app %q runs on AWS Lambda; to run it here, use `wadi dev` on its folder", compiled.Topology.App)
	}

	var box sandbox.Handler
	if err == nil {
		box, err = open(compiled)
	}
	if err != nil {
		// The coordinator hears an invocation's error, and puts it in its log and status.
		lambda.Start(func() error { return err })
	}
	lambda.Start(box)
	return nil
}

func open(compiled *program.Program) (sandbox.Handler, error) {
	env, err := settings.Parse[settings.Function](os.Environ())
	if err != nil {
		return nil, err
	}
	aws, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		return nil, err
	}
	tuneRuntime(env.MemoryMB)
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: env.LogLevel}))
	return sandbox.Open(sandbox.Config{Program: compiled, Settings: env, Dir: os.TempDir(), AWS: aws, Log: log})
}
