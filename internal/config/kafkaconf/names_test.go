package kafkaconf

import (
	"errors"
	"strings"
	"testing"
)

func TestEverySuggestedNameIsLibrdkafkas(t *testing.T) {
	const madeUp = "no.such.name"
	for _, name := range append(knownNames(), madeUp) {
		// A key store without its password fails next, before a client is started.
		err := errors.Join(Verify(map[string]string{name: "x", keystore: "x"})...)
		if unknown := err != nil && strings.Contains(err.Error(), "no such property"); unknown != (name == madeUp) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
