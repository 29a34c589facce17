// Command conformance is the app that test/clients drives. Each record's value says what
// its handler does, and the handler prints when it starts and ends.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

type script struct {
	SleepMs          int
	FailUntilAttempt int
	RetryAfterMs     int
	Reject           *string
	Outputs          []struct {
		Topic string
		Key   *string
		JSON  json.RawMessage
	}
}

type line struct {
	Event     string  `json:"event"`
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Offset    int64   `json:"offset"`
	Key       *string `json:"key"`
	Attempt   int     `json:"attempt"`
	ID        string  `json:"id"`
	OK        *bool   `json:"ok,omitempty"`
}

func main() {
	concurrency := flag.Int("concurrency", 16, "handlers at once")
	ordering := flag.String("require-ordering", "", "partition, key or none")
	flag.Parse()
	if err := sidecar.Run(handle, sidecar.WithConcurrency(*concurrency), sidecar.RequireOrdering(sidecar.Ordering(*ordering))); err != nil {
		log.Fatal(err)
	}
}

func handle(ctx context.Context, record *sidecar.Record) error {
	report("start", record, nil)
	err := follow(ctx, record)
	report("end", record, new(err == nil))
	return err
}

func follow(ctx context.Context, record *sidecar.Record) error {
	var s script
	if err := record.JSON(&s); err != nil {
		return err
	}
	select {
	case <-time.After(time.Duration(s.SleepMs) * time.Millisecond):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if s.Reject != nil {
		return sidecar.Reject(errors.New(*s.Reject))
	}
	if record.Attempt < s.FailUntilAttempt {
		err := fmt.Errorf("failing until attempt %d", s.FailUntilAttempt)
		if s.RetryAfterMs > 0 {
			return sidecar.RetryAfter(time.Duration(s.RetryAfterMs)*time.Millisecond, err)
		}
		return err
	}
	for _, output := range s.Outputs {
		var key []byte
		if output.Key != nil {
			key = []byte(*output.Key)
		}
		if err := record.EmitJSON(output.Topic, key, output.JSON); err != nil {
			return err
		}
	}
	return nil
}

// report prints a line with one write, so that lines do not mix.
func report(event string, record *sidecar.Record, ok *bool) {
	l := line{Event: event, Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, Attempt: record.Attempt, ID: record.ID, OK: ok}
	if record.Key != nil {
		l.Key = new(string(record.Key))
	}
	if err := json.NewEncoder(os.Stdout).Encode(l); err != nil {
		log.Fatal(err)
	}
}
