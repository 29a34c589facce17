package connect

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/reload"
)

// A login is the part of a live client that takes new credentials.
type login interface {
	SetSaslCredentials(username, password string) error
	SetOAuthBearerToken(kafka.OAuthBearerToken) error
	SetOAuthBearerTokenFailure(reason string) error
}

// credentials passes changes in a cluster's secret files on to its open clients.
type credentials struct {
	settings config.Kafka
	log      *slog.Logger

	// mu is held during every reload, and so keeps a client from being closed while
	// it is given credentials.
	mu sync.Mutex
	// properties are librdkafka's, with the files' contents in place of their paths.
	properties *reload.Value[map[string]string]
	// token is the text that the clients were last given from --sasl-token-file.
	token string
	// clients maps each to the channel that is closed once it is out of date.
	clients  map[login]chan struct{}
	rotated  chan struct{}
	polledAt time.Time
}

func newCredentials(settings config.Kafka, log *slog.Logger) *credentials {
	c := &credentials{settings: settings, log: log, clients: map[login]chan struct{}{}, rotated: make(chan struct{})}
	c.properties = reload.New(reload.Source[map[string]string]{
		Read:  settings.Read,
		Parse: c.apply,
		Warn: func(err error) {
			log.Warn("the changed Kafka credentials cannot be used, so the old ones stay", "error", err)
		},
	})
	return c
}

// open makes a client from the files as they are now, or as they last were valid.
func (c *credentials) open(newClient func(properties map[string]string) (login, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.properties.Reload(); err != nil {
		return err
	}
	client, err := newClient(c.properties.Current())
	if err == nil {
		c.clients[client] = c.rotated
	}
	return err
}

func (c *credentials) forget(client login) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.clients, client)
}

// nextRotation returns a channel that is closed once the open clients must be replaced.
func (c *credentials) nextRotation() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.properties.Reload() // If the files were never valid, making a client says why.
	for _, outdated := range c.clients {
		if outdated != c.rotated {
			return outdated
		}
	}
	return c.rotated
}

func (c *credentials) outdated(client login) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.properties.Reload() // The files were valid when the client was made, so they stay as they last were.
	return c.clients[client] != c.rotated
}

// follow keeps the credentials in step with their files until done is closed.
// Any number may run at once.
func (c *credentials) follow(done <-chan struct{}) { reload.Poll(done, c.poll) }

// poll reads the files, unless another follower has in this interval. A change
// must last for a whole interval, since half a password looks like a password.
func (c *credentials) poll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.polledAt) < reload.Interval*3/4 {
		return
	}
	c.polledAt = time.Now()
	c.pushToken()
	c.properties.ReloadIfStable()
}

// apply gives a new password to the open clients. For any other change it asks
// for new clients, once librdkafka has shown that it can make them.
func (c *credentials) apply(next map[string]string) (map[string]string, error) {
	current := c.properties.Current()
	if current == nil {
		return next, nil
	}
	if !maps.Equal(withoutLogin(next), withoutLogin(current)) {
		if err := errors.Join(kafkaconf.Verify(next)...); err != nil {
			return nil, err
		}
		c.log.Info("a Kafka certificate or secret changed")
		close(c.rotated)
		c.rotated = make(chan struct{})
	}
	username, password := next[kafkaconf.Username], next[kafkaconf.Password]
	if username != current[kafkaconf.Username] || password != current[kafkaconf.Password] {
		c.log.Info("the Kafka password changed")
		for client := range c.clients {
			_ = client.SetSaslCredentials(username, password) // fails only on a closed client
		}
	}
	return next, nil
}

func withoutLogin(properties map[string]string) map[string]string {
	rest := maps.Clone(properties)
	delete(rest, kafkaconf.Username)
	delete(rest, kafkaconf.Password)
	return rest
}

// pushToken gives a changed token to the open clients. librdkafka may not ask for
// one until hours after the old one was revoked. A fault of the file is reported
// when it does ask.
func (c *credentials) pushToken() {
	if c.settings.TokenFile == "" {
		return
	}
	text, err := textfile.Secret(c.settings.TokenFile)
	if err != nil || text == c.token {
		return
	}
	c.token = text
	if token, err := parseToken(text, time.Now()); err == nil {
		for client := range c.clients {
			_ = client.SetOAuthBearerToken(token)
		}
	}
}

// renewToken answers librdkafka's request. After a failure it asks again in ten seconds.
func (c *credentials) renewToken(ctx context.Context, client login) {
	token, err := newToken(ctx, c.settings)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[client] == nil {
		return
	}
	if err == nil {
		err = client.SetOAuthBearerToken(token)
	}
	if err != nil {
		_ = client.SetOAuthBearerTokenFailure(err.Error()) // fails only on a closed client
	}
}
