package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A line is one figure in a file of JSON Lines.
type line struct {
	Case   string  `json:"case"`
	Side   string  `json:"side"`
	Metric string  `json:"metric"`
	Value  float64 `json:"value"`
}

func readLines(path string) (results []result, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for lines := json.NewDecoder(bytes.NewReader(text)); ; {
		var l line
		if err := lines.Decode(&l); errors.Is(err, io.EOF) {
			return results, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s is not a file of figures: %w", path, err)
		}
		next := result{caseName: l.Case, side: l.Side}
		i := slices.IndexFunc(results, next.replaces)
		if i < 0 {
			i, results = len(results), append(results, next)
		}
		results[i].figures = append(results[i].figures, figure{l.Metric, l.Value})
	}
}

func (r result) replaces(old result) bool { return r.caseName == old.caseName && r.side == old.side }

// mergeLines puts results in a file, in place of what it has for the same case and side.
func mergeLines(path string, results []result) error {
	all, err := readLines(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, r := range results {
		if i := slices.IndexFunc(all, r.replaces); i >= 0 {
			all[i] = r
		} else {
			all = append(all, r)
		}
	}
	var text bytes.Buffer
	for _, r := range all {
		for _, f := range r.figures {
			if err := json.NewEncoder(&text).Encode(line{r.caseName, r.side, f.metric, rounded(f.value)}); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
