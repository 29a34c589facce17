package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/preflight"
)

func init() { register(newConfigCommand) }

func newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Check the settings, or print their JSON Schema"}
	cmd.AddCommand(newConfigCheckCommand(), &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the YAML file",
		RunE:  func(cmd *cobra.Command, _ []string) error { return config.WriteSchema(cmd.OutOrStdout()) },
	})
	return cmd
}

func newConfigCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the settings, then try Kafka, the schema registry and the webhook",
		Long: `Validate the settings, then try the brokers, login, topics, permissions,
schema registry and webhook connections. Decoding, the filter and the routes are
tried on the newest record of each topic. It takes the settings of "sidecar run",
joins no group and writes nothing. It exits 2 for bad settings and 1 when
something fails.`,
	}
	offline := cmd.Flags().Bool("offline", false, "Only validate the settings. A secret file that is absent is a warning.")
	timeout := cmd.Flags().Duration("timeout", 10*time.Second, "How long each try may take.")
	loader := config.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout <= 0 {
			return exit.Usage(errors.New("--timeout must be more than 0"))
		}
		if *offline {
			loader.AllowAbsentFiles()
		}
		cfg, err := loader.Load()
		if err != nil {
			return err
		}
		report := preflight.NewReport(cmd.OutOrStdout(), cfg)
		if !*offline {
			for _, sub := range cfg.Subscriptions {
				report.Try(cmd.Context(), sub, *timeout)
			}
		}
		return report.Err()
	}
	return cmd
}
