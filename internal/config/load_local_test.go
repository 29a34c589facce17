package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func loadLocal(t *testing.T, settings, args string, freePorts bool) (*Config, []string, error) {
	t.Helper()
	flags := pflag.NewFlagSet("dev", pflag.ContinueOnError)
	loader := AddFlags(flags)
	loader.environ = func() []string { return nil }
	must(t, flags.Parse(append(strings.Fields(args), "--config", write(t, "sidecar.yaml", settings))))
	return loader.LoadLocal(Local{Broker: "127.0.0.1:1", Registry: "http://127.0.0.1:2", Topics: []string{"seeded"}, FreePorts: freePorts})
}

func TestLocalSettingsKeepNothingOfTheRealCluster(t *testing.T) {
	properties := write(t, "client.properties", `bootstrap.servers=production.invalid:9093
group.id=from-properties
security.protocol=SSL
ssl.truststore.location=/absent/trust.jks
schema.registry.url=https://production.invalid
`)
	cfg, replaced, err := loadLocal(t, `
brokers: ${POD_BROKERS}
start: latest
topic: refunds
decode: value
ordering: key
sasl-password-file: /absent/password
kafka-secret-file: {sasl.username: /absent/user}
kafka-property: {security.protocol: SASL_SSL, client.rack: production, compression.type: zstd}
schema-registry: https://production.invalid
schema-registry-token-file: /absent/token
api-token-file: /absent/token
webhook: http://127.0.0.1:8080/
webhook-signing-secret-file: /absent/secret
subscriptions:
  - {name: own, group: payouts, brokers: production.invalid, aws-msk-region: eu-west-1}
  - {name: properties, kafka-config: `+properties+`}
  - {name: absent, kafka-config: /absent/client.properties}
`, "", false)
	must(t, err)
	if all := fmt.Sprintf("%#v", *cfg); strings.Contains(all, "production") || strings.Contains(all, "/absent") || strings.Contains(all, "SSL") {
		t.Errorf("something of the real cluster is left in %s", all)
	}
	for i, group := range []string{"payouts", "from-properties", "dev-absent"} {
		sub := cfg.Subscriptions[i]
		want := load(t, "--brokers 127.0.0.1:1 --group g --topic t --start earliest -X compression.type=zstd -X enable.sparse.connections=false").Subscriptions[0]
		same(t, sub.Kafka, want.Kafka)
		same(t, sub.Start, want.Start)
		same(t, []any{sub.Group, sub.Topics, sub.Ordering, sub.SchemaRegistry.URLs}, []any{group, []string{"refunds"}, OrderKey, []string{"http://127.0.0.1:2"}})
	}
	same(t, strings.Join(replaced, " "), "api-token-file aws-msk-region brokers kafka-config kafka-property kafka-secret-file "+
		"sasl-password-file schema-registry schema-registry-token-file start webhook-signing-secret-file")
}

func TestLocalSettingsReadTheSeededTopicsIfTheyNameNone(t *testing.T) {
	cfg, _, err := loadLocal(t, "ordering: key", "", false)
	must(t, err)
	same(t, cfg.Subscriptions[0].Topics, []string{"seeded"})
}

func TestLocalSettingsStillReportMistakes(t *testing.T) {
	for settings, want := range map[string]string{
		"max-atempts: 3":   "max-attempts",
		"filter: ${UNSET}": "UNSET is not set",
		"retry-delays: 1m": "ordering",
	} {
		if _, _, err := loadLocal(t, settings, "", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestLocalListeners(t *testing.T) {
	const file = "grpc-listen: unix:/absent/sidecar.sock\nhttp-listen: 127.0.0.1:8071\n"
	for _, c := range []struct {
		args      string
		freePorts bool
		want      []string
	}{
		{"", false, []string{"127.0.0.1:7070", "127.0.0.1:8071", "127.0.0.1:7072"}},
		{"--grpc-listen 127.0.0.1:9", false, []string{"127.0.0.1:9", "127.0.0.1:8071", FreePort}},
		{"--health-listen 127.0.0.1:9", true, []string{FreePort, FreePort, "127.0.0.1:9"}},
	} {
		cfg, _, err := loadLocal(t, file, c.args, c.freePorts)
		must(t, err)
		same(t, []string{cfg.GRPCListen, cfg.HTTPListen, cfg.HealthListen}, c.want)
	}
}
