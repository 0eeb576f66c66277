package cdk

import (
	"errors"
	"regexp"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/wadi-streams/wadi/internal/settings"
)

var (
	glueName    = regexp.MustCompile(`^[\w$#.-]{1,255}$`)
	gluePattern = regexp.MustCompile(`^[\w$#.*-]{1,255}$`)
)

func (r Registry) check() error {
	var m mistakes
	m.unless(r.Secret == nil || r.URL != "", "Registry.Secret is set, so set Registry.URL too")
	m.unless(r.CASecret == nil || r.URL != "", "Registry.CASecret is set, so set Registry.URL too")
	m.unless(r.Glue == "" || unresolved(r.Glue) || glueName.MatchString(r.Glue), "Registry.Glue is %q: set it to the registry's name, not its ARN", r.Glue)
	m.unless(r.GlueSchemas == nil || r.Glue != "", "Registry.GlueSchemas is set, so set Registry.Glue too")
	for _, name := range r.GlueSchemas {
		m.unless(unresolved(name) || gluePattern.MatchString(name), "Registry.GlueSchemas has %q: give a schema's name, in which * stands for any text", name)
	}
	return errors.Join(m...)
}

// grantGlueWorker lets the worker read any schema, and find or register those of what it writes.
func (a *App) grantGlueWorker(role awsiam.IRole) {
	if a.props.Registry.Glue == "" {
		return
	}
	var names []string
	for _, topic := range a.topology.Outputs() {
		if a.topology.IsRepartition(topic) {
			topic += "*"
		}
		names = append(names, topic)
	}
	actions := []string{"glue:GetSchemaByDefinition"}
	if a.props.registersSchemas() {
		actions = append(actions, "glue:CreateSchema", "glue:RegisterSchemaVersion")
	}
	a.grantGlue(role, actions, names)
	allow(role, []string{"glue:GetRegistry"}, a.glueARN("registry", ""))
}

// grantGlueReader lets the reader decode what is stored, and encode the keys that it is asked for.
func (a *App) grantGlueReader(role awsiam.IRole) {
	if a.props.Registry.Glue == "" {
		return
	}
	a.grantGlue(role, []string{"glue:GetSchemaByDefinition"}, nil)
}

// grantGlue grants actions on the schemas of the stores and of keys, and on the named ones.
func (a *App) grantGlue(role awsiam.IRole, actions, names []string) {
	for _, changelog := range changelogs(a.topology, nil) {
		names = append(names, changelog+"*") // A record's name may follow.
	}
	resources := []string{a.glueARN("registry", "")}
	for _, name := range slices.Concat(names, []string{settings.GlueKeyPrefix + "*"}, a.props.Registry.GlueSchemas) {
		resources = append(resources, a.glueARN("schema", "/"+name))
	}
	allow(role, actions, resources...)
	// A request by a version's id names no resource, so IAM cannot narrow it.
	allow(role, []string{"glue:GetSchemaVersion"}, "*")
}

func (a *App) glueARN(kind, rest string) string {
	return *awscdk.Stack_Of(a.Construct).FormatArn(&awscdk.ArnComponents{Service: new("glue"), Resource: &kind, ResourceName: new(a.props.Registry.Glue + rest)})
}

// registersSchemas is true unless the setting is known at synth to be off.
func (p Props) registersSchemas() bool {
	const name = "WADI_REGISTRY_AUTO_REGISTER"
	function, err := settings.Parse[settings.Function]([]string{name + "=" + p.Environment[name]})
	return err != nil || function.Registry.AutoRegister
}
