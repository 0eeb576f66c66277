package main

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// family measures every descendant of the harness but the broker. Processes may come and go:
// the kernel adds the CPU time of one that has exited to its parent's account of its children.
type family struct {
	brokerPid int
	before    time.Duration
	peakRSS   uint64
}

// family starts measuring. Call it before launching the first process.
func (j job) family() (*family, error) {
	f := &family{brokerPid: j.brokerPid}
	start, err := f.Usage()
	f.before = start.cpu
	return f, err
}

// Usage returns the CPU time so far, and the largest sum yet of the living processes' peak RSS.
func (f *family) Usage() (usage, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return usage{}, err
	}
	type process struct {
		procfs.Proc
		stat procfs.ProcStat
	}
	var (
		ticks    int
		jit      time.Duration
		rss      uint64
		children = map[int][]process{}
	)
	for _, p := range all {
		stat, err := p.Stat()
		switch {
		case err != nil, p.PID == f.brokerPid: // an error means that it has just exited
		case p.PID == os.Getpid():
			ticks += stat.CUTime + stat.CSTime
		default:
			children[stat.PPID] = append(children[stat.PPID], process{p, stat})
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = append(queue[1:], children[queue[0].PID]...) {
		p := queue[0]
		ticks += int(p.stat.UTime+p.stat.STime) + p.stat.CUTime + p.stat.CSTime
		if p.stat.Comm == "java" {
			jit += compilerTime(p.PID)
		}
		if status, err := p.NewStatus(); err == nil {
			rss += status.VmHWM
		}
	}
	f.peakRSS = max(f.peakRSS, rss)
	return usage{cpu: time.Duration(ticks)*tick - f.before, jit: jit, peakRSS: f.peakRSS}, nil
}

func compilerTime(pid int) (total time.Duration) {
	threads, _ := procfs.AllThreads(pid) // fails only if it has just exited
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil && strings.Contains(stat.Comm, "CompilerThre") {
			total += time.Duration(stat.UTime+stat.STime) * tick
		}
	}
	return total
}

// usageOf measures one process, without its children.
func usageOf(pid int) (usage, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	status, statusErr := p.NewStatus()
	cpu, cpuErr := cpuTime(pid)
	return usage{cpu: cpu, peakRSS: status.VmHWM}, errors.Join(statusErr, cpuErr)
}

func cpuTime(pid int) (time.Duration, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := p.Stat()
	return time.Duration(stat.UTime+stat.STime) * tick, err
}

// loopbackBytes counts all traffic on the loopback interface, in both directions, with TCP's headers.
func loopbackBytes() (uint64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	devices, err := self.NetDev()
	return devices["lo"].TxBytes, err
}
