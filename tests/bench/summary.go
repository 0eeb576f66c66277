package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
)

const (
	reportCommand = "report"
	// meanTarget is for the geometric mean, over all throughput cases, of Wadi's lead over the tuned side.
	meanTarget = 3
)

// report prints the throughput table and the verdicts for a file of figures, and draws their chart.
func report(figuresPath, chartPath string) error {
	results, err := readLines(figuresPath)
	if err != nil {
		return err
	}
	rows := throughputRows(results)
	if len(rows) == 0 {
		return fmt.Errorf("%s has no throughput case: run make bench OUT=%[1]s", figuresPath)
	}
	printTable(os.Stdout, rows)
	fmt.Println()
	for _, c := range cases {
		for _, t := range c.targets {
			if own := ofCase(results, c); len(own) > 0 {
				fmt.Printf("%-12s %s\n", c.name, t.verdict(own))
			}
		}
	}
	fmt.Printf("%-12s %s\n", "all", meanVerdict(rows))
	chart, err := os.Create(chartPath)
	if err != nil {
		return err
	}
	return errors.Join(drawChart(chart, rows), chart.Close())
}

func ofCase(results []result, c benchCase) []result {
	return slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.caseName != c.name })
}

// A row is one throughput case's results.
type row struct {
	name    string
	results []result
}

func throughputRows(results []result) (rows []row) {
	for _, c := range throughputCases {
		if own := ofCase(results, c); len(own) > 0 {
			rows = append(rows, row{c.name, own})
		}
	}
	return rows
}

// figure is NaN if it was not measured, and so is all that is worked out from it.
func (r row) figure(s side, metric string) float64 {
	if value, found := find(r.results, s.name, metric); found {
		return value
	}
	return math.NaN()
}

func (r row) lead(over side) float64 { return r.figure(wadiSide, perCPU) / r.figure(over, perCPU) }

// meanLead is the geometric mean, which needs every throughput case.
func meanLead(rows []row, over side) float64 {
	if len(rows) < len(throughputCases) {
		return math.NaN()
	}
	var logs float64
	for _, r := range rows {
		logs += math.Log(r.lead(over))
	}
	return math.Exp(logs / float64(len(rows)))
}

func meanVerdict(rows []row) string {
	mean := meanLead(rows, tuned)
	return verdict(fmt.Sprintf("geometric mean of %s at least %dx tuned", perCPU, meanTarget), mean, !math.IsNaN(mean), mean >= meanTarget)
}

// cell gives three digits, which is more than a run repeats to.
func cell(value float64, unit string) string {
	if math.IsNaN(value) {
		return "-"
	}
	scale := math.Pow(10, max(0, math.Floor(math.Log10(value))-2))
	if value >= 100 {
		value = math.Round(value/scale) * scale
	}
	return format(value) + unit
}

func printTable(w io.Writer, rows []row) {
	line := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	line("Records per CPU-second", "Wadi", "Shipped", "Tuned", "Over shipped", "Over tuned", "Peak MiB: Wadi, shipped, tuned")
	fmt.Fprintln(w, "|---|--:|--:|--:|--:|--:|--:|")
	for _, r := range rows {
		each := func(metric string) (cells []string) {
			for _, s := range compared {
				cells = append(cells, cell(r.figure(s, metric), ""))
			}
			return cells
		}
		line(slices.Concat([]string{"`" + r.name + "`"}, each(perCPU),
			[]string{cell(r.lead(shipped), "x"), cell(r.lead(tuned), "x"), strings.Join(each("peak_rss_mib"), " / ")})...)
	}
	line("Geometric mean", "", "", "", cell(meanLead(rows, shipped), "x"), cell(meanLead(rows, tuned), "x"), "")
}
