package main

import "testing"

func TestEachBugCanStillBePlanted(t *testing.T) {
	for _, b := range bugs {
		if _, err := b.plant("../../.."); err != nil {
			t.Errorf("%s: %v", b.name, err)
		}
	}
}
