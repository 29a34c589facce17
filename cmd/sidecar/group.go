package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin/console"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin/direct"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/groupstatus"
	"github.com/kafkasidecar/kafka-sidecar/internal/hint"
)

func init() { register(newGroupCommand) }

func newGroupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "group", Short: "Look at a whole consumer group"}
	cmd.AddCommand(newGroupStatusCommand())
	return cmd
}

type groupStatusCommand struct {
	groupCommand
	asJSON, watch, all bool
}

func newGroupStatusCommand() *cobra.Command {
	s := &groupStatusCommand{}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is wrong with a group, since when, and what to do",
		Long: `Show what is wrong with a group, since when, and what to do; then its pods and
partitions. It reads Kafka and the pods' reports in the checkpoint topic, so it
needs the settings of "sidecar run", but no connection to a pod. It writes nothing.`,
		Example: `  sidecar group status --config sidecar.yaml --watch`,
		RunE:    s.run,
	}
	cmd.Flags().BoolVar(&s.asJSON, "json", false, "Print one line of JSON, as GET /v1/subscriptions/NAME/group answers.")
	cmd.Flags().BoolVar(&s.watch, "watch", false, "Print again every second, until interrupted.")
	cmd.Flags().BoolVar(&s.all, "all", false, "Leave no trouble, partition or recovery out of a long list.")
	s.cmd = cmd
	s.addSubscriptionFlag(cmd, `"default", or the only one`)
	s.loader = addSettingsFlags(cmd, "topic", "checkpoint-topic")
	cmd.Flags().Lookup("topic").Usage = "A topic to show, or with a leading ^ a pattern. Default: those that the group reads."
	return cmd
}

func (s *groupStatusCommand) run(cmd *cobra.Command, _ []string) error {
	sub, cfg, err := s.load()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	group, err := direct.Connect(ctx, sub, startLog(cmd, cfg))
	if err != nil {
		return err
	}
	defer group.Close()
	_ = group.Store.Sync(ctx) // The status says why there are no reports.

	stored := func() groupstatus.Stored { return groupstatus.ReadStore(group.Store) }
	viewer := groupstatus.NewViewer(groupstatus.Dialer(sub), stored)
	var viewing sync.WaitGroup
	viewing.Go(func() { viewer.Run(ctx) })
	defer viewing.Wait()
	defer stop()

	// The first reading may take its time. A watch goes on with what it has.
	patience := commandTimeout
	return printOrWatch(cmd, s.watch, s.asJSON, func(ctx context.Context) (string, error) {
		reading := viewer.Get(ctx, patience)
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		if reading.Err != nil && !s.watch {
			return "", fmt.Errorf("ask Kafka about the group: %s", connect.Explain(reading.Err))
		}
		patience = groupstatus.Patience
		return s.format(groupstatus.Join(groupstatus.Evidence{Settings: sub, Now: time.Now(), Kafka: reading, Stored: stored()}))
	})
}

func (s *groupStatusCommand) format(status *pb.GroupStatusResponse) (string, error) {
	for _, t := range status.GetTroubles() {
		if t.GetCommand() != "" {
			t.Command += s.settingsFor(t)
		}
	}
	if s.asJSON {
		return console.StatusJSON(status)
	}
	return console.GroupPrinter{Status: status, All: s.all}.String(), nil
}

// settingsFor repeats the flags by which this command found the group, so that the one that
// it suggests works in the same shell.
func (s *groupStatusCommand) settingsFor(t *pb.Trouble) string {
	names := []string{"config", "brokers", "checkpoint-topic", "kafka-config", "kafka-property", "kafka-secret-file", "sasl-password-file", "sasl-token-file", "aws-msk-region"}
	// A skip names its own topic.
	if t.GetRecord() == nil {
		names = append(names, "topic")
	}
	var out strings.Builder
	for _, flag := range s.loader.GivenFlags(names...) {
		out.WriteString(" " + flag[0] + " " + hint.ShellWord(flag[1]))
	}
	return out.String()
}
