package dev

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/kafkasidecar/kafka-sidecar/internal/peek"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

const reportVersion = 1

// Report is what became of a run's records. Its JSON is public.
type Report struct {
	// Version is set when the report is written.
	Version int `json:"version"`
	// OK goes with exit code 0, and Error with any other.
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
	// Counts are over all subscriptions.
	Counts
	Subscriptions []SubscriptionReport `json:"subscriptions"`
	// Published is by topic, partition and offset, and decoded where the sidecar encoded it.
	Published []peek.Line `json:"published"`
}

// Counts are of the records in the topics that are read. One that two subscriptions read counts twice.
type Counts struct {
	Records      int64 `json:"records"`
	Acked        int64 `json:"acked"`
	Filtered     int64 `json:"filtered"`
	DeadLettered int64 `json:"deadLettered"`
	Parked       int64 `json:"parked"`
	Left         int64 `json:"left"`
}

func (c *Counts) add(other Counts) {
	c.Records += other.Records
	c.Acked += other.Acked
	c.Filtered += other.Filtered
	c.DeadLettered += other.DeadLettered
	c.Parked += other.Parked
	c.Left += other.Left
}

// SubscriptionReport is one subscription's part.
type SubscriptionReport struct {
	Name string `json:"name"`
	Counts
	Failures []Failure `json:"failures"`
	// Problems say why records are left, where no record is at fault.
	Problems []string `json:"problems"`
}

// The outcomes of a Failure.
const (
	deadLettered = "dead_lettered"
	parked       = "parked"
	failing      = "failing"
)

// Failure is a record that the app did not get through.
type Failure struct {
	Outcome   string `json:"outcome"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset,string"`
	Attempts  int32  `json:"attempts"`
	// Reason may quote the app.
	Reason string `json:"reason"`
}

// judge returns nil only if there were records, every one was acknowledged or filtered,
// and nothing else went wrong.
func (r *Report) judge(ending error) error {
	// An ack whose outputs were refused counts as both acknowledged and dead-lettered.
	unfinished := r.DeadLettered + r.Parked + r.Left
	switch {
	case r.Records == 0:
		return errors.Join(ending, errors.New("there were no records"))
	case unfinished == 0 && errors.Is(ending, errAppLeft):
		return nil
	case unfinished == 0:
		return ending
	}
	err := fmt.Errorf("%d of %s did not get through", min(unfinished, r.Records), countRecords(r.Records))
	if ending != nil {
		return fmt.Errorf("%w, and %w", ending, err)
	}
	return err
}

func (s *session) writeReport(report *Report) error {
	if s.ReportFile == "" {
		return nil
	}
	report.Version = reportVersion
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	// Escaping would change a value that is given as it is.
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(report)
	if err == nil {
		err = os.WriteFile(s.ReportFile, telemetry.PrintableJSON(document.Bytes()), 0o666)
	}
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}
