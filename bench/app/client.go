package main

import (
	"context"
	"errors"

	"github.com/kafkasidecar/kafka-sidecar/bench/tally"
	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

var errPlanned = errors.New("the partner is down")

// client uses the Go client with its defaults.
func client(ctx context.Context, o options, count *tally.Tally) error {
	return sidecar.Consume(ctx, func(_ context.Context, record *sidecar.Record) error {
		if !count.Handle(record.Value) {
			return errPlanned
		}
		return nil
	}, sidecar.WithAddress(o.addr))
}
