// Package operate tests configuring and operating a sidecar: settings, security,
// admin commands, logs, telemetry, "sidecar demo" and "sidecar dev".
package operate

import (
	"os"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestMain(m *testing.M) { os.Exit(bed.Main(m)) }
