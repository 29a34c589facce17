package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/inject"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

const maxManifestBytes = 32 << 20

func init() { register(newInjectCommand) }

func newInjectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inject",
		Short: "Add the sidecar to Kubernetes manifests",
		Long: `Read Kubernetes manifests on standard input, and write them with the sidecar
added to a Deployment, StatefulSet or Argo Rollout, as the library chart would.
All else stays as it is. Run again, it brings the sidecar up to date, and changes
nothing if that is so already. It checks the settings, and talks to no cluster.
After an error it has written nothing, and exits 2.`,
		Example: `  sidecar inject --config sidecar.yaml --image registry.example.com/kafka-sidecar:v0.1.0 \
    --secret kafka-login < app.yaml | kubectl apply -f -`,
	}
	var options inject.Options
	flags := cmd.Flags()
	flags.SortFlags = false
	settings := flags.String("config", "", "The sidecar's settings `FILE`. Its paths and variables are those of the pod.")
	flags.StringVar(&options.Image, "image", "", "The sidecar's image, as `REPOSITORY:TAG`.")
	flags.StringSliceVar(&options.Secrets, "secret", nil, "Mount the Secret of this `NAME` at /etc/sidecar/secrets/NAME. Repeats.")
	values := flags.StringArray("values", nil, "A `FILE` of the library chart's values, such as env and resources. Repeats.")
	flags.StringArrayVar(&options.Set, "set", nil, "One of those values, as `PATH=VALUE`. Repeats.")
	flags.StringSliceVar(&options.Workloads, "workload", nil,
		"Which of several gets the sidecar: `NAME`, KIND/NAME or NAMESPACE/KIND/NAME. Repeats.")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := readInjectFiles(&options, *settings, *values); err != nil {
			return err
		}
		manifests, err := readManifests(cmd.InOrStdin())
		if err != nil {
			return exit.Usage(err)
		}
		// The signal may also have cut short the program that wrote the input.
		if cmd.Context().Err() != nil {
			return errors.New("stopped by a signal; nothing was written")
		}
		result, err := inject.Run(manifests, options)
		if err != nil {
			return exit.Usage(errors.New(printableLines(err.Error())))
		}
		for _, warning := range result.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "sidecar: warning:", telemetry.Printable(warning))
		}
		_, err = io.WriteString(cmd.OutOrStdout(), result.Manifests)
		return err
	}
	return cmd
}

func readInjectFiles(options *inject.Options, settings string, values []string) error {
	for _, path := range values {
		root, err := config.ReadYAML(path)
		if err != nil {
			return err
		}
		options.Values = append(options.Values, inject.File{Name: path, Root: root})
	}
	if settings == "" {
		return nil
	}
	root, err := config.ReadYAML(settings)
	options.Settings = &inject.File{Name: settings, Root: root}
	return err
}

// readManifests returns UTF-8 without a byte order mark. It keeps the line ends.
func readManifests(in io.Reader) (string, error) {
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return "", errors.New("give the manifests on standard input, as in: sidecar inject ... < app.yaml")
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxManifestBytes+1))
	if len(text) > maxManifestBytes {
		return "", errors.New("the manifests are larger than 32 MiB; pipe in only those with the workload")
	}
	return string(text), err
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = telemetry.Printable(line)
	}
	return strings.Join(lines, "\n")
}
