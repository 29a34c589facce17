package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/dev"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/seed"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

func init() { register(newDevCommand) }

func newDevCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev [flags] [-- COMMAND [ARGS]]",
		Short: "Run or test your app with an embedded broker and registry",
		Long: `Run or test your app with an embedded broker and schema registry.

It takes the same flags, environment and file as "sidecar run", and makes the
topics that they name. It never contacts the brokers or the registry that they
name, and needs none of their secrets.

A command after -- starts the app, with KAFKA_SIDECAR_ADDRESS set to a free port.
With --exit-when-done that is a test: the exit code is 0 only if every record was
acknowledged or filtered.`,
		Example: `  sidecar dev --config sidecar.yaml --seed orders=orders.jsonl
  sidecar dev --config sidecar.yaml --seed orders=orders.jsonl --exit-when-done -- python app.py
  sidecar dev --decode value --schema orders-value=order.avsc --seed orders=orders.jsonl -- ./app`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.New("put -- before the app's command, and quote a flag's value that holds spaces")
			}
			return nil
		},
	}
	options := addDevFlags(cmd.Flags())
	loader := addSettingsFlags(cmd, "topic", "webhook", "decode", "grpc-listen", "http-listen")
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Usage = strings.TrimSuffix(flag.Usage, config.RequiredMark)
		flag.Hidden = flag.Hidden || flag.Name == "brokers" || strings.HasPrefix(flag.Name, "kafka-") && flag.Name != "kafka-listen"
	})

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Command = args
		for _, flag := range loader.GivenFlags("webhook") {
			options.NamedWebhook = flag[1]
		}
		if err := checkDevOptions(options, cmd.Flags()); err != nil {
			return exit.Usage(err)
		}
		// The app is in a process group of its own, which a closing terminal does not reach.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		defer stop()
		out := telemetry.NewOutput(cmd.OutOrStdout())
		defer out.Flush()
		return dev.Run(ctx, *options, loader, out, func(cfg *config.Config) *slog.Logger { return serviceLog(cfg.LogFormat, cfg.LogLevel) })
	}
	return cmd
}

func addDevFlags(flags *pflag.FlagSet) *dev.Options {
	o := new(dev.Options)
	addSeed := func(format seed.Format) func(string) error {
		return func(text string) error {
			topic, path, _ := strings.Cut(text, "=")
			if !config.IsTopicName(topic) || path == "" {
				return errors.New("write it as TOPIC=FILE, such as orders=orders.jsonl")
			}
			o.Seeds = append(o.Seeds, dev.SeedFile{Topic: topic, Path: path, Format: format})
			return nil
		}
	}
	flags.Func("seed", "Load `TOPIC=FILE`. Each line is a JSON value, or a line of \"sidecar peek --json\". Repeats.", addSeed(seed.Values))
	flags.Func("seed-records", "Load `TOPIC=FILE`. Each line is a record such as {\"key\": \"k\", \"value\": {}}. Repeats.", addSeed(seed.Records))
	flags.Func("schema", "Register `SUBJECT=FILE`, an Avro, Protobuf or JSON schema. Repeats.", func(text string) error {
		subject, path, _ := strings.Cut(text, "=")
		if subject == "" || path == "" {
			return errors.New("write it as SUBJECT=FILE, such as orders-value=order.avsc")
		}
		o.Schemas = append(o.Schemas, dev.SchemaFile{Subject: subject, Path: path})
		return nil
	})
	flags.BoolVar(&o.ExitWhenDone, "exit-when-done", false, "Stop when the records are done, and exit 0 only if each was acknowledged or filtered.")
	flags.DurationVar(&o.Timeout, "timeout", 30*time.Second, "How long --exit-when-done waits.")
	flags.StringVar(&o.ReportFile, "report", "", "At the end, write the counts, the failures and what was published to this `FILE` as JSON.")
	flags.Func("app-address", "Post to this `HOST:PORT`, whatever host the webhooks name. Port 0 picks a free one, which the command gets in PORT.", setHostPort(&o.AppAddress))
	addKafkaListenFlag(flags, &o.KafkaListen)
	flags.Int32Var(&o.Partitions, "topic-partitions", 3, "Give each topic `N` partitions, unless its seeds need more.")
	return o
}

func addKafkaListenFlag(flags *pflag.FlagSet, address *string) {
	*address = config.FreePort
	flags.Func("kafka-listen", "The embedded broker's `HOST:PORT`, for other programs. (default a free port)", setHostPort(address))
}

func setHostPort(address *string) func(string) error {
	return func(text string) error {
		_, port, _ := net.SplitHostPort(text)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return errors.New("write it as HOST:PORT, such as 127.0.0.1:9092")
		}
		if *address = text; strings.HasPrefix(text, ":") {
			*address = "127.0.0.1" + text
		}
		return nil
	}
}

func checkDevOptions(o *dev.Options, flags *pflag.FlagSet) error {
	switch {
	case o.ExitWhenDone && len(o.Seeds) == 0:
		return errors.New("--exit-when-done has no records to wait for; add --seed TOPIC=FILE")
	case flags.Changed("timeout") && !o.ExitWhenDone:
		return errors.New("--timeout goes with --exit-when-done")
	case o.Timeout <= 0:
		return errors.New("--timeout must be more than 0, such as 30s")
	case o.Partitions < 1 || o.Partitions > seed.MaxPartitions:
		return fmt.Errorf("--topic-partitions must be from 1 to %d", seed.MaxPartitions)
	}
	return nil
}
