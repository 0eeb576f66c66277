package topology

import (
	"bytes"
	"encoding/json"
)

// Described finds the topology in what a program printed when asked to describe itself. Lines of its own may come first.
func Described(output []byte) (t Topology, found bool) {
	output = bytes.TrimSpace(output)
	err := json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], &t)
	return t, err == nil && t.App != ""
}
