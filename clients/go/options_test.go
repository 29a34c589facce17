package sidecar

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"
)

func TestBadOptionsAreNamed(t *testing.T) {
	for want, option := range map[string]Option{
		"WithConcurrency":     WithConcurrency(0),
		"WithMaxInFlight":     WithMaxInFlight(-1),
		"WithMaxMessageBytes": WithMaxMessageBytes(1023),
		"WithHandlerTimeout":  WithHandlerTimeout(0),
		"WithStopTimeout":     WithStopTimeout(-1),
		"RequireOrdering":     RequireOrdering("total"),
	} {
		if _, err := newSettings([]Option{option}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBadAddressIsFatal(t *testing.T) {
	for _, address := range []string{"7070", "localhost", "http://localhost:7070", "localhost:70700", "unix:"} {
		err := Consume(t.Context(), func(context.Context, *Record) error { return nil }, WithAddress(address))
		if err == nil || !strings.Contains(err.Error(), "HOST:PORT or unix:PATH") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestOptionsBeatVariables(t *testing.T) {
	t.Setenv("KAFKA_SIDECAR_ADDRESS", " unix:/run/sidecar\n")
	t.Setenv("KAFKA_SIDECAR_SUBSCRIPTION", "orders")
	s, err := newSettings([]Option{WithSubscription("refunds")})
	if err != nil || s.address != "unix:/run/sidecar" || s.subscription != "refunds" {
		t.Errorf("got %q, %q and %v", s.address, s.subscription, err)
	}
}

func TestTokenFileAsPeopleSaveIt(t *testing.T) {
	s := &settings{tokenFile: filepath.Join(t.TempDir(), "token")}
	for content, wantErr := range map[string]string{
		"secret": "", "secret\n": "", "\uFEFFsecret\r\nolder\r\n": "", "\n\n  secret \t\n": "",
		" \n": "holds no token", "\xff\xfes\x00e\x00": "save the file as UTF-8",
	} {
		if err := os.WriteFile(s.tokenFile, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, err := s.authorize(t.Context())
		if err != nil {
			if wantErr == "" || !strings.Contains(err.Error(), wantErr) {
				t.Errorf("%q gave %v", content, err)
			}
			continue
		}
		if sent, _ := metadata.FromOutgoingContext(ctx); wantErr != "" || !slices.Equal(sent["authorization"], []string{"Bearer secret"}) {
			t.Errorf("%q gave %v", content, sent)
		}
	}
}

func TestBadTokenFileIsFatalOnlyAtTheStart(t *testing.T) {
	dir := t.TempDir()
	s := &settings{address: "unix:" + filepath.Join(dir, "none"), tokenFile: filepath.Join(dir, "token")}
	connect := func(changeErr error, wantFatal bool, wantCause string) {
		t.Helper()
		if changeErr != nil {
			t.Fatal(changeErr)
		}
		stream := startStream(t.Context(), s)
		<-stream.responses
		stream.close()
		if isFatal(stream.err) != wantFatal || !strings.Contains(stream.err.Error(), wantCause) {
			t.Errorf("got %v, want %q and fatal %t", stream.err, wantCause, wantFatal)
		}
	}
	connect(nil, true, "reading the token file")
	connect(os.WriteFile(s.tokenFile, []byte("secret"), 0o600), false, "dial unix")
	connect(os.Truncate(s.tokenFile, 0), false, "holds no token")
	connect(os.Remove(s.tokenFile), false, "reading the token file")
}
