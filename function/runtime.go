package function

import (
	"os"
	"runtime/debug"
)

// tuneRuntime fits Go's runtime to the function's size, but for what the environment sets.
func tuneRuntime(memoryMB int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The limit is soft, and leaves out the program's own code.
		const codeMB = 40
		debug.SetMemoryLimit((memoryMB - codeMB) << 20 / 4 * 3)
	}
}
