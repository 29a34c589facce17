// Package exit lets an error carry the process's exit code.
package exit

import "errors"

const (
	codeFatal     = 1
	codeUsage     = 2
	codeUndecided = 3
)

type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

func withCode(err error, code int) error {
	if err == nil {
		return nil
	}
	return codedError{err, code}
}

// Usage marks bad usage or configuration. It returns nil for nil.
func Usage(err error) error { return withCode(err, codeUsage) }

// Undecided marks a position that needs a person's decision. It returns nil for nil.
func Undecided(err error) error { return withCode(err, codeUndecided) }

// Code is 0 for nil, the outermost mark of a marked error, and otherwise 1.
func Code(err error) int {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	return codeFatal
}
