package operate

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestBadUsageExits2AndNamesTheFix(t *testing.T) {
	bed.Parallel(t)
	run := "run --brokers " + bed.FreeAddr(t) + " --group g --topic t "
	yaml := bed.File(t, "sidecar.yaml", "group: g\nmax-atempts: 3\n")
	unset := bed.File(t, "unset.yaml", "kafka-property:\n  sasl.password: ${KAFKA_PASSWORD}\n")
	for _, c := range []struct{ args, env, want string }{
		{args: "rnu", want: `"sidecar run"`},
		{args: "offsets shwo --group g", want: `"sidecar offsets show"`},
		{args: "run --brokres b", want: "--brokres; the nearest is --brokers"},
		{args: "run --group", want: "needs an argument"},
		{args: "run", want: "--brokers is required"},
		{args: run + "extra", want: "takes only flags"},
		{args: run + "--ordering kye", want: `--ordering: unknown value "kye"; the nearest is "key"`},
		{args: run + "-X enable.auto.commit=true", want: "--commit-interval"},
		{args: run + "-X sesion.timeout.ms=1", want: "the nearest is session.timeout.ms"},
		{args: run + "--config " + yaml, want: yaml + `:2: max-atempts: unknown key; the nearest is "max-attempts"`},
		{args: run + "--config " + unset, want: unset + ":2: sasl.password: the variable KAFKA_PASSWORD is not set"},
		{args: run, env: "SIDECAR_DEAD_LETER_TOPIC=x", want: "the nearest is SIDECAR_DEAD_LETTER_TOPIC"},
		{args: "config check --offline --http-listen 0.0.0.0:0" + strings.TrimPrefix(run, "run"), want: "--api-token-file"},
	} {
		r := bed.Command{Args: strings.Fields(c.args), Env: strings.Fields(c.env)}.Exec(t)
		if r.Code != 2 || strings.Count(r.Stderr, c.want) != 1 || r.Stdout != "" {
			t.Errorf("%s: want exit 2 and %q once, got %+v", c.args, c.want, r)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	bed.Parallel(t)
	for args, want := range map[string]string{
		"--version":                   "\nlibrdkafka 2.",
		"version":                     "\nlibrdkafka 2.",
		"completion bash":             "__start_sidecar",
		"__complete run --ordering k": "key\n",
		"config schema":               `"dead-letter-topic"`,
	} {
		if r := bed.Exec(t, strings.Fields(args)...); r.Code != 0 || !strings.Contains(r.Stdout, want) {
			t.Errorf("%s: want exit 0 and %q, got %+v", args, want, r)
		}
	}
}

func TestFileEnvironmentAndJavaPropertiesRunTwoSubscriptions(t *testing.T) {
	bed.Parallel(t)
	broker := bed.Shared(t)
	orders, refunds := broker.Feed(1), broker.Feed(1)
	orders.Fill(0, 3)
	refunds.Fill(0, 2)
	ordersApp, refundsApp := bed.Webhook(t, bed.Always(200)), bed.Webhook(t, bed.Always(200))
	java := bed.File(t, "client.properties", "bootstrap.servers=PLAINTEXT://"+broker.Addr()+"\nauto.offset.reset=earliest\nenable.auto.commit=true\n")
	yaml := bed.File(t, "sidecar.yaml", "\uFEFF"+strings.ReplaceAll(fmt.Sprintf(`kafka-config: %s
subscriptions:
  - {name: orders, group: %s, topic: %s, webhook: %q}
  - name: refunds
    group: ${REFUNDS_GROUP}
    topic: [%s]
    webhook: %s
`, java, orders.Group, orders.Topic, ordersApp.URL, refunds.Topic, refundsApp.URL), "\n", "\r\n"))

	sc := bed.Command{Args: []string{"run"}, Env: []string{
		"SIDECAR_CONFIG=" + yaml, "REFUNDS_GROUP=" + refunds.Group, "SIDECAR_PORT=tcp://127.0.0.1:7070", "SIDECAR_SERVICE_HOST=127.0.0.1",
	}}.Start(t)
	ordersApp.WantOffsets(0, 0, 1, 2)
	refundsApp.WantOffsets(0, 0, 1)
	orders.WaitCommit(0, 3)
	refunds.WaitCommit(0, 2)
	sc.WaitOutput("client.properties:3: enable.auto.commit: has no effect")
}

func TestASpringFileWithJavasExtremeValuesDelivers(t *testing.T) {
	bed.Parallel(t)
	broker := bed.Shared(t)
	feed := broker.Feed(1)
	feed.Fill(0, 3)
	app := bed.Webhook(t, bed.Always(200))
	spring := bed.File(t, "application.yml", `server.port: 8080
spring:
  kafka:
    bootstrap-servers: ${BROKERS}
    consumer:
      group-id: ${GROUP}
      auto-offset-reset: earliest
      fetch-min-size: 0
      properties:
        max.poll.interval.ms: 2147483647
        connections.max.idle.ms: -1
        fetch.max.bytes: 2147483647
        max.partition.fetch.bytes: 2147483647
        request.timeout.ms: 2147483647
        metadata.max.age.ms: 0
`)
	sc := bed.Command{
		Args: []string{"run", "--kafka-config", spring, "--topic", feed.Topic, "--webhook", app.URL},
		Env:  []string{"BROKERS=" + broker.Addr(), "GROUP=" + feed.Group},
	}.Start(t)
	app.WantOffsets(0, 0, 1, 2)
	feed.WaitCommit(0, 3)
	sc.WaitOutput("max.poll.interval.ms: 86400000 is used in place of 2147483647")
	sc.WaitOutput("a setting may not do what it says")
}

func TestConfigCheck(t *testing.T) {
	bed.Parallel(t)
	broker := bed.Shared(t)
	feed := broker.Feed(2)
	check := func(code int, args []string, want ...string) {
		t.Helper()
		if r := bed.Exec(t, append([]string{"config", "check", "--timeout", "1m"}, args...)...); r.Code != code || !bed.ContainsAll(r.Stdout, want...) {
			t.Errorf("want exit %d and %q, got %+v", code, want, r)
		}
	}
	app := bed.Webhook(t, bed.Always(200))
	check(0, feed.Args("--webhook", app.URL, "--dead-letter-topic", broker.Topic(1)),
		"ok    brokers", "ok    login", "ok    group", "has 2 partition(s)", "may be created", "ok    dead letters", "accepts connections")
	topics, err := broker.Admin.ListTopics(bed.Context(t))
	bed.Must(t, err)
	if topics.Has(feed.Group+".checkpoints") || app.Count() > 0 {
		t.Error("the check created the checkpoint topic or posted to the app")
	}

	check(1, feed.Args("--topic", "absent", "--partitions", "2", "--checkpoint-topic", broker.Topic(1, "cleanup.policy=delete"),
		"--dead-letter-topic", "absent-dead", "--webhook", "http://"+bed.FreeAddr(t)),
		"absent: it does not exist", "only the partitions 0 to 1", "set it to exactly compact", "absent-dead: it does not exist", "start the app")

	nowhere := []string{"--brokers", bed.FreeAddr(t), "--group", "g", "--topic", "t", "--timeout", "1s"}
	check(1, nowhere, "FAIL  brokers", "Kafka")
	check(0, append(nowhere, "--offline"), "ok    settings")
}

// Apache Kafka's logins are in TestSecuredKafka.
func TestRefusedLoginIsSaidPlainlyAndHeals(t *testing.T) {
	bed.Parallel(t)
	bed.NeedFake(t)
	feed := bed.Private(t, bed.BrokerOptions{
		FakeOptions:   []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", "right-secret")},
		ClientOptions: []kgo.Opt{kgo.SASL(plain.Auth{User: "app", Pass: "right-secret"}.AsMechanism())},
	}).Feed(1)
	feed.Fill(0, 3)
	mount := newSecretMount(t, map[string]string{"password": "wrong-secret\n"})
	login := loginFlags("PLAIN", "app", "--sasl-password-file", mount.path("password"))

	sc := feed.Run(login...)
	app := sc.Stream(bed.Script{OnBatch: bed.AckAll})
	sc.WaitProbe("/readyz", http.StatusServiceUnavailable, "Kafka refused the login", "password")
	sc.WaitOutput("Kafka refused the login")
	if r := bed.Exec(t, append([]string{"config", "check", "--timeout", "1m"}, feed.Args(login...)...)...); r.Code != 1 || !strings.Contains(r.Stdout, "FAIL  login") {
		t.Errorf("config check: want a failed login, got %+v", r)
	}

	bed.Must(t, mount.write(map[string]string{"password": "right-secret\r\n"}))
	app.WantOffsets(0, 0, 1, 2)
	feed.WaitCommit(0, 3)
	if strings.Contains(sc.Output(), "-secret") {
		t.Errorf("a password is in the log:\n%s", sc.Output())
	}
}
