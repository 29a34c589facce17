package bed

import (
	"fmt"
	"regexp"
)

var crashSign = regexp.MustCompile(`(?m)^(panic: |fatal error: |SIGSEGV|SIGABRT)|WARNING: DATA RACE|: Assertion .* failed|==\d+==.*Sanitizer`)

// Crash returns the report of a panic, a data race, a failed assertion or a
// sanitizer in a process's output, or "". The exit code would not do: the
// process may be expected to fail, or be killed first.
func Crash(output string) string {
	at := crashSign.FindStringIndex(output)
	if at == nil {
		return ""
	}
	return fmt.Sprintf("%.8000s", output[at[0]:])
}
