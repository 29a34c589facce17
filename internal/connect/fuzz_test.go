package connect

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

func FuzzToken(f *testing.F) {
	for _, seed := range []string{`{"sub":"a","exp":2000000100}`, `{"exp":1e300}`, `{"exp":-1e300}`, `{"exp":1}`, `{"exp":"x"}`, "Bearer abc\n", `"abc"`} {
		f.Add(seed)
	}
	now := time.Unix(2_000_000_000, 0)
	f.Fuzz(func(t *testing.T, text string) {
		const secret = "hunter2"
		for _, text := range []string{text + secret, "e30." + base64.RawURLEncoding.EncodeToString([]byte(text)) + "." + secret} {
			token, err := parseToken(text, now)
			if err != nil {
				if strings.Contains(err.Error(), secret) {
					t.Fatalf("the error shows the token: %v", err)
				}
				continue
			}
			if left := token.Expiration.Sub(now); left <= 0 || left > 24*time.Hour || token.Principal == "" ||
				!strings.HasSuffix(text, token.TokenValue) || strings.ContainsAny(token.TokenValue, " \x00\x01\r\n") {
				t.Fatalf("%q is read as %+v", text, token)
			}
		}
	})
}

func FuzzExplain(f *testing.F) {
	f.Add(int(kafka.ErrTransport), "[thrd:b]: b:1: Disconnected (after 3ms in state APIVERSION_QUERY, 2 identical error(s) suppressed)")
	f.Add(int(kafka.ErrUnknown), "SASL authentication error:\n no")
	f.Add(int(kafka.ErrUnknown), "something else")
	f.Fuzz(func(t *testing.T, code int, text string) {
		err := fmt.Errorf("before: %w: after", kafka.NewError(kafka.ErrorCode(code), text, false))
		got := Explain(err)
		if got != err.Error() && (!strings.Contains(got, "); ") || strings.ContainsAny(got, "\r\n")) {
			t.Fatalf("%q is explained as %q", err, got)
		}
	})
}
