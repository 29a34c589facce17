package redrive

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestRecordsThatWaitForAnAbsentAppSaySo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dispatcher := dispatch.New(dispatch.Settings{MaxInFlight: 1, MaxBatch: 1, Memory: 1 << 20}, nil)
		defer dispatcher.Close()
		records := map[record.Partition][]record.Record{{Topic: "refunds"}: {{Origin: &record.Origin{ID: "id"}}}}
		var obstacles []string
		errEnough := errors.New("enough")
		err := Deliverer{Dispatcher: dispatcher, DrainTimeout: time.Second}.Deliver(t.Context(), records, func(o Outcome) error {
			obstacles = append(obstacles, o.Obstacle)
			return errEnough
		})
		if !errors.Is(err, errEnough) || !strings.Contains(obstacles[0], "the app has not connected") {
			t.Errorf("told %q, and ended with %v", obstacles, err)
		}
	})
}
