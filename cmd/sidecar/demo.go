package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/kafkasidecar/kafka-sidecar/internal/demo"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

func init() { register(newDemoCommand) }

func newDemoCommand() *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try the sidecar with an embedded broker and sample orders",
		Long: `Try the sidecar with an embedded broker, sample orders and a sample app that
fails now and then. It also starts an empty schema registry. It needs nothing
else, and keeps nothing when it stops.

With your own app it exits 1 if that has acknowledged nothing. To use your own
settings and records too, see "sidecar dev".`,
		Example: `  sidecar demo
  sidecar demo --webhook http://127.0.0.1:8080/events
  sidecar demo --no-app`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Duration < 0 {
				return exit.Usage(errors.New("--duration is negative; give one such as 30s, or leave it out"))
			}
			if options.NoApp && options.Webhook != "" {
				return exit.Usage(errors.New("--no-app is for an app that opens a stream and --webhook for one that takes requests; choose one"))
			}
			out := telemetry.NewOutput(cmd.OutOrStdout())
			defer out.Flush()
			return demo.Run(cmd.Context(), options, out, serviceLog("text", slog.LevelWarn))
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&options.Duration, "duration", 0, "Stop after this long, instead of at Ctrl-C.")
	flags.StringVar(&options.Webhook, "webhook", "", "Post the orders to your own app at this `URL`.")
	flags.BoolVar(&options.NoApp, "no-app", false, "Start no sample app, so that your own can open the stream.")
	flags.StringVar(&options.Listen.GRPC, "grpc-listen", "", "The gRPC API's `ADDRESS`. (default 127.0.0.1:7070, or else a free port)")
	flags.StringVar(&options.Listen.HTTP, "http-listen", "", "The `ADDRESS` of the HTTP API and the live page. (default 127.0.0.1:7071, or else a free port)")
	flags.StringVar(&options.Listen.Health, "health-listen", "", "The `ADDRESS` of the probes and metrics. (default 127.0.0.1:7072, or else a free port)")
	addKafkaListenFlag(flags, &options.KafkaListen)
	return cmd
}
