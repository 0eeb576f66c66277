// Package streams has Kafka Streams' operators, typed: filters, tables,
// aggregations, windows and joins. They compile to the stages that handlers
// use, keep their state under the same names and bytes as Kafka Streams, and
// give the same results.
//
// An operator is a method, unless it brings in a new type. Everything that is
// stored has a name, which must not change.
package streams

import (
	"fmt"
	"slices"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/program"
)

// A Builder gathers operators. Those that exchange records without a topic between them become one stage.
type Builder struct {
	groups []*group
	graces map[*program.Hold]*gracePeriod
}

// Build adds to an app the stages of the operators that describe sets up. Each
// stage is named after its first input, and has the given parts, such as wadi.DeadLetters.
func Build(app *wadi.App, describe func(*Builder), parts ...wadi.StagePart) {
	b := &Builder{graces: map[*program.Hold]*gracePeriod{}}
	describe(b)
	for _, g := range b.groups {
		if g.mergedInto == nil {
			app.Stage(g.name, slices.Concat(g.parts, parts)...)
		}
	}
}

// A group is a stage in the making.
type group struct {
	builder    *Builder
	name       string
	parts      []wadi.StagePart
	stores     []*program.Store
	mergedInto *group
}

func (b *Builder) newGroup(name string) *group {
	g := &group{builder: b, name: name}
	b.groups = append(b.groups, g)
	return g
}

func (g *group) root() *group {
	for g.mergedInto != nil {
		g = g.mergedInto
	}
	return g
}

// merge makes one stage of two. The one begun first keeps its name, and its inputs win ties.
func (g *group) merge(other *group) *group {
	first, second := g.root(), other.root()
	if first == second {
		return first
	}
	if groups := g.builder.groups; slices.Index(groups, second) < slices.Index(groups, first) {
		first, second = second, first
	}
	first.parts, first.stores, second.mergedInto = append(first.parts, second.parts...), append(first.stores, second.stores...), first
	return first
}

func (g *group) addPart(part wadi.StagePart) { g.root().parts = append(g.root().parts, part) }

// addFor adds the parts of an operator whose records have the given origin.
func (g *group) addFor(origin program.Origin, parts ...wadi.StagePart) {
	g.addPart(program.ForOperator(origin, parts...))
}

// declare notes an operator for people, and adds what it needs to its stage.
func (g *group) declare(step string, needs func(*program.Builder)) {
	g.addFor(program.Origin{}, program.NewPart(func(b *program.Builder) {
		b.Described.Steps = append(b.Described.Steps, step)
		if needs != nil {
			needs(b)
		}
	}))
}

func (g *group) mistake(format string, args ...any) {
	g.addPart(program.NewPart(func(b *program.Builder) { b.Mistake("%s", fmt.Sprintf(format, args...)) }))
}

// keepOrder says that a result depends on the order in which records reach an operator.
func (g *group) keepOrder(name string, records program.Origin, tables ...program.Table) {
	order := &program.Order{Name: name, Records: records, Tables: tables}
	g.addPart(program.NewPart(func(b *program.Builder) { b.Orders = append(b.Orders, order) }))
}

// share adds a handler's parts, and reports whether it has state. Handlers that use the same store must be in one stage.
func (g *group) share(origin program.Origin, parts []wadi.StagePart) (stateful bool) {
	g.addPart(program.ForHandler(origin, parts...))
	stores := program.Build("", parts).Code.Stores
	for _, store := range stores {
		for _, other := range g.builder.groups {
			if slices.Contains(other.stores, store) {
				g.merge(other)
			}
		}
		g.root().stores = append(g.root().stores, store)
	}
	return len(stores) > 0
}
