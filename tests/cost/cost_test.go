package cost

import (
	"flag"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/wadi-streams/wadi/internal/price"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/cost.md")

const page = "../../docs/cost.md"

var sprintf = message.NewPrinter(language.English).Sprintf

func table(rows ...[]string) string {
	var text strings.Builder
	for i, row := range rows {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}

func daysTable() string {
	days := []day{{0, 0}, {1e6, 1}, {1e6, 24}, {1000, 24}}
	row := func(name string, cost func(day) float64) []string {
		cells := []string{name}
		for _, d := range days {
			cells = append(cells, sprintf("$%.2f", cost(d)))
		}
		return cells
	}
	return table(
		[]string{"A day", "Idle: no input", "Bursty: 1 million records a second for an hour", "Saturated: that all day", "Light: 1,000 a second all day"},
		row("**Wadi**", wadi),
		row("**Wadi**, records may wait 1 s", wadiGathering),
		row("Kafka Streams on Fargate, defaults, sized for the peak", streams(shippedSpeed)),
		row("Kafka Streams on Fargate, tuned, sized for the peak", streams(tunedSpeed)),
		row("Kafka Streams on Fargate, tuned, scaled perfectly", streamsScaled),
		row("Lambda's Kafka trigger with DynamoDB, at least", trigger),
		row("Managed Flink, scaled perfectly, at least", flink),
	)
}

func breakEvenTable() string {
	rows := [][]string{{"Records a second", "Against Kafka Streams on its defaults", "Against tuned Kafka Streams"}}
	for _, rate := range []float64{1000, 10_000, 100_000, 300_000, 1e6} {
		row := []string{sprintf("%.0f", rate)}
		for _, speed := range []float64{shippedSpeed, tunedSpeed} {
			if hours := breakEven(rate, wadi, streams(speed)); hours > 24 {
				row = append(row, "all day")
			} else {
				row = append(row, sprintf("%.1f hours", hours))
			}
		}
		rows = append(rows, row)
	}
	return table(rows...)
}

func unitsTable() string {
	const month = price.HoursPerMonth * hour
	lambda, container := sandboxGB*price.LambdaGBSecond, fargate(1, streamsGBPerCPU)
	return table(
		[]string{"Item", "A month"},
		[]string{"The coordinator: Fargate with 0.25 vCPU and 512 MB", sprintf("$%.2f", coordinatorDay/daySeconds*month)},
		[]string{"One Lambda vCPU (1,769 MB), always invoked", sprintf("$%.2f", lambda*month)},
		[]string{sprintf("One Fargate vCPU with 2 GB, which buys Lambda's for %.0f%% of the time", 100*container/lambda), sprintf("$%.2f", container*month)},
	)
}

func inputsTable() string {
	return table(
		[]string{"Input", "Value", "From"},
		[]string{"Wadi, records per CPU-second", sprintf("%d", wadiSpeed), "`make bench CASES=sum`"},
		[]string{"Kafka Streams on its defaults", sprintf("%d", shippedSpeed), "The same"},
		[]string{"Kafka Streams, tuned", sprintf("%d", tunedSpeed), "The same"},
		[]string{"Bytes in and out of a sandbox for each record", sprintf("%d", wireBytes), "The same, with no compression"},
		[]string{"Records a second in one sandbox", sprintf("%.0f", sandboxSpeed), "Its CPU, or its network's 78 MB/s if that fills first"},
		[]string{"How full any worker may be", sprintf("%.0f%%", 100*fill), "Where Wadi splits a slot"},
		[]string{"Time billed at 1,000 a second, if records may wait 1 s", sprintf("%.1f%%", 100*gatheredShare), "`make bench CASES=steady`"},
	)
}

func pricesTable() string {
	const secondHand = "Third parties' copies of AWS's price list and pricing pages, September and October 2026"
	return table(
		[]string{"Item", "Price", "Source"},
		[]string{"Lambda", sprintf("$%.10f a GB-second, $%.2f a million invocations", price.LambdaGBSecond, price.LambdaRequest*1e6), secondHand},
		[]string{"Lambda's disk above 512 MB", sprintf("$%.10f a GB-second", price.LambdaDiskGBSecond), "The same"},
		[]string{"A new sandbox under tenant isolation", sprintf("$%.9f a GB", price.LambdaTenantGB), "The same"},
		[]string{"S3", sprintf("$%.3f a thousand writes or listings, $%.4f a thousand reads", price.S3Write*1e3, price.S3Read*1e3), "The same"},
		[]string{"Fargate", sprintf("$%.10f a vCPU-second, $%.10f a GB-second", price.FargateCPUSecond, price.FargateGBSecond), "The same"},
		[]string{"DynamoDB on demand", sprintf("$%.3f a million writes", price.DynamoDBWrite*1e6), "One undated [third-party guide](https://airbyte.com/data-engineering-resources/dynamodb-pricing)"},
		[]string{"Managed Flink", sprintf("$%.2f an hour for 1 vCPU and 4 GB", price.FlinkKPUHour), "Several third parties agree. The extra unit is in [AWS's guide](https://docs.aws.amazon.com/managed-flink/latest/java/how-pricing.html)"},
	)
}

func TestThePageHasTheModelsFigures(t *testing.T) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	want := string(text)
	for name, rows := range map[string]string{"days": daysTable(), "break-even": breakEvenTable(), "units": unitsTable(), "inputs": inputsTable(), "prices": pricesTable()} {
		mark := "<!-- computed: " + name + " -->\n\n"
		block := regexp.MustCompile(mark + `(\|.*\n)*`)
		if !block.MatchString(want) {
			t.Errorf("the page has no table of %s", name)
		}
		want = block.ReplaceAllLiteralString(want, mark+rows)
	}
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(text)); diff != "" {
		t.Errorf("run go test -C tests ./cost -update, and read the prose again:\n%s", diff)
	}
}

func TestWhatThePageSaysInWords(t *testing.T) {
	light, bursty, saturated := day{1000, 24}, day{1e6, 1}, day{1e6, 24}
	for claim, holds := range map[string]bool{
		"only perfect scaling beats Wadi on the bursty day, by about a tenth": math.Round(10*(1-streamsScaled(bursty)/wadi(bursty))) == 1 && wadi(bursty) < min(streams(tunedSpeed)(bursty), flink(bursty), trigger(bursty)),
		"the trigger is the cheapest on the idle day":                         trigger(day{}) < wadi(day{}),
		"Wadi loses a light day, unless records may wait":                     streams(shippedSpeed)(light) < wadi(light) && wadiGathering(light) < streams(shippedSpeed)(light),
		"the wait saves most of a light day's bill":                           wadiGathering(light) < wadi(light)/2,
		"tuned Kafka Streams wins the saturated day":                          streams(tunedSpeed)(saturated) < wadi(saturated),
		"Wadi beats the defaults on the saturated day":                        wadi(saturated) < streams(shippedSpeed)(saturated),
		"a sandbox's network fills before its CPU":                            sandboxSpeed < wadiSpeed,
		"Lambda's vCPU costs about twice as much as theirs":                   math.Round(sandboxGB*price.LambdaGBSecond/fargate(1, streamsGBPerCPU)) == 2,
	} {
		if !holds {
			t.Errorf("the page says that %s, and the model no longer does", claim)
		}
	}
}

func TestBothCostTheSameAtTheBreakEven(t *testing.T) {
	peer := streams(tunedSpeed)
	d := day{100_000, breakEven(100_000, wadi, peer)}
	if d.hours <= 0 || d.hours >= 24 || math.Abs(wadi(d)-peer(d)) > 1e-9 {
		t.Errorf("at %v hours, $%v against $%v", d.hours, wadi(d), peer(d))
	}
}
