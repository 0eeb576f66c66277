package page

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func (b *tab) send(key, value string) { b.press("#send [name=key]", key+kb.Tab+value+kb.Enter) }

func (b *tab) lookUp(store, key string) {
	evaluate[string](b, `document.querySelector("#lookup select").value = %q`, store)
	b.press("#lookup [name=key]", key+kb.Enter)
}

func TestThePageOfWadiDev(t *testing.T) {
	d := startDev(t, "--partitions=2")
	withoutToken, _, _ := strings.Cut(d.url, "#")
	b := open(t, withoutToken)
	b.shows("#offline", "Open the whole address")
	b.has("#slots .task", 0)
	b.do(chromedp.Navigate(d.url))
	b.shows("#health", "Idle")
	b.shows("#graph", "orders", "bill", "spent", "sold", "stock", "stock-levels")
	b.has("#graph .edge", 5)
	b.has("#slots .task.idle", 4)
	b.shoot("empty")

	b.send("ada", "tea")
	b.shows("#send output", "not sent: the value does not fit its codec")
	b.send(markup, `{"item": "tea", "cents": 5}`)
	b.shows("#send output", "offset 0.")
	d.prints(`stock-levels tea -1\n`)
	b.lookUp("last-buyer", "tea")
	b.shows("#lookup output", markup)
	b.lookUp("spent", markup)
	b.shows("#lookup output pre", "5")
	b.lookUp("spent", "nobody")
	b.shows("#lookup output", "Not found.")
	b.shows("#rate", "peak")
	b.shows("#cost", "$0.000", "1 cold")

	b.press("#timeline", kb.Home)
	b.shows("#lease", "cold", "hydrated from changelog")
	b.press("#slots", kb.Home+kb.ArrowRight)
	b.shows("#task", "bill/1 is")

	b.press("#sandboxes button", kb.Enter)
	b.shows("#kill output", "Killed the process in sandbox-1.")
	b.send(markup, `{"item": "tea", "cents": 2}`)
	d.prints(`totals .* 7\n`)
	b.shows("#cost", "2 cold")

	b.send(markup, fmt.Sprintf(`{"item": %q, "cents": -1}`, "</p><script>alert(1)</script>"))
	b.shows("#notices", markup+" asks a refund for </p><script>alert(1)</script>")
	b.shows("#notices code", "wadi skip --topic orders")
	b.shows("#health", "1 task halted")
	b.has("#graph .stage.halted", 1)
	b.press("#filter", "Halted"+kb.Tab+kb.Home)
	b.has("#slots .task", 1)
	b.shows("#task", "is halted", "lag 1", markup)

	d.save("const fee = 0", fmt.Sprintf("const fee int64 = %q", markup))
	b.shows("#notices pre", "main.go:", markup)
	b.has(".injected, main img, main script", 0)
	b.shoot("light")
	background := func() string { return evaluate[string](b, `getComputedStyle(document.body).backgroundColor`) }
	light := background()
	if b.scheme("dark"); background() == light {
		t.Errorf("the dark page is %s too", light)
	}
	b.shoot("dark")
	b.do(chromedp.EmulateViewport(420, 800))
	eventually(t, func() bool { return evaluate[bool](b, `document.documentElement.scrollWidth <= 420`) }, func() string { return "the page is wider than a phone" })
	b.shoot("narrow")
}

func TestWadiDevRebuildsOnSaveAndKeepsState(t *testing.T) {
	d := startDev(t, "--partitions=1")
	b := open(t, d.url)
	order := func(cents, total int) {
		t.Helper()
		d.types(fmt.Sprintf("ada {\"item\": \"tea\", \"cents\": %d}\n", cents))
		d.prints(fmt.Sprintf("totals ada %d\n", total))
	}
	order(5, 5)

	d.save("const fee = 0", "const fee = oops")
	d.prints(`(?s)undefined: oops.*The earlier program still runs`)
	order(1, 6)

	d.save("fee = oops", "fee = 1")
	d.save("fee = 1", "fee = 10")
	d.save("fee = 10", "fee = 100")
	d.prints(`reloaded \(`)
	order(1, 107)
	b.has("#notices *", 0)

	d.save("function.Start(app)", "panic(app); function.Start(app)")
	d.prints(`(?s)the app did not start.*The earlier program still runs`)
	order(1, 208)

	// A fix mends a halt. The new output is shown, through the new program's codecs.
	d.types("ada {\"item\": \"tea\", \"cents\": -8}\n")
	d.prints(`HALTED bill/0`)
	d.save("panic(app); ", "", "r.Value.Cents < 0", "false", `"stock-levels"`, `"levels"`)
	d.prints(`totals ada 300\n`)
	b.shows("#graph", "Topic levels")
	eventually(t, func() bool { return regexp.MustCompile(`\nlevels tea -5\n`).MatchString(d.all()) }, d.all)

	// As in a deploy, a store is not lost to a rename.
	d.save(`NewStore("spent"`, `NewStore("paid"`)
	b.shows("#notices code", "wadi adopt store spent")
	d.save(`NewStore("paid"`, `NewStore("spent"`)
	d.prints(`(?s)wadi adopt store spent.*reloaded`)
	b.has("#notices *", 0)
	order(1, 401)
}
