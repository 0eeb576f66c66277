package local_test

import (
	"fmt"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/example"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

var (
	visits = wadi.NewTopic("visits", codec.String(), codec.String())
	totals = wadi.NewTopic("totals", codec.String(), codec.Int64())
)

func App() *wadi.App {
	app := wadi.New("counting")
	streams.Build(app, func(b *streams.Builder) { streams.From(b, visits).Count("counts").To(totals) })
	return app
}

// The count outlasts a cold start.
func ExampleDrive() {
	t := new(example.T) // In a test, use its own t.
	defer t.End()

	app := local.Drive(t, App())
	local.Send(app, visits, "/home", "ada")
	app.Restart()
	local.Send(app, visits, "/home", "bob")
	fmt.Println(local.ReadByKey(app, totals))
	// Output: map[/home:[1 2]]
}

// The count outlasts its sandbox.
func ExampleStart() {
	t := new(example.T) // In a test, use its own t.
	defer t.End()

	app := local.Start(t, App(), local.Partitions(1))
	local.Send(app, visits, "/home", "ada")
	fmt.Println(local.ReadByKey(app, totals))
	app.Lambda.RetireAll()
	local.Send(app, visits, "/home", "bob")
	fmt.Println(local.ReadByKey(app, totals))
	// Output:
	// map[/home:[1]]
	// map[/home:[2]]
}
