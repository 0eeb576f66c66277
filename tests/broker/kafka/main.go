// Kafka runs a real single-node Apache Kafka on loopback until Ctrl-C or, given a command, for as
// long as that command runs with WADI_TEST_BROKERS set to the broker's address.
//
//	kafka [-version 3.9.1] [-port 9092] [-transaction-version 1] [command [argument...]]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/wadi-streams/wadi/tests/broker"
)

func main() {
	var config broker.Config
	flag.IntVar(&config.Port, "port", 0, "the loopback port for clients (default: a free one)")
	flag.IntVar(&config.TransactionVersion, "transaction-version", 0, "Kafka's transaction protocol, 1 or 2 (default: the release's newest)")
	flag.StringVar((*string)(&config.Version), "version", "", "the Kafka release, 2.8.0 or later (default: the one in tests/peer/pom.xml)")
	flag.Parse()
	if err := run(config, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "kafka:", err)
		os.Exit(1)
	}
}

func run(config broker.Config, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	fmt.Println("Starting Apache Kafka. The first run also fetches its jars.")
	b, err := broker.Start(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Stop()) }()
	fmt.Println("Kafka is ready at", b.Addr())

	if len(command) == 0 {
		fmt.Println("Ctrl-C stops it and removes its data.")
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "WADI_TEST_BROKERS="+b.Addr())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	return nil
}
