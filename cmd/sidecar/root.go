package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
)

var commands []func() *cobra.Command

// register adds a command to the root. Call it from init.
func register(newCommand func() *cobra.Command) { commands = append(commands, newCommand) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sidecar",
		Short: "Push Kafka records to an app, and commit only what it acknowledges",
		Long: `Push Kafka records to an app, and commit only what it acknowledges.

Exit codes: 0 orderly stop, 1 fatal error, 2 bad usage or configuration,
3 a position needs a person's decision.`,
		// Cobra puts "sidecar version " before it. A template of our own would make the
		// linker keep every exported method, and an idle sidecar's memory pays for those.
		Version:       strings.TrimSpace(strings.TrimPrefix(describeBuild(), "sidecar")),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	root.InitDefaultCompletionCmd()
	return root
}

// execute runs one command. Whatever goes wrong before the command's own code
// starts is bad usage.
func execute(ctx context.Context, args []string) error {
	root := newRootCommand()
	root.SetArgs(args)
	started := false
	walk(root, func(cmd *cobra.Command) {
		completeValues(cmd)
		if cmd.HasSubCommands() && !cmd.Runnable() {
			refuseUnknownCommands(cmd)
		} else if run := cmd.RunE; run != nil {
			if cmd.Args == nil {
				cmd.Args = refuseArguments
			}
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})
	err := root.ExecuteContext(ctx)
	if !started {
		return exit.Usage(err)
	}
	return err
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}

// refuseUnknownCommands makes an unknown subcommand an error. Cobra would answer
// it with help and exit code 0.
func refuseUnknownCommands(group *cobra.Command) {
	group.Args = cobra.ArbitraryArgs
	group.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return unknownCommand(cmd, args[0])
	}
}

func unknownCommand(group *cobra.Command, given string) error {
	var names []string
	for _, child := range group.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	hint := suggest.Hint(`"`+group.CommandPath()+` %s"`, suggest.Nearest(given, names))
	return fmt.Errorf("unknown command %q%s", given, cmp.Or(hint, `; "`+group.CommandPath()+` --help" lists the commands`))
}

// refuseArguments fails if there is an argument. It does not show it, since it may
// be the rest of a password that the shell split.
func refuseArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("%q takes only flags, but got %d more argument(s); quote a value that holds spaces, and write a switch as --flag=false",
		cmd.CommandPath(), len(args))
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	if _, ok := errors.AsType[*pflag.NotExistError](err); ok && cmd.HasSubCommands() {
		return fmt.Errorf("%w; name a command first, which \"%s --help\" lists", err, cmd.CommandPath())
	}
	return config.ExplainFlagError(cmd.Flags(), err)
}

func completeValues(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if choices := config.Choices(flag); len(choices) > 0 {
			// This fails only for a flag that has a completion already.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
}
