package config

import "time"

func sourceSettings() []setting {
	return []setting{
		{
			name: "brokers", argument: "HOST:PORT", computed: required, parser: list(addBroker),
			help: "Brokers to start from. The port defaults to 9092.",
		},
		{
			name: "group", argument: "NAME", computed: required,
			parser: scalar(parseGroup, func(b *builder) *string { return &b.Group }),
			help:   "The consumer group.",
		},
		{
			name: "topic", argument: "NAME", computed: required, parser: list(addTopic),
			help: "A topic to read. A leading ^ makes it a pattern.",
		},
		{
			name: "partitions", argument: "LIST", parser: list(addPartitions),
			help: "Read these partitions of every topic, such as 0,2,4-7, without joining the group.",
		},
	}
}

func kafkaSettings() []setting {
	return []setting{
		{
			name: "kafka-property", shorthand: "X", argument: "KEY=VALUE", parser: pairs(addProperty),
			help: "A librdkafka property. It beats the same one in --kafka-config.",
		},
		{
			name: kafkaConfig, argument: "FILE", parser: readEarlier(),
			help: "A client's properties file, written for librdkafka or for Java, or a Spring Boot app's properties or YAML.",
		},
		{
			name: "sasl-password-file", argument: "FILE", parser: parser{set: addPasswordFile},
			help: "The password for PLAIN or SCRAM.",
		},
		{
			name: "sasl-token-file", argument: "FILE",
			parser: secretFile(func(b *builder) *string { return &b.client.TokenFile }),
			help:   "The token for OAUTHBEARER, which something else keeps fresh.",
		},
		{
			name: "kafka-secret-file", argument: "KEY=FILE", parser: pairs(addSecretFile),
			help: "Read a credential such as sasl.username, ssl.key.password or sasl.oauthbearer.client.secret from a file.",
		},
		{
			name: "aws-msk-region", argument: "REGION",
			parser: scalar(optional(parseRegion), func(b *builder) *string { return &b.client.MSKRegion }),
			help:   "Log in with AWS MSK IAM in this region, using the AWS SDK's default credentials.",
		},
	}
}

func positionSettings() []setting {
	return []setting{
		{
			name: "start", argument: "WHERE", initial: "none",
			parser: scalar(ParseStart, func(b *builder) *Start { return &b.Start }).withCompletions("none", "earliest", "latest"),
			help:   "Where a group with no history begins: none, earliest, latest, an RFC 3339 time, or an age such as 24h, 7d or PT24H.",
		},
		{
			name: "recover", argument: "CAUSE=ACTION", computed: "auto",
			parser: pairs(addRecovery).withCompletions(recoveryPrefixes()...),
			help:   "What to do about one cause of a lost position: auto, fail, or a --start value.",
		},
		{
			name: "on-fatal", initial: "exit",
			parser: choice(func(b *builder, c string) { b.HoldOnFatal = c == "hold" }, "exit", "hold"),
			help:   "When a partition cannot go on, end the process, or hold the partition and wait for a reset or a repair.",
		},
		{
			name: "checkpoint-topic", argument: "NAME", computed: "<group>.checkpoints",
			parser: scalar(parseCheckpointTopic, func(b *builder) *string { return &b.CheckpointTopic }).withCompletions(checkpointsOff),
			help:   "The compacted topic that keeps the group's place when its offsets expire, or off.",
		},
		{
			name: "commit-interval", argument: "DURATION", initial: "1s",
			parser: duration(time.Millisecond, func(b *builder) *time.Duration { return &b.CommitInterval }),
			help:   "How often acknowledged offsets are committed.",
		},
	}
}

func deliverySettings() []setting {
	return []setting{
		{
			name: "ordering", initial: "partition",
			parser: choice(func(b *builder, c Ordering) { b.Ordering = c }, OrderPartition, OrderKey, OrderNone),
			help:   "Which records wait for each other.",
		},
		{
			name: "max-in-flight", argument: "N", computed: "10000 records on streams, 64 requests to a webhook",
			parser: count(1, func(b *builder) *int { return &b.MaxInFlight }),
			help:   "Work that the app holds at once.",
		},
		{
			name: "max-batch", argument: "N", initial: "500",
			parser: count(1, func(b *builder) *int { return &b.MaxBatch }),
			help:   "Records in a batch. The sidecar never waits to fill one.",
		},
		{
			name: "max-open-batches", argument: "N", initial: "1",
			parser: count(1, func(b *builder) *int { return &b.MaxOpenBatches }),
			help:   "Unacknowledged batches for each partition, in partition order.",
		},
		{
			name: "rate", argument: "N", initial: "unlimited",
			parser: scalar(parseRate, func(b *builder) *float64 { return &b.Rate }).numeric(),
			help:   "Records a second.",
		},
		{
			name: "ack-deadline", argument: "DURATION", initial: "5m",
			parser: duration(time.Millisecond, func(b *builder) *time.Duration { return &b.AckDeadline }),
			help:   "How long the app has for a record. It is also the webhook's timeout.",
		},
		{
			name: "drain-timeout", argument: "DURATION", initial: "20s",
			parser: duration(0, func(b *builder) *time.Duration { return &b.DrainTimeout }),
			help:   "How long a stop or a rebalance waits for records in flight.",
		},
		{
			name: "leave-after", argument: "DURATION", initial: "1m",
			parser: duration(time.Millisecond, func(b *builder) *time.Duration { return &b.LeaveAfter }),
			help:   "How long the app may be unreachable before the sidecar leaves the group.",
		},
	}
}

func failureSettings() []setting {
	return []setting{
		{
			name: "max-attempts", argument: "N", initial: "5",
			parser: count(1, func(b *builder) *int { return &b.MaxAttempts }),
			help:   "Attempts before a record is dead-lettered. Without a dead-letter topic, retries never end.",
		},
		{
			name: "backoff-min", argument: "DURATION", initial: "100ms",
			parser: duration(time.Millisecond, func(b *builder) *time.Duration { return &b.BackoffMin }),
			help:   "The first wait before a retry. Waits grow exponentially, with jitter.",
		},
		{
			name: "backoff-max", argument: "DURATION", initial: "30s",
			parser: duration(time.Millisecond, func(b *builder) *time.Duration { return &b.BackoffMax }),
			help:   "The longest wait before a retry.",
		},
		{
			name: "dead-letter-topic", argument: "NAME",
			parser: scalar(optional(parseTopicName), func(b *builder) *string { return &b.DeadLetterTopic }),
			help:   "Where records go that were rejected or ran out of attempts. It must exist.",
		},
		{
			name: "max-consecutive-dead-letters", argument: "N", initial: "10",
			parser: count(0, func(b *builder) *int { return &b.MaxConsecutiveDeadLetters }),
			help:   "Dead letters with no success between them, after which the app and not the data is presumed broken. 0 switches this off.",
		},
		{
			name: "retry-delays", argument: "LIST", parser: retryDelays(),
			help: "Such as 1m,10m,1h. After --max-attempts a record is parked, and tried once more after each delay while the partition goes on. " +
				"It needs --ordering key or none.",
		},
		{
			name: "retry-topic", argument: "NAME", computed: "<group>.retries",
			parser: scalar(optional(parseTopicName), func(b *builder) *string { return &b.RetryTopic }),
			help:   "The compacted topic that holds parked records.",
		},
		{
			name: "max-parked", argument: "N", initial: "100000",
			parser: count(1, func(b *builder) *int { return &b.MaxParked }),
			help:   "The most parked records of one sidecar's subscription. Beyond that, a failing record blocks its partition.",
		},
	}
}

func webhookSettings() []setting {
	return []setting{
		{
			name: "webhook", argument: "URL",
			parser: scalar(optional(parseWebhookURL), func(b *builder) *string { return &b.hook.URL }),
			help:   "Post records here instead of streaming them. {topic} in it is replaced.",
		},
		{
			name: "webhook-format", initial: "binary",
			parser: choice(func(b *builder, c WebhookFormat) { b.hook.Format = c }, FormatBinary, FormatStructured, FormatBatch),
			help:   "The CloudEvents mode.",
		},
		{
			name: "webhook-inline-json", initial: "false", parser: toggle(func(b *builder) *bool { return &b.hook.InlineJSON }),
			help: "In the JSON formats, put values of types such as application/ld+json inline, as CloudEvents asks, and not in base64.",
		},
		{
			name: "content-type", argument: "TYPE", initial: "auto",
			parser: scalar(parseContentType, func(b *builder) *string { return &b.hook.ContentType }),
			help:   "For a record that names none. With auto it is application/json for JSON, else application/octet-stream.",
		},
		{
			name: webhookTopics, argument: "MAPPING", parser: parser{shape: shapeTopics, set: addWebhookTopic},
			help: "Only in the file: maps a topic to a webhook or a content-type of its own.",
		},
		{
			name: ackStatuses, argument: "LIST", initial: "200,201,204",
			parser: statuses(func(b *builder) *[]int { return &b.hook.AckStatuses }),
			help:   "Statuses that acknowledge a record. If it is empty, only the Ack call does.",
		},
		{
			name: rejectStatuses, argument: "LIST", initial: "400,413,415,422,431",
			parser: statuses(func(b *builder) *[]int { return &b.hook.RejectStatuses }),
			help:   "Statuses that dead-letter a record without further attempts.",
		},
		{
			name: unavailableStatuses, argument: "LIST", initial: "3xx,401,403,404,405,410,429,502,503",
			parser: statuses(func(b *builder) *[]int { return &b.hook.UnavailableStatuses }),
			help:   "Statuses that mean the app is unavailable, and do not count as an attempt.",
		},
		{
			name: "webhook-notices", argument: "URL",
			parser: scalar(optional(parseURL), func(b *builder) *string { return &b.hook.NoticesURL }),
			help:   "Post assignments, revokes and recoveries here.",
		},
		{
			name: "webhook-socket", argument: "PATH",
			parser: scalar(parseSocket, func(b *builder) *string { return &b.hook.Socket }),
			help:   "Reach the webhook through this Unix socket, whatever host its URL names.",
		},
		{
			name: "webhook-ca-file", argument: "FILE",
			parser: file(func(b *builder) *string { return &b.hook.CAFile }),
			help:   "PEM certificates to check an HTTPS webhook against.",
		},
		{
			name: "webhook-header-file", argument: "NAME=FILE", parser: pairs(addHeaderFile),
			help: "Send this header with the value that the file holds.",
		},
		{
			name: "webhook-signing-secret-file", argument: "FILE",
			parser: secretFile(func(b *builder) *string { return &b.hook.SigningSecretFile }),
			help:   "Standard Webhooks secrets to sign requests with, one a line.",
		},
	}
}

func processSettings() []setting {
	return []setting{
		{
			name: configFile, argument: "FILE", parser: readEarlier(),
			help: "A YAML file of settings, whose keys are the names of the flags.",
		},
		{
			name: "memory", argument: "SIZE", initial: "64MiB",
			parser: scalar(parseSize, func(b *builder) *int64 { return &b.process.Memory }).numeric(),
			help:   "The budget for records that are buffered or in flight, librdkafka's queues included. At least 4MiB for each subscription.",
		},
		{
			name: "grpc-listen", argument: "ADDRESS", initial: "127.0.0.1:7070",
			parser: scalar(parseListener, func(b *builder) *string { return &b.process.GRPCListen }),
			help:   "The gRPC API, on HOST:PORT or unix:PATH.",
		},
		{
			name: "http-listen", argument: "ADDRESS", initial: "127.0.0.1:7071",
			parser: scalar(parseListener, func(b *builder) *string { return &b.process.HTTPListen }),
			help:   "The HTTP API, on HOST:PORT or unix:PATH.",
		},
		{
			name: "health-listen", argument: "ADDRESS", initial: "127.0.0.1:7072",
			parser: scalar(parseListener, func(b *builder) *string { return &b.process.HealthListen }),
			help:   "Probes and metrics, all read-only, on HOST:PORT or unix:PATH.",
		},
		{
			name: "api-token-file", argument: "FILE",
			parser: secretFile(func(b *builder) *string { return &b.process.API.TokenFile }),
			help:   "The bearer token that API calls must carry.",
		},
		{
			name: "api-cert-file", argument: "FILE",
			parser: file(func(b *builder) *string { return &b.process.API.CertFile }),
			help:   "A PEM certificate to serve the API over TLS with.",
		},
		{
			name: "api-key-file", argument: "FILE",
			parser: secretFile(func(b *builder) *string { return &b.process.API.KeyFile }),
			help:   "The PEM key of --api-cert-file.",
		},
		{
			name: "api-client-ca-file", argument: "FILE",
			parser: file(func(b *builder) *string { return &b.process.API.ClientCAFile }),
			help:   "PEM certificates that must have signed an API caller's own (mTLS).",
		},
		{
			name: "log-format", initial: "auto",
			parser: choice(func(b *builder, c string) { b.process.LogFormat = c }, "auto", "json", "text"),
			help:   "With auto it is text on a terminal, else JSON.",
		},
		{
			name: "log-level", initial: "info", parser: choice(setLogLevel, "debug", "info", "warn", "error"),
			help: "The least important lines to log.",
		},
		{
			name: "pprof", initial: "false", parser: toggle(func(b *builder) *bool { return &b.process.Pprof }),
			help: "Serve Go's profiles under /debug/pprof/.",
		},
	}
}
