package query

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/control/remote"
)

// An App is the way to a running app. It comes from [OnAWS], [InDev], or the Control method of local.Start's and local.Open's results.
type App = control.Invoker

// OnAWS returns the deployment of this name, which is its application id unless
// the construct was given another. The credentials need the construct's GrantRead.
func OnAWS(config aws.Config, name string) App { return remote.New(config, name) }

// InDev returns the app with this application id that wadi dev is running for this user.
func InDev(id string) (App, error) {
	for _, running := range remote.Running() {
		if running.App == id {
			return running.Client(), nil
		}
	}
	return nil, fmt.Errorf("no wadi dev runs app %q: start one", id)
}
