package main

import (
	_ "embed"
	"io"
	"math"
	"text/template"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// drawChart draws a bar for each side of each case, all to one scale that starts at zero.
func drawChart(w io.Writer, rows []row) error {
	const top, barHeight, groupHeight, longest = 64, 13, 52, 520
	type bar struct {
		Side, Label string
		Y, Length   int
	}
	type group struct {
		Name, Lead string
		Y          int
		Bars       []bar
	}
	var fastest float64
	for _, r := range rows {
		for _, s := range compared {
			if rate := r.figure(s, perCPU); rate > fastest {
				fastest = rate
			}
		}
	}
	var groups []group
	for i, r := range rows {
		g := group{Name: r.name, Lead: cell(r.lead(tuned), "x"), Y: top + i*groupHeight}
		for j, s := range []side{wadiSide, tuned, shipped} {
			if rate := r.figure(s, perCPU); !math.IsNaN(rate) {
				g.Bars = append(g.Bars, bar{s.name, cell(rate, ""), j * barHeight, int(math.Round(rate / fastest * longest))})
			}
		}
		groups = append(groups, g)
	}
	chart, err := template.New("").Parse(chartTemplate)
	if err != nil {
		return err
	}
	return chart.Execute(w, map[string]any{"Height": top + len(rows)*groupHeight, "Groups": groups})
}
