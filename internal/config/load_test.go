package config

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
)

const minimal = "--brokers b --group g --topic t "

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func load(t *testing.T, args string, environ ...string) *Config {
	t.Helper()
	cfg, err := parse(strings.Fields(args), environ)
	must(t, err)
	return cfg
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Kafka{}, "Reread", "RereadPath")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// refused also checks that no error shows the secret that the cases use.
func refused(t *testing.T, args, want string, environ ...string) {
	t.Helper()
	_, err := parse(strings.Fields(args), environ)
	if exit.Code(err) != 2 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s: want exit code 2 and %q, got: %v", args, want, err)
	}
}

func TestDefaults(t *testing.T) {
	same(t, load(t, minimal), &Config{
		GRPCListen: "127.0.0.1:7070", HTTPListen: "127.0.0.1:7071", HealthListen: "127.0.0.1:7072",
		Memory: 64 << 20, LogFormat: "auto", LogLevel: slog.LevelInfo,
		Subscriptions: []Subscription{{
			Name: "default", Group: "g", Topics: []string{"t"}, CheckpointTopic: "g.checkpoints",
			Kafka:    Kafka{Properties: map[string]string{"bootstrap.servers": "b:9092"}},
			Ordering: OrderPartition, MaxInFlight: 10_000, MaxBatch: 500, MaxOpenBatches: 1, AckDeadline: 5 * time.Minute,
			MaxAttempts: 5, BackoffMin: 100 * time.Millisecond, BackoffMax: 30 * time.Second, MaxConsecutiveDeadLetters: 10,
			RetryTopic: "g.retries", MaxParked: 100_000,
			CommitInterval: time.Second, DrainTimeout: 20 * time.Second, LeaveAfter: time.Minute,
		}},
	})
}

func TestEverySourceReachesEveryField(t *testing.T) {
	f := write(t, "file", "x")
	settings := strings.Fields(`brokers=a:1,PLAINTEXT://[::1] group=g topic=t,u partitions=4-5,0 kafka-property=client.rack=r
		start=7d recover=Log-Truncated=fail,no_position=latest on-fatal=HOLD checkpoint-topic=OFF commit-interval=2s ordering=Key
		max-in-flight=3 max-batch=4 max-open-batches=5 rate=0.5 ack-deadline=6s drain-timeout=7s leave-after=8s max-attempts=9
		backoff-min=10ms backoff-max=11s dead-letter-topic=d max-consecutive-dead-letters=0 retry-topic=r max-parked=12 webhook=http://h/{topic}
		webhook-format=batch content-type=a/b webhook-ack-statuses=202 webhook-reject-statuses=409 webhook-unavailable-statuses=500-501
		webhook-notices=http://h/n webhook-socket=/s webhook-ca-file=` + f + ` webhook-header-file=x-key=` + f + `
		webhook-signing-secret-file=` + f + ` memory=8Mi grpc-listen=:1 http-listen=unix:///h health-listen=:3 api-token-file=` + f + `
		api-cert-file=` + f + ` api-key-file=` + f + ` api-client-ca-file=` + f + ` log-format=json log-level=warn pprof=true`)
	want := &Config{
		GRPCListen: ":1", HTTPListen: "unix:/h", HealthListen: ":3", API: APIAccess{f, f, f, f},
		Memory: 8 << 20, LogFormat: "json", LogLevel: slog.LevelWarn, Pprof: true,
		Subscriptions: []Subscription{{
			Name: "default", Group: "g", Topics: []string{"t", "u"}, Partitions: []int32{0, 4, 5},
			Kafka: Kafka{Properties: map[string]string{"bootstrap.servers": "a:1,[::1]:9092", "security.protocol": "plaintext", "client.rack": "r"}},
			Start: Start{Kind: StartAtAge, Age: 7 * day}, HoldOnFatal: true,
			Recover:  map[Cause]Action{LogTruncated: {}, NoPosition: {Start{Kind: StartLatest}}},
			Ordering: OrderKey, MaxInFlight: 3, MaxBatch: 4, MaxOpenBatches: 5, Rate: 0.5, AckDeadline: 6 * time.Second,
			MaxAttempts: 9, BackoffMin: 10 * time.Millisecond, BackoffMax: 11 * time.Second, DeadLetterTopic: "d", RetryTopic: "r", MaxParked: 12,
			CommitInterval: 2 * time.Second, DrainTimeout: 7 * time.Second, LeaveAfter: 8 * time.Second,
			Webhook: &Webhook{
				URL: "http://h/{topic}", ContentType: "a/b", Format: FormatBatch,
				AckStatuses: []int{202}, RejectStatuses: []int{409}, UnavailableStatuses: []int{500, 501},
				NoticesURL: "http://h/n", Socket: "/s", CAFile: f, HeaderFiles: map[string]string{"X-Key": f}, SigningSecretFile: f,
			},
		}},
	}
	var flags, yaml string
	var environ []string
	for _, s := range settings {
		name, text, _ := strings.Cut(s, "=")
		flags += " --" + s
		yaml += name + ": '" + text + "'\n"
		environ = append(environ, setting{name: name}.variable()+"="+text)
	}
	same(t, load(t, flags), want)
	same(t, load(t, "", environ...), want)
	same(t, load(t, "--config "+write(t, "s.yaml", yaml)), want)
}

func TestStrongerSourcesWin(t *testing.T) {
	properties := write(t, "c.properties", "bootstrap.servers=p\ngroup.id=p\nmax.poll.records=7\nclient.id=p\nclient.rack=p\n")
	file := write(t, "s.yaml", `
kafka-config: `+properties+`
group: top
max-attempts: 1
max-in-flight: 1
rate: 1
X: {client.rack: top, fetch.min.bytes: 1}
subscriptions:
  - {topic: [a, b], max-attempts: 2, max-in-flight: 2, rate: 2}
`)
	sub := load(t, "--rate 4 -X fetch.min.bytes=4", "SIDECAR_CONFIG="+file, "SIDECAR_RATE=3", "SIDECAR_MAX_IN_FLIGHT=3",
		"SIDECAR_TOPIC=c , ^d{1,2}", "SIDECAR_MAX_ATTEMPTS=").Subscriptions[0]
	same(t, []any{sub.Rate, sub.MaxInFlight, sub.MaxAttempts, sub.Group, sub.MaxBatch, sub.Topics}, []any{4.0, 3, 2, "top", 7, []string{"c", "^d{1,2}"}})
	same(t, sub.Kafka.Properties, map[string]string{"bootstrap.servers": "p:9092", "client.id": "p", "client.rack": "top", "fetch.min.bytes": "4"})

	own := write(t, "s.yaml", "brokers: top\nsubscriptions:\n- {topic: t, kafka-config: "+properties+"}")
	same(t, load(t, "--config "+own).Subscriptions[0].Kafka.Properties["bootstrap.servers"], "p:9092")
}

func TestAListedStatusLeavesTheOtherRows(t *testing.T) {
	sub := load(t, minimal+"--webhook http://h --webhook-ack-statuses 200,404,400 --webhook-reject-statuses 410").Subscriptions[0]
	same(t, sub.MaxInFlight, 64)
	redirects, _ := parseRange("300-399", 0, 999)
	same(t, sub.Webhook.UnavailableStatuses, slices.Concat(redirects, []int{401, 403, 405, 429, 502, 503}))
	hook := load(t, minimal+"--webhook http://h --webhook-unavailable-statuses 204,400").Subscriptions[0].Webhook
	same(t, [][]int{hook.AckStatuses, hook.RejectStatuses}, [][]int{{200, 201}, {413, 415, 422, 431}})
	same(t, load(t, minimal+"--webhook http://h --webhook-ack-statuses=").Subscriptions[0].Webhook.AckStatuses, nil)
}

// Groups find their checkpoints by these names, so none may ever change.
func TestDefaultCheckpointTopicIsPinned(t *testing.T) {
	for group, want := range map[string]string{
		"payouts":                "payouts.checkpoints",
		"pay outs":               "pay-outs.checkpoints-9247dc620a32925b",
		"pay/outs":               "pay-outs.checkpoints-5d7c3781e2da66a7",
		strings.Repeat("g", 237): strings.Repeat("g", 237) + ".checkpoints",
		strings.Repeat("g", 238): strings.Repeat("g", 220) + ".checkpoints-9f33ffc16735026f",
	} {
		same(t, defaultCheckpointTopic(group), want)
	}
}

func TestParseStart(t *testing.T) {
	aDay, at := Start{Kind: StartAtAge, Age: day}, Start{Kind: StartAtTime, Time: time.Date(2026, 1, 31, 8, 0, 0, 0, time.UTC)}
	for text, want := range map[string]Start{
		"none": {}, " Earliest ": {Kind: StartEarliest}, "LATEST": {Kind: StartLatest},
		"24h": aDay, "1d": aDay, "PT24H": aDay, "P1D": aDay, "by_duration:PT23H60M": aDay, "0.5d12h": aDay,
		"2026-01-31T08:00:00Z": at, "2026-01-31 09:00:00+01:00": at,
	} {
		got, err := ParseStart(text)
		must(t, err)
		same(t, got, want)
	}
	for _, text := range []string{"", "0", "24", "-1h", "P", "PT", "P1M", "2026-01-31", "2026-01-31T08:00:00", "99999999999d"} {
		if got, err := ParseStart(text); err == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}

func TestBadFlags(t *testing.T) {
	for args, want := range map[string]string{
		"--bootstrap-server x":                  "the nearest is --brokers",
		"--zebra":                               "unknown flag --zebra; --help lists the flags",
		"--start oldest":                        `the nearest is "earliest"`,
		"--recover log_truncate=fail":           `the nearest is "log_truncated"`,
		"--recover log_truncated=fial":          `the nearest is "fail"`,
		"--recover operator_skip=fail":          "cannot be overridden",
		"--recover fail":                        "write it as CAUSE=ACTION",
		"--ack-deadline 30":                     "a number and its unit",
		"--commit-interval 0s":                  "too short",
		"--max-batch 0":                         "from 1 to",
		"--rate NaN":                            "not a rate",
		"--memory 4MB":                          "at least 4MiB",
		"--memory lots":                         "not a size",
		"--backoff-min 2s --backoff-max 1s":     "longer than",
		"--topic orders*":                       "a pattern starts with ^",
		"--topic ^(a":                           "cannot be read",
		"--topic g.checkpoints":                 "this group's checkpoint topic",
		"--dead-letter-topic t":                 "also the dead-letter topic",
		"--dead-letter-topic g.checkpoints":     "also the checkpoint topic",
		"--checkpoint-topic false":              `write "off"`,
		"--topic ^a --partitions 1":             "by name",
		"--partitions 3-1":                      "neither a partition",
		"--brokers b:99999":                     "not HOST:PORT",
		"--brokers u:hunter2@b":                 "cannot hold a login",
		"--grpc-listen :7070":                   "--api-token-file",
		"--http-listen example.com:1":           "--api-token-file",
		"--http-listen 127.0.0.1:7070":          "its own",
		"--health-listen 7072":                  "neither HOST:PORT",
		"--api-client-ca-file " + manualPath:    "mTLS needs",
		"--api-token-file hunter2":              "no such file",
		"--webhook u:hunter2@h/x":               "not an HTTP URL",
		"--webhook http://h/{Topic}":            "only {topic}",
		"--webhook-format batch":                "set --webhook too",
		"--content-type json":                   "media type",
		"--webhook-header-file Authorization=.": "is a directory",
		"--webhook-header-file host=x":          "sets the header Host itself",
		"--webhook-header-file ce-id=x":         "sets the header Ce-Id itself",
		"-X hunter2":                            "write it as KEY=VALUE",
		"--config absent.yaml":                  `cannot read "absent.yaml"`,

		"--webhook http://h --webhook-ack-statuses 409 --webhook-reject-statuses 4xx": "409 is also in",
	} {
		refused(t, minimal+args, want)
	}
}

func TestStrayVariables(t *testing.T) {
	cfg := load(t, minimal+"--config "+write(t, "s.yaml", "X: {client.id: '${SIDECAR_GROUPS}'}"), "SIDECAR_GROUPS=x",
		"SIDECAR_PORT=tcp://10.0.0.1:7070", "SIDECAR_PORT_7070_TCP_ADDR=10.0.0.1", "SIDECAR_SERVICE_HOST=10.0.0.1",
		"SIDECAR_SERVICE_PORT_GRPC=7070", "SIDECAR_METRICS_PORT=tcp://10.0.0.2:7072", "SIDECAR_IMAGE=x")
	if len(cfg.Warnings) != 1 || !strings.HasPrefix(cfg.Warnings[0], "SIDECAR_IMAGE: has no effect") {
		t.Errorf("got the warnings %q", cfg.Warnings)
	}
	refused(t, minimal, "SIDECAR_TOPICS: unknown variable; the nearest is SIDECAR_TOPIC", "SIDECAR_TOPICS=x")
	refused(t, minimal, `SIDECAR_ORDERING: unknown value "kye"`, "SIDECAR_ORDERING=kye")
}

func TestLoadProcessNeedsNoSubscription(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	l := AddClientFlags(flags)
	file := write(t, "s.yaml", "grpc-listen: 0.0.0.0:1\ngroup: ${UNSET}\n")
	l.environ = func() []string { return []string{"SIDECAR_CONFIG=" + file, "SIDECAR_ORDERING=kye"} }
	must(t, flags.Parse([]string{"--api-cert-file", file}))
	cfg, err := l.LoadProcess()
	must(t, err)
	same(t, cfg, &Config{GRPCListen: "0.0.0.0:1", API: APIAccess{CertFile: file}})
}
