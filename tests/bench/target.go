package main

import "fmt"

// A target bounds one of Wadi's figures, by a constant or by a multiple of another figure.
type target struct {
	metric string
	floor  bool
	factor float64
	// The other figure, if there is one.
	ofSide, ofMetric string
}

func atLeast(metric string, times float64, of side) target {
	return target{metric: metric, floor: true, factor: times, ofSide: of.name, ofMetric: metric}
}

func atMost(metric string, times float64, of side) target {
	return target{metric: metric, factor: times, ofSide: of.name, ofMetric: metric}
}

func atMostOwn(metric string, times float64, other string) target {
	return target{metric: metric, factor: times, ofSide: wadiSide.name, ofMetric: other}
}

func limit(metric string, most float64) target { return target{metric: metric, factor: most} }

func (t target) verdict(results []result) string {
	bound, unit := "at most", ""
	if t.floor {
		bound = "at least"
	}
	got, measured := find(results, wadiSide.name, t.metric)
	if t.ofSide != "" {
		unit = "x " + t.ofSide
		if t.ofMetric != t.metric {
			unit = "x " + t.ofMetric
		}
		other, found := find(results, t.ofSide, t.ofMetric)
		got, measured = got/other, measured && found
	}
	wish := fmt.Sprintf("%s %s %s%s", t.metric, bound, format(t.factor), unit)
	return verdict(wish, got, measured, (t.floor && got >= t.factor) || (!t.floor && got <= t.factor))
}

func verdict(wish string, got float64, measured, met bool) string {
	switch {
	case !measured:
		return "not run  " + wish
	case met:
		return fmt.Sprintf("met      %s: it is %s", wish, format(got))
	}
	return fmt.Sprintf("MISSED   %s: it is %s", wish, format(got))
}
