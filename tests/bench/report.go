package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

type figure struct {
	metric string
	value  float64
}

// rounded keeps a whole number, or three digits of a small one.
func rounded(value float64) float64 {
	if value == 0 || value >= 100 {
		return math.Round(value)
	}
	scale := math.Pow(10, 2-math.Floor(math.Log10(value)))
	return math.Round(value*scale) / scale
}

func format(value float64) string {
	return message.NewPrinter(language.English).Sprint(number.Decimal(rounded(value), number.MaxFractionDigits(6)))
}

func (f figure) String() string { return f.metric + " " + format(f.value) }

// figures holds the same metrics in the same order for every run of a side in a case, the main one first.
type figures []figure

// brief is the main figure, and a JVM's share of compiling, which shows whether it had warmed up.
func (all figures) brief() figures {
	return slices.DeleteFunc(slices.Clone(all), func(f figure) bool { return f != all[0] && (f.metric != "jit_share" || f.value == 0) })
}

type result struct {
	caseName, side string
	figures        figures
}

// find returns one side's figure.
func find(results []result, side, metric string) (float64, bool) {
	for _, r := range results {
		if i := slices.IndexFunc(r.figures, func(f figure) bool { return f.metric == metric }); i >= 0 && r.side == side {
			return r.figures[i].value, true
		}
	}
	return 0, false
}

func medians(runs []figures) figures {
	middle := slices.Clone(runs[0])
	for i := range middle {
		var values []float64
		for _, run := range runs {
			values = append(values, run[i].value)
		}
		slices.Sort(values)
		middle[i].value = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return middle
}

// printCase prints a column for each side, and then the targets.
func printCase(w io.Writer, c benchCase, results []result) error {
	if len(results) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(label string, cell func(result) string) {
		fmt.Fprintf(table, "%s\t", label)
		for _, r := range results {
			fmt.Fprintf(table, "%s\t", cell(r))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table)
	row(c.name, func(r result) string { return r.side })
	printed := map[string]bool{}
	for _, of := range results {
		for _, f := range of.figures {
			if !printed[f.metric] {
				printed[f.metric] = true
				row(f.metric, func(r result) string {
					if value, found := find(results, r.side, f.metric); found {
						return format(value)
					}
					return "-"
				})
			}
		}
	}
	for _, t := range c.targets {
		fmt.Fprintln(table, t.verdict(results))
	}
	return table.Flush()
}
