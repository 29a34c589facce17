package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/spf13/cobra"
)

// version is set by -ldflags "-X main.version=...".
var version string

func init() { register(newVersionCommand) }

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Name this build and its librdkafka",
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), describeBuild())
			return err
		},
	}
}

func describeBuild() string {
	_, librdkafka := kafka.LibraryVersion()
	return fmt.Sprintf("sidecar %s\nlibrdkafka %s\n%s %s/%s\n",
		buildVersion(), librdkafka, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func buildVersion() string {
	module := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(version, module, "(devel)")
}
