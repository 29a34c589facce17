package main

import (
	"fmt"
	"path/filepath"
)

// app is the program whose handler gets the records: from the sidecar's stream,
// from a Kafka client of its own, or by webhook.
type app struct {
	language appLanguage
	// role is the flag that tells the language's program what to be.
	role string
	// untuned leaves gRPC and Go's collector at their defaults.
	untuned bool
	// settings repeats, for the report, what the program sets.
	settings string
}

type appLanguage int

const (
	golang appLanguage = iota
	python
	node
)

var (
	goClient = app{role: "client", settings: "Our Go client: its defaults, and `GOGC=400`"}
	plainApp = app{
		role: "stream", untuned: true,
		settings: "Plain client: the generated Go client with the defaults of gRPC and Go. One goroutine calls `Receive`, and another `Ack`",
	}
	tunedApp = app{
		role:     "stream",
		settings: "Tuned client, where a stream names no other: the plain one with `fastcodec`, fixed windows of 4 MiB, a read buffer of 256 KiB and `GOGC=400`",
	}
	pollApp = app{
		role: "poll",
		settings: "Poll loop: confluent-kafka-go with `fetch.queue.backoff.ms=10`, `fetch.wait.max.ms=100`, `enable.auto.offset.store=false`, " +
			"`auto.commit.interval.ms=1000` and `GOGC=400`; it stores offsets after every 1,000 records. " +
			"Avro goes through its `avrov3` deserializer into a struct, and then through `encoding/json`. " +
			"The transactional loop commits every 100 ms, with `linger.ms=5`, `retry.backoff.ms=10` and no delivery reports",
	}
	receiver = app{role: "receive", settings: "Webhook receiver: `net/http`; it reads each body in full, decodes no JSON and answers 204"}

	pythonClient    = app{language: python, role: "client", settings: "Our Python client: its defaults"}
	pythonConfluent = app{language: python, role: "confluent", settings: "confluent-kafka for Python: `consume(500)`, tuned like the poll loop"}

	nodeClient    = app{language: node, role: "client", settings: "Our TypeScript client: its defaults"}
	nodeKafkaJS   = app{language: node, role: "kafkajs", settings: "KafkaJS: `eachBatch`"}
	nodeConfluent = app{language: node, role: "confluent", settings: "Confluent's client for Node: `eachBatch`, tuned like the poll loop"}
)

// appCommand is the command line of the trial's app, without what it connects to.
// The programs in Python and Node only count records, so they have fewer flags.
func (r *attempt) appCommand() []string {
	t := r.trial
	a := t.handlerApp()
	counting := []string{"--role=" + a.role, fmt.Sprint("--records=", r.shape.records)}
	switch a.language {
	case python:
		return append([]string{r.pythonProgram(), filepath.Join(r.source, "python", "app.py")}, counting...)
	case node:
		return append([]string{"node", filepath.Join(r.source, "node", "app.mjs")}, counting...)
	default:
		command := append([]string{r.program("app")}, counting...)
		return append(append(command, r.outputFlags("--output=")...),
			fmt.Sprint("--untuned=", a.untuned), fmt.Sprint("--ack-every=", t.ackEvery),
			fmt.Sprint("--warm-up=", int(float64(t.warmUp)*r.scale)), fmt.Sprint("--every=", t.every), fmt.Sprint("--fail-every=", t.failEvery),
			fmt.Sprint("--handler=", t.handler), fmt.Sprint("--latency=", t.load == paced), fmt.Sprint("--subscriptions=", t.subscriptions))
	}
}

func (o options) pythonProgram() string { return filepath.Join(o.dir, "python", "bin", "python") }

// handlerApp is the app that the trial names, or else the usual one for its contender.
func (t *trial) handlerApp() app {
	switch {
	case t.app != app{}:
		return t.app
	case t.contender == sidecarStream:
		return tunedApp
	case t.contender == pollLoop:
		return pollApp
	}
	return receiver
}
