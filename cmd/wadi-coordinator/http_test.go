package main

import "testing"

func TestOnlyANamedHostLeavesLoopback(t *testing.T) {
	for address, want := range map[string]string{
		"8080": "127.0.0.1:8080", ":8080": "127.0.0.1:8080", "0.0.0.0:8080": "0.0.0.0:8080", "[::1]:80": "[::1]:80",
	} {
		if got := loopbackByDefault(address); got != want {
			t.Errorf("%s became %s, want %s", address, got, want)
		}
	}
}
