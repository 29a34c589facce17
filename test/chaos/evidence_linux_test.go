package chaos

import (
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// keepEvidence puts the violations, the faults and the history beside the run's logs.
func (r *run) keepEvidence(violations []check.Violation) {
	bed.Must(r.t, os.WriteFile(filepath.Join(r.dir, "violations.txt"), fmt.Append(nil, violations), 0o600))
	var faults []byte
	for _, f := range r.history.Faults {
		faults = fmt.Appendf(faults, "%.3fs %v\n", f.From.Seconds(), f)
	}
	bed.Must(r.t, os.WriteFile(filepath.Join(r.dir, "faults.txt"), faults, 0o600))
	file, err := os.Create(filepath.Join(r.dir, "history.gob"))
	bed.Must(r.t, err)
	bed.Must(r.t, gob.NewEncoder(file).Encode(&r.history))
	bed.Must(r.t, file.Close())
}

func recheck(t *testing.T, path string) []check.Violation {
	file, err := os.Open(path)
	bed.Must(t, err)
	defer file.Close()
	var history check.History
	bed.Must(t, gob.NewDecoder(file).Decode(&history))
	violations, _ := check.Check(&history)
	return violations
}
