package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// profile runs until SIGUSR1. Meanwhile a file beside it holds this process's id.
func profile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGUSR1)
	go func() {
		<-stop
		pprof.StopCPUProfile()
		if err := errors.Join(file.Close(), os.Remove(path+".pid")); err != nil {
			log.Print(err)
		}
	}()
	return errors.Join(pprof.StartCPUProfile(file), os.WriteFile(path+".pid", fmt.Append(nil, os.Getpid()), 0o600))
}
