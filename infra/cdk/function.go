package cdk

import (
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
)

// addFunction adds the worker, the reader and the operator. It returns the worker's revision, which changes when its code or topology does.
func (a *App) addFunction(program asset) (revision string) {
	log := a.addLogGroup("FunctionLog")
	a.Role = a.addFunctionRole("FunctionRole", log)
	a.grantSnapshots(a.Role)
	a.grantKafka(a.Role, functionAccess(a.topology, a.props.FormerStores))
	a.grantGlueWorker(a.Role)
	variables := a.functionEnvironment()
	grantSecrets(a.Role, a.props.functionSecrets(), variables)

	props := &awslambda.FunctionProps{
		Description:          new("The handlers of Wadi app " + a.props.AppID),
		Runtime:              awslambda.Runtime_PROVIDED_AL2023(),
		Handler:              new(filepath.Base(program.path)),
		Code:                 awslambda.Code_FromAsset(new(filepath.Dir(program.path)), nil),
		Architecture:         awslambda.Architecture_ARM_64(),
		MemorySize:           new(float64(a.props.MemoryMB)),
		EphemeralStorageSize: awscdk.Size_Mebibytes(new(float64(a.props.DiskMB))),
		Timeout:              awscdk.Duration_Seconds(new(a.props.Timeout.Seconds())),
		Environment:          (*map[string]*string)(&variables),
		Role:                 a.Role,
		LogGroup:             log,
		Vpc:                  a.props.Vpc,
		VpcSubnets:           a.subnets,
		SecurityGroups:       a.addSecurityGroup("FunctionGroup"),
	}
	if a.props.Architecture == AMD64 {
		props.Architecture = awslambda.Architecture_X86_64()
	}
	id := "FunctionWithoutTenants"
	if !a.props.NoTenantIsolation {
		// Isolation is fixed when a function is created, so each choice has its own id.
		id, props.TenancyConfig = "Function", awslambda.TenancyConfig_PER_TENANT()
	}
	a.Function = awslambda.NewFunction(a.Construct, &id, props)
	a.addControl(*props, log)
	return program.sha256 + "-" + a.topology.Fingerprint()
}

// addFunctionRole returns a role with what Lambda itself needs.
func (a *App) addFunctionRole(id string, log awslogs.ILogGroup) awsiam.IRole {
	role := awsiam.NewRole(a.Construct, &id, &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})
	log.GrantWrite(role)
	grantNetworkInterfaces(role)
	return role
}
