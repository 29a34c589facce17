package kafkaconf

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// An expander fills in the variables of a value that is parsed already.
type expander func(string) (string, error)

func asWritten(text string) (string, error) { return text, nil }

var (
	providerReference = regexp.MustCompile(`\$\{([\w-]+):(?:([^}:]*):)?([^}]*)\}`)
	usualProviders    = []string{"file", "directory", "dir", "secrets", "vault"}

	errProvider = errors.New("of config providers, only Kafka's own for files, directories and variables are read, " +
		"if config.providers.NAME.class names them; else use ${VARIABLE}, --sasl-password-file or --kafka-secret-file")
)

// newExpander knows variables, and the config providers that the entries declare.
func newExpander(entries []Entry, lookup textfile.Lookup) expander {
	classes := map[string]string{}
	for _, e := range entries {
		if rest, ok := strings.CutPrefix(e.Name, "config.providers."); ok && strings.HasSuffix(rest, ".class") {
			classes[strings.TrimSuffix(rest, ".class")] = simpleName(e.Value)
		}
	}
	return func(text string) (string, error) {
		var out strings.Builder
		var faults []error
		write := func(part string, err error) {
			out.WriteString(part)
			faults = append(faults, err)
		}
		done := 0
		for _, at := range providerReference.FindAllStringIndex(text, -1) {
			m := providerReference.FindStringSubmatch(text[at[0]:at[1]])
			// Expand reads ${env:NAME}, with or without a provider.
			if class := classes[strings.ToLower(m[1])]; m[1] != "env" && (class != "" || slices.Contains(usualProviders, m[1])) {
				write(textfile.Expand(text[done:at[0]], lookup))
				write(provide(class, m[2], m[3], lookup))
				done = at[1]
			}
		}
		write(textfile.Expand(text[done:], lookup))
		return out.String(), errors.Join(faults...)
	}
}

// provide does what one of Kafka's providers does for ${provider:path:key}.
func provide(class, path, key string, lookup textfile.Lookup) (text string, err error) {
	switch class {
	case "EnvVarConfigProvider":
		return textfile.Expand("${"+key+"}", lookup)
	case "DirectoryConfigProvider":
		path = filepath.Join(path, key)
		text, err = textfile.Secret(path)
	case "FileConfigProvider":
		text, err = readProperty(path, key)
	default:
		return "", errProvider
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %q: %w", path, err)
	}
	return text, nil
}

func readProperty(path, key string) (string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	all, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return "", errors.New("it is not a properties file")
	}
	value, ok := all.Get(key)
	if !ok || strings.ContainsRune(value, '\uFFFD') {
		return "", fmt.Errorf("it does not set %s, or not in UTF-8", key)
	}
	return value, nil
}
