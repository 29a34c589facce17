// Package test drives the built sidecar from outside. Package bed says how to
// choose the broker and the binary.
package test

import (
	"os"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestMain(m *testing.M) { os.Exit(bed.Main(m)) }
