// Command sidecar holds a Kafka consumer and pushes its records to an app.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
)

func main() {
	err := execute(untilSignal(), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "sidecar:", err)
	}
	os.Exit(exit.Code(err))
}

// untilSignal returns a context that the first SIGTERM or SIGINT cancels. The
// second ends the process at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "sidecar: stopped at once by a second signal; records that were not committed will come again")
		os.Exit(1)
	}()
	return ctx
}
