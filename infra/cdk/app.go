// Package cdk deploys a Wadi app with the AWS CDK: its Lambda functions, its
// coordinator on Fargate, a bucket for snapshots, alarms and a dashboard.
package cdk

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/wadi-streams/wadi/internal/topology"
)

// An App is a deployed Wadi app.
type App struct {
	constructs.Construct
	// Function runs the handlers. Use it, or its Role, to grant what they need.
	Function awslambda.Function
	Role     awsiam.IRole
	// Reader and Operator serve the wadi command and queries. See [App.GrantRead] and [App.GrantOperate].
	Reader, Operator awslambda.Function
	// Coordinator leases tasks to the function.
	Coordinator awsecs.FargateService
	// Bucket holds snapshots. It outlives the stack.
	Bucket    awss3.Bucket
	Alarms    []awscloudwatch.Alarm
	Dashboard awscloudwatch.Dashboard

	props    Props
	topology topology.Topology
	subnets  *awsec2.SubnetSelection
}

// New builds the app's programs with the go command, asks the app to describe
// itself, and adds what it needs to the scope. Its error names each bad prop and the fix.
func New(scope constructs.Construct, id string, props Props) (*App, error) {
	app, err := newApp(scope, id, props.withDefaults())
	if err != nil {
		return nil, fmt.Errorf("cannot deploy %s:\n%w", id, err)
	}
	return app, nil
}

func newApp(scope constructs.Construct, id string, props Props) (*App, error) {
	if err := props.check(); err != nil {
		return nil, err
	}
	if err := checkUnique(scope, props.AppID); err != nil {
		return nil, err
	}
	subnets, err := selectSubnets(props)
	if err != nil {
		return nil, err
	}
	built, err := build(*awscdk.Stage_Of(scope).AssetOutdir(), props)
	if err != nil {
		return nil, err
	}

	a := &App{Construct: constructs.NewConstruct(scope, &id), props: props, topology: built.topology, subnets: subnets}
	a.addS3Endpoint()
	a.addBucket()
	revision := a.addFunction(built.function)
	coordinatorLog := a.addCoordinator(built.coordinator, revision)
	a.addMonitoring(coordinatorLog)
	return a, nil
}

// addLogGroup returns a log group that outlives the stack, until its events expire.
func (a *App) addLogGroup(id string) awslogs.LogGroup {
	return awslogs.NewLogGroup(a.Construct, &id, &awslogs.LogGroupProps{
		Retention: a.props.LogRetention, RemovalPolicy: awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
	})
}

// topStack returns the stack whose name the user chose.
func (a *App) topStack() awscdk.Stack {
	stack := awscdk.Stack_Of(a.Construct)
	for stack.NestedStackParent() != nil {
		stack = stack.NestedStackParent()
	}
	return stack
}
