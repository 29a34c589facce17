package config

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// AllowAbsentFiles makes a secret, certificate or store that does not exist a warning,
// for checking settings away from the pod that mounts them. No client can be made
// from what is loaded so.
func (l *Loader) AllowAbsentFiles() { l.allowAbsent = true }

// excuseAbsent turns the problem of a file that may be absent into a warning, and
// says whether it did.
func (b *builder) excuseAbsent(origin string, err error) bool {
	excused := b.allowAbsent && errors.Is(err, fs.ErrNotExist)
	if excused {
		b.warnings = append(b.warnings, origin+": "+kafkaconf.AbsentFile)
	}
	return excused
}

func file(field func(*builder) *string) parser { return scalar(optional(parseFile), field) }

func secretFile(field func(*builder) *string) parser { return scalar(optional(parseSecretFile), field) }

// parseFile checks that a file can be read. It returns the path either way.
func parseFile(path string) (string, error) {
	if err := textfile.Readable(path); err != nil {
		return path, fmt.Errorf("cannot read %q: %w", path, err)
	}
	return path, nil
}

// parseSecretFile is parseFile with an error that leaves the path out, since people
// give the secret in its place.
func parseSecretFile(path string) (string, error) {
	if err := textfile.Readable(path); err != nil {
		return path, fmt.Errorf("cannot read the file: %w; give the path of a file that holds the secret", err)
	}
	return path, nil
}
