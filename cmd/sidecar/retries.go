package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin/console"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin/direct"
	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/prepare"
	"github.com/kafkasidecar/kafka-sidecar/internal/retries"
	"github.com/kafkasidecar/kafka-sidecar/internal/topics"
)

func init() { register(newRetriesCommand) }

func newRetriesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retries",
		Short: "List parked records, try them now, or accept their loss",
		Long: `List parked records, try them now, or accept their loss.

With --retry-delays, a record that has used up --max-attempts is parked: it waits
in the retry topic while its partition goes on.`,
	}
	cmd.AddCommand(newRetriesListCommand(), newRetriesNowCommand(), newAcceptLossCommand())
	return cmd
}

// retriesCommand is what the three commands share.
type retriesCommand struct {
	*groupCommand
	flags            *choose.Flags
	asJSON, payloads bool

	choice   choose.Choice
	stalled  *time.Timer
	lastLine string
}

func (r *retriesCommand) complete(cmd *cobra.Command, options choose.Options, run func(context.Context) error) *cobra.Command {
	cmd.Long += "\n\nRun it on any pod of the group, or in a shell with the settings of \"sidecar run\"."
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "Print lines of JSON.")
	r.flags = choose.AddFlags(cmd, options)
	r.groupCommand = addSidecarOrGroupFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if r.choice, err = r.flags.Choice(time.Now()); err != nil {
			return err
		}
		r.stalled = time.AfterFunc(stallNotice, func() { cmd.PrintErrln("Reading the retry topic, or waiting for a sidecar or for Kafka.") })
		defer r.stalled.Stop()
		return run(cmd.Context())
	}
	return cmd
}

func newRetriesListCommand() *cobra.Command {
	r := &retriesCommand{}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the group's parked records",
		Long: `List the group's parked records, each with its last failure and when it is due.
It reads the retry topic, whether the group is running or not.`,
		Example: `  sidecar retries list --config sidecar.yaml --reason "timed out" --payloads`,
	}
	cmd.Flags().BoolVar(&r.payloads, "payloads", false, "Also print keys, values and headers, decoded if --decode is set.")
	return r.complete(cmd, choose.Options{Failed: true}, r.list)
}

func (r *retriesCommand) list(ctx context.Context) error {
	printer := &console.Parked{Out: r.cmd.OutOrStdout(), JSON: r.asJSON, Payloads: r.payloads}
	add := func(parked *pb.ParkedRecord) error {
		r.stalled.Stop()
		return printer.Add(parked)
	}
	err := r.throughSidecarOrKafka(func(client pb.AdminServiceClient, subscription string) error {
		request := &pb.ListParkedRequest{Subscription: subscription, Choice: admin.ChoiceToProto(r.choice), Payloads: r.payloads}
		return follow(ctx, client.ListParked, request, func(reply *pb.ListParkedResponse) error { return add(reply.GetRecord()) })
	}, r.withParked(func(parked retries.Group, _ *direct.Group) error {
		return parked.List(ctx, retries.Listing{Choice: r.choice, Payloads: r.payloads}, add)
	}))
	if unprinted := printer.Flush(); err != nil || unprinted != nil {
		return cmp.Or(err, unprinted)
	}
	r.cmd.PrintErrln(printer.Summary())
	return nil
}

func newRetriesNowCommand() *cobra.Command {
	r := &retriesCommand{}
	cmd := &cobra.Command{
		Use:   "now",
		Short: "End the delays of parked records",
		Long: `End the delays of the group's parked records, or of those chosen. Those that wait behind
them follow in order. A record that fails again has used up that delay, and after
the last one it is dead-lettered, so try one first.`,
		Example: `  sidecar retries now --config sidecar.yaml --limit 1
  sidecar retries now --config sidecar.yaml --reason "timed out"`,
	}
	return r.complete(cmd, choose.Options{Failed: true, Changes: true}, r.now)
}

func (r *retriesCommand) now(ctx context.Context) error {
	dryRun := r.flags.DryRun
	show := func(p *pb.RetryNowResponse) error { return r.show(p, console.RetryNowProgress(p, dryRun)) }
	return r.throughSidecarOrKafka(func(client pb.AdminServiceClient, subscription string) error {
		return follow(ctx, client.RetryNow, &pb.RetryNowRequest{Subscription: subscription, Choice: admin.ChoiceToProto(r.choice), DryRun: dryRun}, show)
	}, r.withParked(func(parked retries.Group, group *direct.Group) error {
		return parked.Now(ctx, group.Caller, retries.NowRequest{Choice: r.choice, DryRun: dryRun}, show)
	}))
}

func newAcceptLossCommand() *cobra.Command {
	r := &retriesCommand{}
	cmd := &cobra.Command{
		Use:   "accept-loss",
		Short: "Go on without parked records that the retry topic has lost",
		Long: `Let the partitions that are held for parked_lost go on, without the records that the
retry topic has lost. It cannot be undone. Each partition reports the recovery
parked_lost. "sidecar replay" can deliver what the source topics still have.`,
		Example: `  sidecar retries accept-loss --config sidecar.yaml --dry-run`,
	}
	return r.complete(cmd, choose.Options{WholePartitions: true, Changes: true}, r.acceptLoss)
}

func (r *retriesCommand) acceptLoss(ctx context.Context) error {
	dryRun := r.flags.DryRun
	show := func(p *pb.AcceptParkedLossResponse) error { return r.show(p, console.AcceptLossProgress(p, dryRun)) }
	return r.throughSidecarOrKafka(func(client pb.AdminServiceClient, subscription string) error {
		return follow(ctx, client.AcceptParkedLoss, &pb.AcceptParkedLossRequest{Subscription: subscription, Only: r.choice.Only, DryRun: dryRun}, show)
	}, r.withParked(func(parked retries.Group, group *direct.Group) error {
		return parked.AcceptLoss(ctx, group.Caller, retries.LossRequest{Only: r.choice.Only, DryRun: dryRun}, show)
	}))
}

// show prints progress that is new.
func (r *retriesCommand) show(progress proto.Message, line string) error {
	if line == r.lastLine {
		return nil
	}
	r.lastLine = line
	r.stalled.Reset(stallNotice)
	if r.asJSON {
		return console.MessageLine(r.cmd.OutOrStdout(), progress)
	}
	_, err := fmt.Fprintln(r.cmd.OutOrStdout(), line)
	return err
}

// withParked opens the group's parked records for use, straight through Kafka.
func (r *retriesCommand) withParked(use func(retries.Group, *direct.Group) error) func(*direct.Group) error {
	return func(group *direct.Group) error {
		sub := group.Settings
		parked := retries.Group{
			SyncCheckpoints: group.Store.Sync,
			OpenTopic:       func() retries.Topic { return retries.OpenTopic(group.Conn, group.Store, sub, group.Log) },
			Sources: func(ctx context.Context) (map[string]cluster.Topic, error) {
				selected, _, err := topics.Selected(ctx, group.Conn, sub)
				return selected, err
			},
		}
		return withDecoder(group, r.payloads || r.choice.TestsRecords(), func(preparer *prepare.Preparer) error {
			if preparer != nil {
				parked.Decoder = preparer
			}
			return use(parked, group)
		})
	}
}
