package offsets

import (
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

func TestAnImportedOffsetIsOfTheTopicsCurrentGeneration(t *testing.T) {
	t.Parallel()
	e := recovery.Evidence{Identity: recovery.Identity{Generation: 2}, RecordsAt: map[int64]*record.Fingerprint{119: {Offset: 119}}}
	e.Log.End = 150
	target, err := row{position: &recovery.Position{Progress: record.ProgressAt(120)}}.byOffset(e)
	if err != nil {
		t.Fatal(err)
	}
	if want := e.At(120, 0).LogID(); target.LogID() != want {
		t.Errorf("the records' ids are made from %q, not %q", target.LogID(), want)
	}
	target.ResetID = "import"
	e.Stored.Reset = &target
	if d, err := recovery.Decide(e, recovery.Policy{}); err != nil || d.Cause != config.OperatorReset || d.Position.Offset != 120 {
		t.Errorf("the partition goes to %d for %s (%v)", d.Position.Offset, d.Cause, err)
	}
}
