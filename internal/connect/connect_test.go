package connect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/test/certs"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryKindOfClientStartsFromTheSameProperties(t *testing.T) {
	for _, properties := range []map[string]string{
		{"group.protocol": "consumer", "group.remote.assignor": "uniform", "group.instance.id": "a", "max.poll.interval.ms": "6000"},
		{"partition.assignment.strategy": "range", "max.poll.interval.ms": "6000", "fetch.max.bytes": "65536", "isolation.level": "read_uncommitted"},
		{"session.timeout.ms": "600000", "max.poll.interval.ms": "900000"},
		{"max.in.flight.requests.per.connection": "100", "message.send.max.retries": "0", "message.max.bytes": "9000000", "fetch.max.bytes": "2000000"},
	} {
		f := NewFactory(config.Kafka{Properties: properties}, quiet)
		for _, member := range []bool{true, false} {
			consumer, err := f.NewConsumer("g", Properties{Member: member})
			must(t, err)
			consumer.Close()
		}
		producer, err := f.NewProducer(Properties{})
		must(t, err)
		producer.Close()
		plain, err := f.NewPlainProducer(Properties{})
		must(t, err)
		plain.Close()
	}
}

// recorder is a client that notes the credentials it is given.
type recorder struct {
	got   []string
	token kafka.OAuthBearerToken
}

func (r *recorder) SetSaslCredentials(username, password string) error {
	r.got = append(r.got, username+":"+password)
	return nil
}

func (r *recorder) SetOAuthBearerToken(token kafka.OAuthBearerToken) error {
	r.got, r.token = append(r.got, token.TokenValue), token
	return nil
}

func (r *recorder) SetOAuthBearerTokenFailure(reason string) error {
	r.got = append(r.got, "failure: "+reason)
	return nil
}

func openRecorder(t *testing.T, c *credentials) (r *recorder, madeFrom map[string]string) {
	r = &recorder{}
	must(t, c.open(func(properties map[string]string) (login, error) {
		madeFrom = properties
		return r, nil
	}))
	return r, madeFrom
}

// save writes a file and lets the credentials poll it so many times.
func save(t *testing.T, c *credentials, path, content string, polls int) {
	must(t, os.WriteFile(path, []byte(content), 0o600))
	for range polls {
		c.polledAt = time.Time{}
		c.poll()
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAPasswordGoesToOpenClientsOnceItHasSettled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	c := newCredentials(config.Kafka{Properties: map[string]string{"sasl.username": "u"}, SecretFiles: map[string]string{"sasl.password": path}}, quiet)
	save(t, c, path, "first", 0)
	open, _ := openRecorder(t, c)
	closed, _ := openRecorder(t, c)
	c.forget(closed)
	rotated := c.nextRotation()

	save(t, c, path, "", 3)
	save(t, c, path, "sec", 1)
	save(t, c, path, "second\n", 3)
	if !slices.Equal(open.got, []string{"u:second"}) || len(closed.got) > 0 || isClosed(rotated) {
		t.Errorf("the open client got %q and the closed one %q; rotated: %v", open.got, closed.got, isClosed(rotated))
	}
}

func TestOnlyAWholeAndMatchingPairIsTakenUp(t *testing.T) {
	ca, dir := certs.NewCA(t), t.TempDir()
	before, after := ca.Issue("before"), ca.Issue("after")
	cert, key := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	c := newCredentials(config.Kafka{Properties: map[string]string{
		"security.protocol": "ssl", "ssl.certificate.location": cert, "ssl.key.location": key,
	}}, quiet)
	save(t, c, cert, before.CertPEM, 0)
	save(t, c, key, before.KeyPEM, 0)
	rotated := c.nextRotation()

	for _, step := range [][2]string{{cert, after.CertPEM[:100]}, {cert, after.CertPEM}, {key, ""}} {
		save(t, c, step[0], step[1], 2)
		if _, madeFrom := openRecorder(t, c); isClosed(rotated) || madeFrom["ssl.certificate.pem"] != before.CertPEM {
			t.Fatalf("%s was taken up with %d bytes", step[0], len(step[1]))
		}
	}
	old, _ := openRecorder(t, c)
	save(t, c, key, after.KeyPEM, 2)
	if !isClosed(rotated) || !isClosed(c.nextRotation()) {
		t.Error("a watch did not ask for the old clients to be replaced")
	}
	if fresh, _ := openRecorder(t, c); !c.outdated(old) || c.outdated(fresh) {
		t.Error("the client from before the change is not the only one that is outdated")
	}
	clear(c.clients)
	if _, madeFrom := openRecorder(t, c); madeFrom["ssl.key.pem"] != after.KeyPEM || isClosed(c.nextRotation()) {
		t.Error("a new client has the old key, or is to be replaced again")
	}
}

func jwt(claims string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".sig"
}

func TestTokenFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	c := newCredentials(config.Kafka{TokenFile: path}, quiet)
	client, _ := openRecorder(t, c)
	for content, want := range map[string]string{"": "is empty", `{"access_token":"x"}`: "the token alone", jwt(`{"exp":1e9}`): "expired at 2001"} {
		save(t, c, path, content, 1)
		c.renewToken(t.Context(), client)
		if len(client.got) != 1 || !strings.HasPrefix(client.got[0], "failure") || !strings.Contains(client.got[0], want) {
			t.Errorf("%q: want a failure with %q, got %q", content, want, client.got)
		}
		client.got = nil
	}

	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	token := jwt(fmt.Sprintf(`{"sub":"app","exp":%d}`, expiry.Unix()))
	save(t, c, path, token+"\r\n", 2)
	if !slices.Equal(client.got, []string{token}) || client.token.Principal != "app" || !client.token.Expiration.Equal(expiry) {
		t.Errorf("got %q, the last being %+v", client.got, client.token)
	}
	now := time.Now()
	if opaque, err := parseToken("opaque", now); err != nil || !opaque.Expiration.Equal(now.Add(5*time.Minute)) {
		t.Errorf("got %+v, %v", opaque, err)
	}
}

func TestMSKTokenIsSignedForTheRegion(t *testing.T) {
	// With static credentials and nothing else to find, the SDK asks no host.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "MADEUPKEY", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	settings := config.Kafka{MSKRegion: "eu-west-1", Properties: map[string]string{"security.protocol": "sasl_ssl", "sasl.mechanism": "OAUTHBEARER"}}
	f := NewFactory(settings, quiet)
	client, _ := openRecorder(t, f.credentials)
	f.credentials.renewToken(t.Context(), client)

	signed, err := base64.RawURLEncoding.DecodeString(client.token.TokenValue)
	must(t, err)
	u, err := url.Parse(string(signed))
	must(t, err)
	query := u.Query()
	if u.Host != "kafka.eu-west-1.amazonaws.com" || query.Get("Action") != "kafka-cluster:Connect" || query.Get("X-Amz-Signature") == "" ||
		!strings.HasPrefix(query.Get("X-Amz-Credential"), "MADEUPKEY/") {
		t.Errorf("got %q, which is %s", client.got, signed)
	}

	// This client has no broker to go to.
	producer, err := f.NewProducer(Properties{})
	must(t, err)
	defer producer.Close()
	must(t, producer.SetOAuthBearerToken(client.token))
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		code       kafka.ErrorCode
		text, want string
	}{
		{kafka.ErrAllBrokersDown, "1/1 brokers are down", "ask: Kafka is unreachable (1/1 brokers are down); check --brokers"},
		{kafka.ErrTransport, "Connection refused (after 3ms in state CONNECT, 4 identical error(s) suppressed)", "(Connection refused); check"},
		{kafka.ErrAllBrokersDown, "SASL authentication error: no", "refused the login"},
		{kafka.ErrTimedOutQueue, "SASL authentication error: SaslAuthenticateRequest failed: Local: Timed out in queue", "did not answer the login"},
		{kafka.ErrResolve, "Failed to resolve 'k:9092'", "advertised.listeners"},
		{kafka.ErrSsl, "SSL handshake failed: certificate verify failed", "ssl.ca.location"},
		{kafka.ErrGroupAuthorizationFailed, "", "Read on the group"},
		{kafka.ErrInconsistentGroupProtocol, "", "partition.assignment.strategy"},
		{kafka.ErrFatal, "ConsumerGroupHeartbeat fatal error: Broker: API version not supported", "group.protocol=classic"},
		{kafka.ErrFatal, "Fatal consumer error: " + kafka.ErrFencedInstanceID.String(), "same group.instance.id"},
		{kafka.ErrBadMsg, "odd", "ask: odd"},
	} {
		err := kafka.NewError(c.code, c.text, false)
		got := Explain(fmt.Errorf("ask: %w", err))
		if !strings.Contains(got, c.want) {
			t.Errorf("want %q, got %q", c.want, got)
		}
		if again := Explain(fmt.Errorf("%s%.0w", got, err)); again != got {
			t.Errorf("explained a second time, %q becomes %q", got, again)
		}
	}
	if got := Explain(errors.New("certificate verify failed")); got != "certificate verify failed" {
		t.Errorf("got %q", got)
	}
}
