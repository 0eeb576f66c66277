package main

import (
	"bytes"
	"io"
)

// A countingLog passes on a run's log, an entry at a time, and counts the transactions that tasks' fences finished.
type countingLog struct {
	io.Writer
	tally *tally
}

func (l countingLog) Write(entry []byte) (int, error) {
	if bytes.Contains(entry, []byte("Kafka had committed in part")) {
		l.tally.add(met, "finished-halves", 1)
	}
	return l.Writer.Write(entry)
}
