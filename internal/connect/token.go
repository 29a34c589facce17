package connect

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

const (
	signingTimeout = 30 * time.Second
	// assumedLifetime is for a token that does not say when it expires.
	assumedLifetime = 5 * time.Minute
	// librdkafka wants a principal, though only the broker's view of it counts.
	assumedPrincipal = "kafka-sidecar"
)

var bearerToken = regexp.MustCompile(`^[\w.~+/-]+=*$`)

func newToken(ctx context.Context, settings config.Kafka) (kafka.OAuthBearerToken, error) {
	if settings.MSKRegion != "" {
		return signForMSK(ctx, settings.MSKRegion)
	}
	text, err := textfile.Secret(settings.TokenFile)
	if err != nil {
		return kafka.OAuthBearerToken{}, fmt.Errorf("cannot read --sasl-token-file: %w", err)
	}
	return parseToken(text, time.Now())
}

func signForMSK(ctx context.Context, region string) (kafka.OAuthBearerToken, error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	value, expiry, err := signer.GenerateAuthToken(ctx, region)
	if err != nil {
		return kafka.OAuthBearerToken{}, fmt.Errorf("cannot sign an AWS MSK IAM token: %w", err)
	}
	return kafka.OAuthBearerToken{TokenValue: value, Expiration: time.UnixMilli(expiry), Principal: assumedPrincipal}, nil
}

// parseToken reads a JWT's claims only to know when to renew it. Checking them
// is the broker's job.
func parseToken(text string, now time.Time) (kafka.OAuthBearerToken, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "Bearer ")
	if !bearerToken.MatchString(text) {
		return kafka.OAuthBearerToken{}, errors.New("--sasl-token-file must hold the token alone, with no JSON or quotes around it")
	}
	var claims struct {
		Subject string  `json:"sub"`
		Expiry  float64 `json:"exp"`
	}
	if parts := strings.Split(text, "."); len(parts) == 3 {
		// An opaque token may have dots too. It then has no claims.
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims)
	}
	expiry := now.Add(assumedLifetime)
	if claims.Expiry != 0 {
		// The binding counts in nanoseconds, which a token that never expires overflows.
		expiry = time.Unix(int64(min(claims.Expiry, float64(now.Add(24*time.Hour).Unix()))), 0)
	}
	if !expiry.After(now) {
		return kafka.OAuthBearerToken{}, fmt.Errorf("the token in --sasl-token-file expired at %s", expiry.UTC().Format(time.RFC3339))
	}
	return kafka.OAuthBearerToken{TokenValue: text, Expiration: expiry, Principal: cmp.Or(claims.Subject, assumedPrincipal)}, nil
}
