package sim

import (
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/tests/chaos/row"
)

// An app is a program, its input and its sequential model. Values are rows of numbers, of which the first is an input's id.
type app struct {
	name    string
	program *program.Program
	linked  topology.Topology
	// mostPartitions holds for most seeds. If wide is set, a few have more than a block can.
	mostPartitions int32
	wide           bool
	// burst is about the most records in one.
	burst int
	// survivesDamage means that the model can follow a task that is skipped ahead or halts for good.
	survivesDamage bool

	// feed sends one record, and closeWith those that give every task work and bring out every result.
	feed, closeWith func(*world)
	verify          func(*world)
	isBad           func(record.Record) bool
}

func newApp(a app, describe func(*wadi.App)) *app {
	described := wadi.New(a.name)
	describe(described)
	compiled, err := described.Compile()
	must(err)
	a.program, a.linked = compiled, frontier.Linked(compiled.Topology)
	return &a
}

type message = wadi.Record[[]byte, []byte]

var raw = codec.Bytes()

func newTopic(name string) *wadi.Topic[[]byte, []byte] { return wadi.NewTopic(name, raw, raw) }

func field(value []byte, i int) uint32 { return row.Field(value, i) }

// epoch is an hour before a bubble's clock starts.
var epoch = time.Date(1999, 12, 31, 23, 0, 0, 0, time.UTC).UnixMilli()

// since returns a time as it fits in a row.
func since(t time.Time) uint32 { return uint32(t.UnixMilli() - epoch) }
