package query_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/example"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/query"
)

var (
	moves  = wadi.NewTopic("moves", codec.String(), codec.String())
	cities = wadi.NewStore("cities", codec.String(), codec.String())
)

func Example() {
	ctx := context.Background()
	app := wadi.New("people")
	app.Stage("follow", wadi.Table(moves, cities))

	t := new(example.T) // In a test, use its own t.
	defer t.End()
	run := local.Start(t, app)
	local.Send(run, moves, "ada", "London")
	local.Send(run, moves, "bob", "Leeds")
	local.Send(run, moves, "alan", "Wilmslow")
	if err := run.Wait(ctx); err != nil {
		t.Fatal(err)
	}

	reader := query.Open(run.Control(), cities)
	fmt.Println(reader.Get(ctx, "bob"))
	for entry, err := range reader.Prefix(ctx, "a") {
		fmt.Println(entry.Key, entry.Value, err)
	}
	// Output:
	// Leeds true <nil>
	// ada London <nil>
	// alan Wilmslow <nil>
}

func ExampleOnAWS() {
	ctx := context.Background()
	credentials, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	app := query.OnAWS(credentials, "people")
	city, found, err := query.Open(app, cities).Get(ctx, "ada", query.Hashed())
	fmt.Println(city, found, err)

	visits := query.Open(app, query.Named("visits", codec.String(), codec.Int64()))
	for window, err := range visits.Key(ctx, "ada", query.Limit(10)) {
		fmt.Println(window.Start, window.Value, err)
	}
}
