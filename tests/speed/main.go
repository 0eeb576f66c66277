// Command speed is the function that this folder's benchmarks run. SPEED_APP names one app of the catalogue.
//
//	make speed                                    # everything
//	make speed BENCH='Function/^count$/skewed'    # as go test's -bench
//	make speed BENCH=Function/sliding PROFILE=dir # and a CPU profile of each sandbox
//
// The figures are CPU nanoseconds per input record. Every run's outputs are checked against a model.
package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/wadi-streams/wadi/function"
)

func main() {
	chosen, found := catalogue[os.Getenv("SPEED_APP")]
	if !found {
		log.Fatal("set SPEED_APP to the name of an app in the catalogue")
	}
	if prefix := os.Getenv("SPEED_PROFILE"); prefix != "" && os.Getenv("AWS_LAMBDA_RUNTIME_API") != "" {
		profile(fmt.Sprintf("%s.%d.pprof", prefix, os.Getpid()))
	}
	function.Start(chosen.app())
}

// profile records until SIGUSR1, and then exits.
func profile(path string) {
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGUSR1)
	go func() {
		<-stop
		pprof.StopCPUProfile()
		os.Exit(0)
	}()
}
