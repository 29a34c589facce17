package retrytopic

import (
	"context"
	"os"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
)

// documents is a checkpoint topic in memory.
type documents struct {
	Checkpoints
	all []checkpoint.Document
}

func (d *documents) Sync(context.Context) error { return nil }

func (d *documents) Documents(...checkpoint.DocumentKind) ([]checkpoint.Document, <-chan struct{}) {
	return d.all, nil
}

func (d *documents) WriteDocuments(_ context.Context, written ...checkpoint.Document) error {
	d.all = append(d.all, written...)
	return nil
}

func TestRegistrationKeepsItsFormat(t *testing.T) {
	topic, stored := Topic{Name: "payouts.retries", ID: "q1Sh-9_ISia_zwGINzRvyQ", Partitions: 6}, &documents{}
	if err := (&Store{parts: Parts{Checkpoints: stored}}).register(t.Context(), topic); err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("testdata/registration-v1.json")
	if got := stored.all[0]; err != nil || got.Kind != "retry-topic" || string(got.Data)+"\n" != string(want) {
		t.Errorf("a stored format changed (%v): %s %s", err, got.Kind, got.Data)
	}
	if read, _ := Current(stored); read != topic {
		t.Errorf("it is read as %+v", read)
	}
}
