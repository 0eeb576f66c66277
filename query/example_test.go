package query_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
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
	runner := run(ctx, app, "ada", "London", "bob", "Leeds", "alan", "Wilmslow")
	defer runner.Close()

	reader := query.Open(runner.Control(), cities)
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

// run starts the app on this machine, and lets it process the keys and values.
func run(ctx context.Context, app *wadi.App, pairs ...string) *local.Runner {
	runner, err := local.Open(ctx, local.InProcess(app))
	if err != nil {
		log.Fatal(err)
	}
	producer, err := kgo.NewClient(append(runner.KafkaOptions(), kgo.DefaultProduceTopic(moves.Name()))...)
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		err = producer.ProduceSync(ctx, kgo.KeyStringRecord(pairs[i], pairs[i+1])).FirstErr()
	}
	if err == nil {
		producer.Close()
		err = runner.Wait(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	return runner
}
