package config

import (
	"os"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/registryconf"
)

const stores = "tlsfile/testdata/"

func stored(t *testing.T, name string) string {
	data, err := os.ReadFile(stores + name)
	must(t, err)
	return string(data)
}

func TestJavaStoresServeKafkaAndTheRegistry(t *testing.T) {
	for _, text := range []string{
		"ssl.truststore.location=@trust.jks\nssl.keystore.location=@keys.jks\nssl.keystore.password=changeit\nssl.key.password=keypäss\n",
		"ssl.truststore.location=@trust-no-mac.p12\nssl.truststore.password=changeit\nssl.keystore.location=@keys.p12\nssl.keystore.password=changeit\n",
	} {
		text = strings.ReplaceAll(text, "@", stores)
		sub := load(t, withProperties(t, "security.protocol=SSL\n"+registryURL+text+strings.ReplaceAll(text, "ssl.", "schema.registry.ssl."))+" --decode value").Subscriptions[0]
		want := registryconf.TLS{CA: stored(t, "ca.pem"), Certificate: stored(t, "client.pem") + stored(t, "ca.pem"), Key: stored(t, "key.pem")}
		kafka, err := sub.Kafka.Read()
		must(t, err)
		same(t, registryconf.TLS{CA: kafka["ssl.ca.pem"], Certificate: kafka["ssl.certificate.pem"], Key: kafka["ssl.key.pem"]}, want)
		registry, err := sub.SchemaRegistry.ReadTLS()
		must(t, err)
		same(t, registry, want)
	}
}

func TestAnEncryptedPEMKeyServesKafkaAndTheRegistry(t *testing.T) {
	for _, key := range []string{"key-aes.pem", "key-3des.pem"} {
		text := "ssl.keystore.type=PEM\nssl.key.password=changeit\nssl.keystore.location=" + write(t, "both.pem", stored(t, key)+stored(t, "client.pem")) + "\n"
		got, err := registryOf(t, withProperties(t, "security.protocol=SSL\n"+registryURL+text+strings.ReplaceAll(text, "ssl.", "schema.registry.ssl."))+" --decode value").ReadTLS()
		must(t, err)
		same(t, got.Key, stored(t, "key.pem"))
	}
}

func TestAJKSStoreFollowsItsFile(t *testing.T) {
	path := write(t, "trust.jks", stored(t, "trust.jks"))
	cfg := load(t, minimal+"-X security.protocol=ssl -X ssl.truststore.location="+path)
	must(t, os.WriteFile(path, []byte(stored(t, "keys.jks")), 0o600))
	same(t, properties(t, cfg)["ssl.ca.pem"], stored(t, "other.pem")+stored(t, "client.pem"))
	must(t, os.WriteFile(path, []byte(stored(t, "keys.jks")[:700]), 0o600))
	if _, err := cfg.Subscriptions[0].Kafka.Read(); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("half a store gives %v", err)
	}
}
