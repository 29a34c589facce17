package main

import (
	"fmt"
	"slices"
	"strings"
)

// row is what -rows picks: goals that are measured together.
type row struct {
	name  string
	goals []goal
}

// goalRows is the name that picks mainRows.
const goalRows = "goals"

const thePollLoop = "`Poll` loop in the app"

// mainRows compare the sidecar with a Kafka client inside the app, for every shape of load.
var mainRows = []row{
	{"client-100", []goal{ratio("Stream to our Go client, 100 B", thePollLoop, rate, client100, poll100).wants(atLeast, 2)}},
	{"client-1k", []goal{ratio("Stream to our Go client, 1 KiB", thePollLoop, rate, client1K, poll1K).wants(atLeast, 1.3)}},
	{"plain-100", []goal{ratio("`Receive` to the plain client, 100 B", thePollLoop, rate, plain100, poll100).wants(atLeast, 1.2)}},
	{"plain-1k", []goal{ratio("`Receive` to the plain client, 1 KiB", thePollLoop, rate, plain1K, poll1K).wants(atLeast, 1)}},
	{"client-skew", []goal{ratio("One busy partition of 12, our Go client", thePollLoop, rate, clientSkewed, pollSkewed).wants(atLeast, 1)}},
	{"plain-skew", []goal{ratio("One busy partition of 12, the plain client", thePollLoop, rate, plainSkewed, pollSkewed).wants(atLeast, 0.7)}},
	{"python", []goal{
		ratio("Stream to our Python client", "confluent-kafka's `consume(500)`", rate, streamPython, pollPython).wants(atLeast, 1),
	}},
	{"typescript", []goal{
		ratio("Stream to our TypeScript client", "The faster of KafkaJS and Confluent's client", rate, streamNode, pollKafkaJS, pollNode).wants(atLeast, 1),
	}},
	{"cpu", []goal{ratio("The sidecar's CPU for a 1 KiB record", "The first release", contenderCPU, plain1K, released1K).wants(atMost, 0.6)}},
	{"distant", []goal{ratio("Brokers 50 ms away", thePollLoop, rate, clientDistant, pollDistant).wants(atLeast, 0.8)}},
	{"dapr", []goal{
		ratio("Webhook in partition order", "Dapr's Kafka component, bare post", rate, webhookOrdered, daprOrdered).wants(atLeast, 1.1),
	}},
	{"latency", []goal{
		excess("Latency at 1,000 records a second, median", thePollLoop, medianLatency, clientPaced, pollPaced).wants(atMost, 0.3),
		excess("Latency at 1,000 records a second, p99", thePollLoop, p99Latency, clientPaced, pollPaced).wants(atMost, 2),
	}},
	{"idle", []goal{highest("Idle, one subscription, share of a core", "", coreShare, idleOne).wants(under, 0.5)}},
	{"idle-subscriptions", []goal{
		highest("Idle, 50 subscriptions, share of a core", "", coreShare, idleMany).wants(under, 8),
		highest("Idle, 50 subscriptions, threads", "", threads, idleMany).wants(under, 600),
		highest("Idle, 50 subscriptions, peak memory", "", memory, idleMany).wants(under, 160),
	}},
	{"idle-partitions", []goal{highest("Idle, 3,000 partitions, share of a core", "", coreShare, idleWide).wants(under, 3)}},
	{"memory", []goal{
		highest("Peak memory at full rate, the hungriest of these cases", "", memory,
			client100, client1K, plain100, plain1K, clientSkewed, plainSkewed, clientDistant, webhookOrdered).wants(under, 128),
	}},
}

var allRows = slices.Concat(mainRows, otherRows)

// otherRows are for single features and ways to deliver.
var otherRows = []row{
	{"tuned", []goal{ratio("`Receive` to the tuned client, 1 KiB", thePollLoop, rate, stream1K, poll1K).wants(atLeast, 1)}},
	{"collect", []goal{
		ratio("gRPC stream, an ack every 100,000 records", "An ack for each batch", rate, streamCollect, stream1K).wants(atLeast, 0.7),
	}},
	{"partitions", []goal{
		ratio("1,000 partitions, rate", "12 partitions", rate, streamWide, stream1K).wants(atLeast, 0.7),
		// Go's runtime starts a few threads more or fewer from run to run.
		excess("1,000 partitions, threads", "12 partitions", threads, streamWide, stream1K).wants(atMost, 3),
		highest("1,000 partitions, peak memory", "", memory, streamWide).wants(under, 128),
	}},
	{"backlog", []goal{
		ratio("Ten times the backlog, peak memory", "150 MB of backlog", memory, stream1K, streamShort).wants(atMost, 1.1),
	}},
	{"decode", []goal{
		addedRatio("Avro to JSON, the CPU that it adds", "Confluent's deserializer and `encoding/json`", contenderCPU,
			streamAvro, stream1K, pollAvro, poll1K).wants(atMost, 1).aiming(0.5),
		ratio("Avro to JSON, all CPU", "`Poll` loop that does the same", contenderCPU, streamAvro, pollAvro).wants(atMost, 1),
	}},
	{"filter", []goal{
		ratio("A filter on a header that excludes 99 %, records read", "No filter", rate, streamFiltered, stream1K).wants(atLeast, 1),
	}},
	{"exactly-once", []goal{
		ratio("An output for each record, exactly once, 1 KiB", "Transactional loop in the app", rate, streamExactlyOnce, pollExactlyOnce).
			wants(atLeast, 0.8).aiming(1),
	}},
	{"camel", []goal{
		ratio("Webhook, partition order", "Apache Camel", rate, webhookOrdered, camelOrdered).wants(atLeast, 1.5),
	}},
	{"unordered", []goal{
		ratio("Webhook, unordered", "Bare `net/http` client", rate, webhookUnordered, barePosts).wants(atLeast, 0.75).aiming(0.9),
	}},
	{"batch", []goal{
		ratio("Webhook, batches", "A record a request", rate, webhookBatch, webhookOrdered).wants(atLeast, 5),
	}},
	{"keyed", []goal{
		highest("Key order, 10 ms handler, stream", "100 ÷ the handler's time", shareOfIdeal, streamKeyed).wants(atLeast, 90),
		highest("Key order, 10 ms handler, webhook", "100 ÷ the handler's time", shareOfIdeal, webhookKeyed).wants(atLeast, 90),
	}},
	{"parking", []goal{
		ratio("1 % of the records fail, 10 ms handler, stream", "None fails", rate, streamSlowFailing, streamSlowHealthy).wants(atLeast, 0.8),
		ratio("1 % of the records fail, 10 ms handler, webhook", "None fails", rate, webhookSlowFailing, webhookSlowHealthy).wants(atLeast, 0.8),
	}},
	{"parking-full-rate", []goal{
		ratio("1 % of the records fail, full rate, stream", "None fails", rate, streamFailing, streamHealthy).wants(atLeast, 0.8),
		ratio("1 % of the records fail, full rate, webhook", "None fails", rate, webhookFailing, webhookHealthy).wants(atLeast, 0.8),
	}},
}

func rowNames() (names []string) {
	for _, r := range allRows {
		names = append(names, r.name)
	}
	return names
}

func pickRows(list string) (picked []row, _ error) {
	if list == "" {
		return allRows, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		if name == goalRows {
			picked = append(picked, mainRows...)
			continue
		}
		at := slices.Index(rowNames(), name)
		if at < 0 {
			return nil, fmt.Errorf("there is no row %q: choose %s, or from %s", name, goalRows, strings.Join(rowNames(), ", "))
		}
		picked = append(picked, allRows[at])
	}
	return picked, nil
}

// trialsOf lists each trial once, however many goals use it.
func trialsOf(rows []row, noPeers bool) (trials []*trial) {
	for _, r := range rows {
		for _, g := range r.goals {
			for _, t := range g.trials {
				if !slices.Contains(trials, t) && (t.isOurs() || !noPeers) {
					trials = append(trials, t)
				}
			}
		}
	}
	return trials
}
