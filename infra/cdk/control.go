package cdk

import (
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"

	"github.com/wadi-streams/wadi/internal/control"
)

// GrantRead lets a principal run wadi status, get and scan, and dry runs of repairs, and use the query client.
// It can read all of the app's state, and change nothing.
func (a *App) GrantRead(grantee awsiam.IGrantable) awsiam.Grant {
	return grantInvoke(grantee, a.Reader)
}

// GrantOperate is GrantRead, and also lets the principal run wadi doctor, pause and resume, and the repairs, which can delete all state.
func (a *App) GrantOperate(grantee awsiam.IGrantable) awsiam.Grant {
	return grantInvoke(grantee, a.Reader, a.Operator, a.Function)
}

func grantInvoke(grantee awsiam.IGrantable, functions ...awslambda.Function) awsiam.Grant {
	var arns []*string
	for _, function := range functions {
		arns = append(arns, function.FunctionArn())
	}
	return awsiam.Grant_AddToPrincipal(&awsiam.GrantOnPrincipalOptions{Grantee: grantee, Actions: jsii.Strings("lambda:InvokeFunction"), ResourceArns: &arns})
}

// addControl deploys the worker's program twice more, with narrower roles and sandboxes of their own.
func (a *App) addControl(worker awslambda.FunctionProps, log awslogs.ILogGroup) {
	objects := func(pattern string) string { return *a.Bucket.ArnForObjects(new(a.props.AppID + pattern)) }

	worker.Role = a.addFunctionRole("ReaderRole", log)
	a.Reader = a.addControlFunction("Reader", control.Reader, worker, readerAccess(a.topology, a.props), a.props.readerSecrets())
	a.grantGlueReader(a.Reader.Role())
	allow(a.Reader.Role(), []string{"s3:GetObject"}, objects("/*"))

	worker.Role, worker.Timeout = a.addFunctionRole("OperatorRole", log), awscdk.Duration_Minutes(new(15.0))
	a.Operator = a.addControlFunction("Operator", control.Operator, worker, operatorAccess(a.topology, a.props), a.props.Cluster.secrets())
	allow(a.Operator.Role(), []string{"s3:DeleteObject"}, objects("/*"))
	allow(a.Operator.Role(), []string{"s3:PutObject"}, objects("/!notes/repair"))

	awscdk.NewCfnOutput(a.Construct, new("Status"), &awscdk.CfnOutputProps{
		Value: new("wadi status --aws " + a.props.Name + " --region " + *a.topStack().Region()),
	})
}

func (a *App) addControlFunction(id string, role control.Role, props awslambda.FunctionProps, needs []access, readable secrets) awslambda.Function {
	variables := a.functionEnvironment()
	for name, secret := range a.props.Secrets {
		variables[name] = secret.SecretArn() // The program may look for the variable. Only the worker can read the secret.
	}
	variables.set("WADI_ROLE", string(role))
	variables.set("WADI_FUNCTION", *a.Function.FunctionName())
	variables.set("WADI_TENANT_ROUTING", strconv.FormatBool(!a.props.NoTenantIsolation))
	props.FunctionName = new(control.FunctionName(a.props.Name, role))
	props.Description = new("The " + string(role) + " of Wadi app " + a.props.AppID + ", for the wadi command")
	props.TenancyConfig, props.Environment = nil, (*map[string]*string)(&variables)
	allow(props.Role, []string{"s3:ListBucket"}, *a.Bucket.BucketArn())
	a.grantKafka(props.Role, needs)
	grantSecrets(props.Role, readable, variables)

	function := awslambda.NewFunction(a.Construct, &id, &props)
	// A second function of the same name could not be created beside the first, as a renamed construct would ask.
	function.Node().DefaultChild().(awscdk.CfnResource).OverrideLogicalId(new(stableID(id, a.props.Name)))
	return function
}
