package config

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func loadOffline(t *testing.T, args string) (*Config, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	l := AddFlags(flags)
	l.environ = func() []string { return nil }
	l.AllowAbsentFiles()
	must(t, flags.Parse(strings.Fields(args)))
	return l.Load()
}

func TestAbsentFilesAreOnlyWarningsOffline(t *testing.T) {
	const tls, registry = minimal + "-X security.protocol=ssl ", minimal + "--decode value --schema-registry https://r "
	for args, warnings := range map[string]int{
		minimal + plainLogin + "--sasl-password-file hunter2":                                                            1,
		minimal + "-X security.protocol=sasl_ssl --sasl-token-file /absent":                                              1,
		minimal + "--api-token-file /absent --api-cert-file /absent --api-key-file /absent --grpc-listen :1":             3,
		minimal + "--webhook https://h --webhook-header-file a=/absent --webhook-signing-secret-file /absent":            2,
		tls + "-X ssl.ca.location=/absent -X ssl.certificate.location=/absent -X ssl.key.location=/absent":               3,
		tls + "-X ssl.keystore.location=/absent --kafka-secret-file ssl.keystore.password=/absent":                       2,
		tls + "--kafka-secret-file ssl.ca.pem=/absent -X ssl.crl.location=/absent":                                       2,
		registry + "--schema-registry-user u --schema-registry-password-file /absent --schema-registry-ca-file /absent":  2,
		withProperties(t, "schema.registry.url=https://r\nschema.registry.ssl.truststore.location=/x") + " --decode key": 1,
		withProperties(t, "config.providers.f.class=a.FileConfigProvider\nsasl.password=${f:/absent:p}"):                 1,
		"--config " + write(t, "s.yaml", "topic: t\ndecode: value\nkafka-config: /absent\nsasl-password-file: /absent"):  2,
	} {
		refused(t, args, "no such file")
		cfg, err := loadOffline(t, args)
		if err != nil {
			t.Errorf("%s: %v", args, err)
		} else if all := strings.Join(cfg.Warnings, "\n"); strings.Count(all, "must exist where") != warnings || strings.Contains(all, "hunter2") {
			t.Errorf("%s: want %d warnings, got:\n%s", args, warnings, all)
		}
	}
}

func TestAnAbsentFileHidesNoOtherMistake(t *testing.T) {
	for args, want := range map[string]string{
		"--sasl-password-file /absent":                               "would not be used",
		plainLogin + "--sasl-password-file /absent -X sesion.ms=1":   "no such property",
		plainLogin + "--sasl-password-file " + write(t, "p", "a\nb"): "several lines",
		"--api-cert-file /absent":                                    "needs --api-key-file",
		"--config /absent":                                           "no such file",
		"--kafka-config /absent":                                     "no such file",
	} {
		if _, err := loadOffline(t, minimal+args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", args, want, err)
		}
	}
}
