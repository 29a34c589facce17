package main

import (
	"slices"
	"time"
)

// contender is the program that takes records from Kafka to the app.
type contender int

const (
	sidecarStream contender = iota
	sidecarWebhook
	// pollLoop is a Kafka client inside the app.
	pollLoop
	camel
	daprComponent
	bareClient
)

func (c contender) isSidecar() bool { return c == sidecarStream || c == sidecarWebhook }

// load is how the records come.
type load int

const (
	// backlog is a topic that was filled beforehand.
	backlog load = iota
	// paced is a producer that writes during the run.
	paced
	// idle is nothing after one record for each partition.
	idle
	// invented is records that the contender makes up without Kafka.
	invented
)

// trial is one contender doing one kind of work.
type trial struct {
	name, label string
	contender   contender
	// app is needed only if it is not the contender's usual one.
	app   app
	load  load
	topic shape
	// warmUp is how many of the topic's records are not timed.
	warmUp int
	// sidecarFlags are all that differs from the defaults.
	sidecarFlags []string
	handler      time.Duration
	ackEvery     int
	// every is how many of the topic's records go to one that reaches the app.
	every int
	// failEvery is how many of them go to one that the app always fails.
	failEvery int
	// publishes has the app write a copy of each record, exactly once.
	publishes bool
	// subscriptions, if set, is how many groups the sidecar reads the topic in.
	subscriptions int
	// distant puts the broker a roundTrip away.
	distant bool
	// released runs the first release in place of the sidecar under test.
	released    bool
	warmsBroker bool
}

// isOurs tells whether the trial runs the sidecar under test.
func (t *trial) isOurs() bool { return t.contender.isSidecar() && !t.released }

// addWarmUp puts untimed records in front of the trial's own.
func (t *trial) addWarmUp(records int) {
	t.warmUp += records
	t.topic.records += records
}

const (
	kib       = 1024
	pacedRate = 1000
	// idleTime holds one of the commits that renew an idle position.
	idleTime = 20 * time.Second
	// settleTime lets the first commits reach the checkpoint topic, and be read back.
	settleTime  = 7 * time.Second
	keyedAtOnce = 100
)

var (
	smallValues = shape{partitions: 12, size: 100, records: 2_000_000}
	longBacklog = shape{partitions: 12, size: kib, records: 1_500_000}
	// shortBacklog is still more than twice the default --memory.
	shortBacklog  = shape{partitions: 12, size: kib, records: longBacklog.records / 10}
	onePartition  = shape{partitions: 1, size: kib, records: 30_000}
	avroOrders    = shape{partitions: 12, size: kib, records: 500_000, avro: true}
	skewed        = shape{partitions: 12, empty: 11, size: kib, records: 500_000}
	mediumBacklog = shape{partitions: 12, size: kib, records: 500_000}
	live          = shape{partitions: 12, size: kib, records: 6 * pacedRate}

	keyedFlags = []string{"--ordering=key", "--max-in-flight=100"}

	parkingFlags = []string{"--ordering=key", "--retry-delays=1h"}
)

var (
	client100 = &trial{name: "client-100", label: "Sidecar, our Go client, 100 B", app: goClient, topic: smallValues}
	plain100  = &trial{name: "plain-100", label: "Sidecar, plain client, 100 B", app: plainApp, topic: smallValues}
	poll100   = &trial{name: "poll-100", label: "Poll loop, 100 B", contender: pollLoop, topic: smallValues}

	client1K   = &trial{name: "client-1k", label: "Sidecar, our Go client, 1 KiB", app: goClient, topic: longBacklog}
	plain1K    = &trial{name: "plain-1k", label: "Sidecar, plain client, 1 KiB", app: plainApp, topic: longBacklog}
	stream1K   = &trial{name: "stream-1k", label: "Sidecar, tuned client, 1 KiB", topic: longBacklog}
	released1K = &trial{name: "released-1k", label: "First release, plain client, 1 KiB", app: plainApp, topic: longBacklog, released: true}
	poll1K     = &trial{name: "poll-1k", label: "Poll loop, 1 KiB", contender: pollLoop, topic: longBacklog, warmsBroker: true}

	clientSkewed = &trial{name: "client-skewed", label: "Sidecar, our Go client, one busy partition", app: goClient, topic: skewed}
	plainSkewed  = &trial{name: "plain-skewed", label: "Sidecar, plain client, one busy partition", app: plainApp, topic: skewed}
	pollSkewed   = &trial{name: "poll-skewed", label: "Poll loop, one busy partition", contender: pollLoop, topic: skewed}

	clientDistant = &trial{name: "client-distant", label: "Sidecar, our Go client, 50 ms away", app: goClient, topic: mediumBacklog, distant: true}
	pollDistant   = &trial{name: "poll-distant", label: "Poll loop, 50 ms away", contender: pollLoop, topic: mediumBacklog, distant: true}

	streamPython = &trial{name: "python", label: "Sidecar, our Python client", app: pythonClient, topic: mediumBacklog}
	pollPython   = &trial{name: "python-confluent", label: "confluent-kafka for Python", contender: pollLoop, app: pythonConfluent, topic: mediumBacklog}
	streamNode   = &trial{name: "typescript", label: "Sidecar, our TypeScript client", app: nodeClient, topic: mediumBacklog}
	pollKafkaJS  = &trial{name: "kafkajs", label: "KafkaJS", contender: pollLoop, app: nodeKafkaJS, topic: mediumBacklog}
	pollNode     = &trial{name: "node-confluent", label: "Confluent's client for Node", contender: pollLoop, app: nodeConfluent, topic: mediumBacklog}

	streamCollect = &trial{
		name: "stream-collect", label: "Sidecar, stream, an ack every 100,000", topic: longBacklog, ackEvery: 100_000,
		sidecarFlags: []string{"--max-in-flight=200000", "--max-open-batches=200000", "--memory=512MiB"},
	}
	streamWide = &trial{
		name: "stream-wide", label: "Sidecar, stream, 1,000 partitions",
		topic: shape{partitions: 1000, size: kib, records: longBacklog.records},
	}
	streamShort = &trial{name: "stream-short", label: "Sidecar, stream, a tenth of the backlog", topic: shortBacklog}

	streamAvro     = &trial{name: "stream-avro", label: "Sidecar, stream, Avro to JSON", topic: avroOrders, sidecarFlags: []string{"--decode=value"}}
	pollAvro       = &trial{name: "poll-avro", label: "Poll loop, Avro to JSON", contender: pollLoop, topic: avroOrders}
	streamFiltered = &trial{
		name: "stream-filtered", label: "Sidecar, stream, 99 % filtered out", topic: longBacklog, every: rareEvery,
		sidecarFlags: []string{`--filter=headers.source=="callback"`},
	}

	streamExactlyOnce = &trial{
		name: "stream-exactly-once", label: "Sidecar, stream, an output for each record", topic: mediumBacklog, publishes: true,
		sidecarFlags: []string{"--exactly-once"},
	}
	pollExactlyOnce = &trial{
		name: "poll-exactly-once", label: "Transactional poll loop", contender: pollLoop, topic: mediumBacklog, publishes: true, warmsBroker: true,
	}

	webhookOrdered   = &trial{name: "webhook-ordered", label: "Sidecar, webhook, partition order", contender: sidecarWebhook, topic: shortBacklog}
	daprOrdered      = &trial{name: "dapr", label: "Dapr's Kafka component, bare post", contender: daprComponent, topic: shortBacklog}
	camelOrdered     = &trial{name: "camel", label: "Apache Camel", contender: camel, topic: shortBacklog}
	webhookUnordered = &trial{
		name: "webhook-unordered", label: "Sidecar, webhook, unordered", contender: sidecarWebhook, topic: shortBacklog,
		sidecarFlags: []string{"--ordering=none"},
	}
	barePosts    = &trial{name: "bare", label: "Bare net/http client, no Kafka", contender: bareClient, load: invented, topic: shortBacklog}
	webhookBatch = &trial{
		name: "webhook-batch", label: "Sidecar, webhook, batches", contender: sidecarWebhook,
		topic: mediumBacklog, sidecarFlags: []string{"--webhook-format=batch"},
	}

	streamKeyed = &trial{
		name: "stream-keyed", label: "Sidecar, stream, key order, 10 ms", topic: onePartition,
		sidecarFlags: keyedFlags, handler: 10 * time.Millisecond,
	}
	webhookKeyed = &trial{
		name: "webhook-keyed", label: "Sidecar, webhook, key order, 10 ms", contender: sidecarWebhook, topic: onePartition,
		sidecarFlags: keyedFlags, handler: 10 * time.Millisecond,
	}

	clientPaced = &trial{name: "client-paced", label: "Sidecar, our Go client, 1,000 a second", app: goClient, load: paced, topic: live, warmUp: pacedRate}
	pollPaced   = &trial{
		name: "poll-paced", label: "Poll loop, 1,000 a second", contender: pollLoop, load: paced, topic: live, warmUp: pacedRate,
		warmsBroker: true,
	}

	idleOne  = &trial{name: "idle", label: "Sidecar, idle", load: idle, topic: shape{partitions: 12, size: kib}}
	idleMany = &trial{
		name: "idle-subscriptions", label: "Sidecar, idle, 50 subscriptions", load: idle, topic: idleOne.topic, subscriptions: 50,
		// The least that so many subscriptions accept.
		sidecarFlags: []string{"--memory=200MiB"},
	}
	idleWide = &trial{name: "idle-partitions", label: "Sidecar, idle, 3,000 partitions", load: idle, topic: shape{partitions: 3000, size: kib}}
)

var (
	streamHealthy, streamFailing = parkingTrials(trial{
		name: "stream-parking", label: "Sidecar, stream, parking on", topic: mediumBacklog, sidecarFlags: parkingFlags,
	})
	webhookHealthy, webhookFailing = parkingTrials(trial{
		name: "webhook-parking", label: "Sidecar, webhook, parking on", contender: sidecarWebhook, topic: shortBacklog, sidecarFlags: parkingFlags,
	})
	streamSlowHealthy, streamSlowFailing   = parkingTrials(withParking(*streamKeyed))
	webhookSlowHealthy, webhookSlowFailing = parkingTrials(withParking(*webhookKeyed))
)

// withParking also doubles the records, so that the first failures' back-offs are a small part of the run.
func withParking(t trial) trial {
	t.name, t.label, t.topic = t.name+"-parking", t.label+", parking on", t.topic.scaled(2)
	t.sidecarFlags = append(slices.Clone(t.sidecarFlags), "--retry-delays=1h")
	return t
}

// parkingTrials returns two that differ only in whether the app fails some records.
func parkingTrials(t trial) (healthy, failing *trial) {
	t.topic.loneKeys = true
	withFailures := t
	withFailures.name, withFailures.label, withFailures.failEvery = t.name+"-failing", t.label+", 1 % failing", failEvery
	return &t, &withFailures
}

// peerSettings repeats, for the report, what the programs that post set.
var peerSettings = map[contender]string{
	camel: "Apache Camel: `consumersCount=12`, `maxPollRecords=2000`, `autoCommitEnable=false`, `allowManualCommit=true`, `breakOnFirstError=true`, " +
		"unlimited redelivery, a commit after each poll; values stay bytes, no headers are mapped, no stream caching; `-XX:+UseParallelGC`",
	daprComponent: "Dapr's Kafka component: `pubsub/kafka` as a library with `initialOffset=oldest` and `consumeRetryEnabled=true`, posting with `net/http` " +
		"on kept-alive connections. It is a floor for Dapr's cost, since Dapr's runtime is left out",
	bareClient: "Bare client: 64 requests at once on kept-alive connections, with no header but the content type",
}
