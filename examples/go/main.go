// Command go takes orders from the sidecar, with the Go client.
//
//	go -C examples/go run .
//
// KAFKA_SIDECAR_ADDRESS names a sidecar that is not at 127.0.0.1:7070.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

// handle is the app's own work. It must be safe to repeat for one record id.
// Returning nil acknowledges the record, and an error has it retried.
func handle(_ context.Context, record *sidecar.Record) error {
	var order any
	if err := record.JSON(&order); err != nil {
		return err
	}
	fmt.Println("handling", record.ID)
	time.Sleep(100 * time.Millisecond) // Stands for a call to a database.
	return nil
}

func main() {
	if err := sidecar.Run(handle); err != nil {
		log.Fatal(err)
	}
}
