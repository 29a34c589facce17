package demo

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"syscall"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/embedded"
	"github.com/kafkasidecar/kafka-sidecar/internal/server"
)

// startSidecar gives a listener that the user has not chosen its default port if that is
// free, since the sample apps and the manual use it.
func startSidecar(ctx context.Context, broker string, options Options, log *slog.Logger) (*embedded.Sidecar, error) {
	args := []string{
		"--brokers", broker, "--group", group, "--topic", topic, "--start", "earliest", "--webhook", options.Webhook,
		"--commit-interval", "200ms", "--drain-timeout", "2s", "--backoff-max", "5s",
	}
	for flag, address := range listeners(&options.Listen) {
		if *address != "" {
			args = append(args, flag, *address)
		}
	}
	cfg, err := config.Parse(args)
	if err != nil {
		return nil, err
	}
	start := func(keep func(address string) bool) (*embedded.Sidecar, error) {
		at, chosen := server.Addresses{GRPC: cfg.GRPCListen, HTTP: cfg.HTTPListen, Health: cfg.HealthListen}, listeners(&options.Listen)
		for flag, address := range listeners(&at) {
			if *chosen[flag] == "" && !keep(*address) {
				*address = config.FreePort
			}
		}
		cfg.GRPCListen, cfg.HTTPListen, cfg.HealthListen = at.GRPC, at.HTTP, at.Health
		return embedded.StartSidecar(ctx, cfg, log)
	}
	sidecar, err := start(isFree)
	if errors.Is(err, syscall.EADDRINUSE) {
		// Another process may have taken a port after the check.
		return start(func(string) bool { return false })
	}
	return sidecar, err
}

func listeners(at *server.Addresses) map[string]*string {
	return map[string]*string{"--grpc-listen": &at.GRPC, "--http-listen": &at.HTTP, "--health-listen": &at.Health}
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
