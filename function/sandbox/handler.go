package sandbox

import (
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/wadi-streams/wadi/function/server"
	"github.com/wadi-streams/wadi/internal/control"
)

// Config is the wiring of any role.
type Config = server.Config

// A Handler is the app's program in one of its roles.
type Handler interface {
	lambda.Handler
	Close()
}

// Open returns the handler of the role that the settings name.
func Open(config Config) (Handler, error) {
	if err := config.Settings.Check(); err != nil {
		return nil, err
	}
	if control.Role(config.Settings.Role) == control.Worker {
		return newSandbox(config)
	}
	return server.New(config)
}
