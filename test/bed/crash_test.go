package bed

import "testing"

func TestCrash(t *testing.T) {
	const log = `{"level":"WARN","msg":"a fatal error: the app said panic: no"}` + "\n"
	for output, crashed := range map[string]bool{
		"": false,
		"panic: runtime error: index out of range":                                         true,
		"fatal error: concurrent map writes":                                               true,
		"SIGSEGV: segmentation violation":                                                  true,
		"==================\nWARNING: DATA RACE":                                           true,
		"sidecar: rdkafka_queue.h:1071: del_source: Assertion `eonce->refcnt > 0' failed.": true,
		"==4711==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000010":   true,
		"==4711==ERROR: LeakSanitizer: detected memory leaks":                              true,
	} {
		if report := Crash(log + output); (report != "") != crashed {
			t.Errorf("in %q it found %q", output, report)
		}
	}
}
