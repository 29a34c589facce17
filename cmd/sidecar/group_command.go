package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin/direct"
	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/prepare"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

// stallNotice is how long a command may show no progress before that is said.
const stallNotice = 15 * time.Second

// groupCommand is a command for one group, which reaches the right pod from anywhere.
type groupCommand struct {
	remote
	cmd     *cobra.Command
	timeout time.Duration
}

// addGroupFlags adds --subscription, --timeout and the settings of "sidecar run". Call it
// after the command's own flags, which take the place of settings with the same name.
func addGroupFlags(cmd *cobra.Command, shown ...string) *groupCommand {
	g := &groupCommand{cmd: cmd}
	g.addSubscriptionFlag(cmd, `"default", or the only one`)
	cmd.Flags().DurationVar(&g.timeout, "timeout", command.DefaultTimeout, "When the command goes through Kafka, how long to wait for a sidecar to take it.")
	g.loader = addSettingsFlags(cmd, append(shown, "checkpoint-topic")...)
	return g
}

// addSidecarOrGroupFlags is addGroupFlags for a command that may also go through a running sidecar.
func addSidecarOrGroupFlags(cmd *cobra.Command, shown ...string) *groupCommand {
	g := addGroupFlags(cmd, append(shown, clientFlags...)...)
	markKafkaOptional(cmd)
	return g
}

// markKafkaOptional is for a command that needs the brokers and the group only to go straight to Kafka.
func markKafkaOptional(cmd *cobra.Command) {
	for _, name := range []string{"brokers", "group"} {
		flag := cmd.Flags().Lookup(name)
		flag.Usage = strings.TrimSuffix(flag.Usage, config.RequiredMark)
	}
}

// throughKafka connects to the group's checkpoint topic, and words the errors of use for a terminal.
func (g *groupCommand) throughKafka(use func(*direct.Group) error) error {
	sub, cfg, err := g.load()
	if err != nil {
		return err
	}
	if g.timeout <= 0 {
		return exit.Usage(errors.New("--timeout must be above 0"))
	}
	if err := direct.NeedCheckpoints(sub); err != nil {
		return err
	}
	group, err := direct.Connect(g.cmd.Context(), sub, startLog(g.cmd, cfg))
	if err != nil {
		return err
	}
	defer group.Close()
	group.Caller.Timeout = g.timeout
	return explainRefusal(use(group))
}

// throughSidecarOrKafka prefers a running sidecar of the group, since that needs neither
// Kafka's login nor checkpoints. With --brokers it does not look for one, which might have a
// group of the same name on another cluster.
func (g *groupCommand) throughSidecarOrKafka(viaSidecar func(admin pb.AdminServiceClient, subscription string) error, viaKafka func(*direct.Group) error) error {
	ctx := g.cmd.Context()
	if g.cmd.Flags().Changed("brokers") {
		if sub, _, err := g.load(); err == nil && sub.CheckpointTopic != "" {
			return g.throughKafka(viaKafka)
		}
	}
	absent := g.call(ctx, func(admin pb.AdminServiceClient) error {
		subscription, err := g.findSubscription(ctx, admin)
		if err != nil {
			return err
		}
		return viaSidecar(admin, subscription)
	})
	if !errors.Is(absent, errNoSidecar) {
		return absent
	}
	sub, _, err := g.load()
	if err == nil {
		err = direct.NeedCheckpoints(sub)
	}
	if err != nil {
		// The exit code is that of a sidecar that is away, not of bad usage.
		return fmt.Errorf("%w. It cannot go straight to Kafka either: %s", absent, err.Error())
	}
	return g.throughKafka(viaKafka)
}

// follow makes a call that streams, and shows each reply. A sidecar that does not know the
// call counts as absent, so that the command goes straight to Kafka.
func follow[Request, Reply any](ctx context.Context, call func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Reply], error),
	request Request, show func(*Reply) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := call(ctx, request)
	for err == nil {
		var reply *Reply
		if reply, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = show(reply)
		}
	}
	if status.Code(err) == codes.Unimplemented {
		return errFirstRelease
	}
	return err
}

var errFirstRelease = fmt.Errorf("%w that can do this, only one of the first release", errNoSidecar)

// withDecoder passes a preparer that fetches schemas, or nil unless the command reads
// records and the settings decode them.
func withDecoder(group *direct.Group, readsRecords bool, use func(*prepare.Preparer) error) error {
	if !readsRecords || !group.Settings.Decodes() {
		return use(nil)
	}
	preparer, err := prepare.Open(group.Settings, group.Log)
	if err != nil {
		return err
	}
	defer preparer.FetchSchemas()()
	return use(preparer)
}

// load returns the subscription that the command is for. Like the admin API, it takes "default" from among several.
func (g *groupCommand) load() (config.Subscription, *config.Config, error) {
	cfg, err := g.loadGroup()
	if err != nil {
		return config.Subscription{}, nil, err
	}
	name := g.subscription
	if name == "" && len(cfg.Subscriptions) > 1 {
		name = config.DefaultSubscription
	}
	sub, err := oneSubscription(cfg, name)
	return sub, cfg, err
}

// explainRefusal gives an error the exit code that it has when it comes through the admin API.
func explainRefusal(err error) error {
	switch _, refused := errors.AsType[*refusal.Error](err); {
	case refused:
		return explainStatus(admin.StatusOf(err).Err())
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted; the command is withdrawn, and a part of it may be done")
	case err != nil && exit.Code(err) == 1:
		return errors.New(connect.Explain(err))
	}
	return err
}
