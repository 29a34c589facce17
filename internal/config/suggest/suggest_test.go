package suggest

import (
	"strings"
	"testing"
)

func TestOnlyANearNameIsSuggested(t *testing.T) {
	valid := strings.Fields("brokers group topic rate pprof recover ordering memory max-batch max-attempts dead-letter-topic drain-timeout log-level")
	for given, want := range map[string]string{
		"brokres": "brokers", "broker": "brokers", "topics": "topic", "gruop": "group", "maxBatch": "max-batch", "MAX_ATEMPTS": "max-attempts",
		"order": "ordering", "dead-leter": "dead-letter-topic", "timeout": "drain-timeout", "group-name": "group", "batch-max": "max-batch",
		"port": "", "verbose": "", "foo": "", "separate": "", "max-wait": "", "reset": "", "z": "", "": "", "--": "", "the-rate-of-exchange": "",
	} {
		if got := Nearest(given, valid); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}
