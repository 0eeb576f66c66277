package page

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
)

func TestTheCoordinatorsPageWithAThousandTasks(t *testing.T) {
	program := build(t, "../../cmd/wadi-coordinator")
	const secret = "card-4111"
	payments := wadi.NewTopic("payments", codec.String(), codec.String())
	app := wadi.New("wide")
	app.Stage("charge", wadi.Handle(payments, func(_ context.Context, r wadi.Record[string, string]) error {
		switch r.Key {
		case "bad":
			return errors.New(r.Value)
		case "outage":
			return wadi.Retry(errors.New(r.Value))
		}
		return nil
	}))
	run := local.Start(t, app, local.WithoutCoordinator(), local.Partitions(1000))
	coordinator := start(t, run.Environ(), program, "--listen", "0", "--metrics-every", "1s")
	const listening = `"url":"(http://127\.0\.0\.1:\d+/)"`
	url := coordinator.prints(listening)
	b := open(t, url)
	b.has("#slots .task", 1000)

	for _, key := range []string{"good", "bad", "outage"} {
		local.Send(run, payments, key, secret+markup)
	}
	b.shows("#notices", "is bad: [left out]", "wadi skip --topic payments", "The cause is left out")
	b.shows("#phases", "1 halted", "998 idle")
	b.shows("#lag", "2 offsets behind")
	b.shows("#cost", "$0.00", "Lambda alone")
	b.press("#slots", kb.End)
	b.shows("#task", "charge/")
	b.shoot("coordinator")
	b.press("#filter", "charge/999")
	b.has("#slots .task", 1)
	if controls := b.text("form"); controls != "" {
		t.Errorf("it offers %q", controls)
	}

	coordinator.prints(`"halted":1,.*"lag":2,.*"_aws"`)
	for path, want := range map[string]string{"api/view": "wadi skip", "status": "wadi skip", "metrics": `wadi_records_total{app="wide",stage="charge"} 1` + "\n"} {
		response, err := http.Get(url + path)
		check(t, err)
		body, err := io.ReadAll(response.Body)
		check(t, errors.Join(err, response.Body.Close()))
		if text := string(body); strings.Contains(text, secret) || !strings.Contains(text, want) {
			t.Errorf("/%s holds record data, or lacks %q:\n%.2000s", path, want, text)
		}
	}

	standby := open(t, start(t, run.Environ(), program, "--listen", "0").prints(listening))
	standby.shows("#health", "Standing by")
	standby.shows("#slots", "No task")
}
