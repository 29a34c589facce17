package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

func parseFile(path string) (string, error) {
	if err := checkFile(path); err != nil {
		return "", fmt.Errorf("cannot read %q: %w", path, err)
	}
	return path, nil
}

// parseSecretFile never shows the path, since people give the secret in its place.
func parseSecretFile(path string) (string, error) {
	if err := checkFile(path); err != nil {
		return "", fmt.Errorf("cannot read the file: %w; give the path of a file that holds the secret", err)
	}
	return path, nil
}

func checkFile(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return errors.New("it is a directory")
	}
	if err == nil && info.Mode().IsRegular() {
		var f *os.File
		if f, err = os.Open(path); err == nil { //nolint:gosec // the user names the file
			err = f.Close()
		}
	}
	return withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
