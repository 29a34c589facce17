package app

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

func (a *app) serveWebhook(ctx context.Context) error {
	server := &http.Server{Addr: a.Webhook, Handler: a, ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	_ = server.Shutdown(grace) // Requests that take longer are cut, as in a real pod.
	return nil
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := a.events.now()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	// A stall is timed from here, so that a sidecar that sends slowly cannot cause one.
	read := time.Now()
	p, recordIDs := readRequest(r.Header, body)
	a.note(p, arrived)
	pl := a.plan(p)
	p.stalled = time.Since(read) >= a.AckDeadline/2
	switch pl.behaviour {
	case silent:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case twice, scattered, durable:
		w.WriteHeader(http.StatusAccepted)
		go a.answer(p, pl)
		return
	default:
		a.work(pl)
	}
	bad := slices.Concat(pl.failed, pl.rejected)
	a.noteStatus(p, check.Ack, pl.good)
	a.noteStatus(p, check.Nack, bad)
	switch {
	case len(bad) == 0:
		a.keep(p, pl)
	case recordIDs != nil:
		listFailures(w, recordIDs, bad)
	case len(pl.rejected) > 0:
		w.WriteHeader(http.StatusUnprocessableEntity)
	default:
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (a *app) noteStatus(p *delivery, verb check.Verb, indexes []int) {
	if len(indexes) > 0 {
		a.events.write(entry{Of: p.line, Verdict: &check.Verdict{At: a.events.now(), Verb: verb, Indexes: indexes, Status: true, Stalled: p.stalled}})
	}
}

// readRequest returns record ids only for the batch format.
func readRequest(header http.Header, body []byte) (p *delivery, recordIDs []string) {
	p = &delivery{}
	if !strings.HasPrefix(header.Get("Content-Type"), "application/cloudevents-batch") {
		p.Partition = check.Partition{Topic: header.Get("Kafka-Topic"), Index: int32(numberIn(header.Get("Kafka-Partition")))}
		p.Redriven = header.Get("Sidecar-Redriven") != ""
		p.add(body, numberIn(header.Get("Kafka-Offset")), header.Get("Sidecar-Ack-Id"))
		return p, nil
	}
	var events []struct {
		ID        string          `json:"id"`
		Topic     string          `json:"kafkatopic"`
		Partition int32           `json:"kafkapartition"`
		Offset    int64           `json:"kafkaoffset,string"`
		AckID     string          `json:"sidecarackid"`
		Redriven  json.RawMessage `json:"sidecarredriven"`
		Data      json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(body, &events); err != nil || len(events) == 0 {
		log.Fatalf("the batch %.200q cannot be read: %v", body, err)
	}
	for _, e := range events {
		p.Partition, recordIDs = check.Partition{Topic: e.Topic, Index: e.Partition}, append(recordIDs, e.ID)
		p.add(e.Data, e.Offset, e.AckID)
		p.Redriven = e.Redriven != nil
	}
	return p, recordIDs
}

func listFailures(w http.ResponseWriter, recordIDs []string, bad []int) {
	var failed []map[string]string
	for _, i := range bad {
		failed = append(failed, map[string]string{"id": recordIDs[i]})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"failed": failed}) // The sidecar may have hung up.
}
