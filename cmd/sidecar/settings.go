package main

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

// addSettingsFlags takes every flag of "sidecar run", so that its command line
// can be reused. Help shows those that reach Kafka and the ones named.
func addSettingsFlags(cmd *cobra.Command, shown ...string) *config.Loader {
	settings := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	loader := config.AddFlags(settings)
	shown = append(shown, "config", "brokers", "group")
	settings.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains(shown, flag.Name) && !strings.HasPrefix(flag.Name, "kafka-")
	})
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(settings)
	return loader
}

// startLog returns the logger, after it has logged the settings' warnings.
func startLog(cmd *cobra.Command, cfg *config.Config) *slog.Logger {
	log := telemetry.NewLogger(cmd.ErrOrStderr(), cfg.LogFormat, cfg.LogLevel)
	cfg.LogWarnings(log)
	return log
}

// oneSubscription returns the named subscription, or the only one if there is no name.
func oneSubscription(cfg *config.Config, name string) (config.Subscription, error) {
	var names []string
	for _, sub := range cfg.Subscriptions {
		if sub.Name == name || name == "" && len(cfg.Subscriptions) == 1 {
			return sub, nil
		}
		names = append(names, sub.Name)
	}
	return config.Subscription{}, exit.Usage(fmt.Errorf("set --subscription to one of: %s", strings.Join(names, ", ")))
}
