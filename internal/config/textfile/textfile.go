// Package textfile reads small text files however an editor or a shell saved them.
package textfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const largest = 1 << 20

// Bytes returns a file of up to 1 MiB as it is. No error of this package holds
// the path, in whose place people sometimes give the secret itself.
func Bytes(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, largest+1))
	if len(data) > largest {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	return data, withoutPath(err)
}

// Readable checks a file without using up a pipe.
func Readable(path string) error {
	info, err := os.Stat(path)
	if err == nil && (info.IsDir() || info.Mode().IsRegular()) {
		_, err = Bytes(path)
	}
	return withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Read returns a file as UTF-8, with plain line ends and no byte order mark.
func Read(path string) (string, error) {
	data, err := decode(path)
	if err == nil && !utf8.Valid(data) {
		data, err = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

var blankEnds = regexp.MustCompile(`^\s*[\r\n]|[\r\n]\s*$`)

// Secret returns a file's bytes without a byte order mark, line ends or blank
// lines around them.
func Secret(path string) (string, error) {
	data, err := decode(path)
	if err == nil && len(bytes.TrimSpace(data)) == 0 {
		err = errors.New("the file is empty")
	}
	return blankEnds.ReplaceAllString(string(data), ""), err
}

func decode(path string) ([]byte, error) {
	data, err := Bytes(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("the file is not text; save it as UTF-8")
	}
	return data, nil
}
