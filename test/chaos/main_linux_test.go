// Package chaos runs sidecars, apps and Apache Kafka under seeded faults, records
// what happens and has package check judge it. Use make chaos, make chaos-publish,
// make chaos-mutants and make soak.
package chaos

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/app"
)

// appVariable makes the test binary an app, and holds that app's settings.
const appVariable = "CHAOS_APP"

var (
	seedCount   = flag.Int("seeds", 0, "run this many seeds of TestChaos")
	firstSeed   = flag.Int("seed", 1, "the first seed")
	faultSpan   = flag.Duration("span", 15*time.Second, "the time over which a seed's faults begin")
	roundCount  = flag.Int("rounds", 1, "how often in that time a seed has each fault that can repeat")
	totalsFile  = flag.String("totals", "", "a file that carries the totals of TestChaos from run to run")
	keepLogs    = flag.Bool("keep", false, "keep the logs of seeds that pass too")
	historyFile = flag.String("history", "", "run TestHistory on this history.gob")
	recordCount = flag.Int("records", 550_000, "the records to write over that time, unless each is a request")
	runMutants  = flag.Bool("mutants", false, "run TestMutants")
	soakSpan    = flag.Duration("soak", 0, "run TestSoak for this long")
)

func TestMain(m *testing.M) {
	settings, isApp := os.LookupEnv(appVariable)
	if !isApp {
		os.Exit(bed.Main(m))
	}
	var config app.Config
	err := json.Unmarshal([]byte(settings), &config)
	if err == nil {
		err = app.Run(config)
	}
	if err != nil {
		log.Fatal(err)
	}
}
