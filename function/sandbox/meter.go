package sandbox

import (
	"syscall"
	"time"

	"github.com/wadi-streams/wadi/function/worker"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// What Lambda gives a sandbox.
const (
	memoryPerCPU       = 1769 << 20
	networkBytesPerSec = 78e6
)

// meter measures the process against what Lambda gives a function of this memory.
func meter(fetcher *kafka.Fetcher, memoryBytes int64) worker.Meter {
	cpus := float64(memoryBytes) / memoryPerCPU
	return func() worker.Usage {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
		return worker.Usage{
			CPU:     time.Duration(float64(usage.Utime.Nano()+usage.Stime.Nano()) / cpus),
			Network: time.Duration(float64(fetcher.Fetched()) / networkBytesPerSec * float64(time.Second)),
		}
	}
}
