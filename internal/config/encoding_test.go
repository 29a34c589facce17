package config

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func inUTF16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	must(t, err)
	return encoded
}

func TestAYAMLValueIsReadAsWrittenHoweverTheFileIsSaved(t *testing.T) {
	const settings = "X:\n  client.rack: Zürich-東\n"
	for name, text := range map[string]string{
		"UTF-8":                     settings,
		"a byte order mark":         "\uFEFF" + settings,
		"UTF-16, little-endian":     inUTF16(t, unicode.LittleEndian, settings),
		"UTF-16, big-endian":        inUTF16(t, unicode.BigEndian, settings),
		"a stray byte above":        "# it\x92s ours\n" + settings,
		"a stray byte after a mark": "\uFEFF# \x81\n" + settings,
		"a stray byte on its line":  strings.TrimSpace(settings) + " # caf\xe9\n",
		"a stray byte that ends it": settings + "# caf\xe9",
	} {
		t.Run(name, func(t *testing.T) {
			cfg := load(t, minimal+"--config "+write(t, "s.yaml", text))
			same(t, cfg.Subscriptions[0].Kafka.Properties["client.rack"], "Zürich-東")
		})
	}
}

func TestAReplacementCharacterIsNoStrayByte(t *testing.T) {
	cfg := load(t, minimal+"--config "+write(t, "s.yaml", "# caf\xe9\nX:\n  client.rack: a\uFFFDb\n"))
	same(t, cfg.Subscriptions[0].Kafka.Properties["client.rack"], "a\uFFFDb")
}

func TestAStrayByteInAYAMLValueNamesItsLine(t *testing.T) {
	for text, line := range map[string]string{
		"# caf\xe9\nX:\n  client.rack: Z\xfcrich\n":      "3",
		"X:\r\n  sasl.password: 'hunter2\xa7'\r\n":       "2",
		"X: |\n  client.id=a\n  client.rack=Z\xfcrich\n": "3",
		"X:\n\xa0\xa0client.rack: a\n":                   "2",
		"x-a: &a [b, \"\xe9\"]\n":                        "1",
	} {
		refused(t, minimal+"--config "+write(t, "s.yaml", text), "s.yaml:"+line+": this line has a byte that is not UTF-8; save the file as UTF-8")
	}
}

func TestAPropertyIsReadAsWrittenHoweverTheFileIsSaved(t *testing.T) {
	const inUTF8, inLatin1 = "client.rack=Zürich\n", "client.rack=Z\xfcrich\n"
	const java = "key.deserializer=org.apache.kafka.common.serialization.StringDeserializer\n"
	for name, text := range map[string]string{
		"UTF-8":                     inUTF8,
		"UTF-8, far down":           strings.Repeat("# a comment\n", 1000) + inUTF8,
		"UTF-8 with a stray byte":   "# caf\xe9\n" + inUTF8,
		"a byte order mark":         "\uFEFF" + inUTF8,
		"UTF-16":                    inUTF16(t, unicode.LittleEndian, inUTF8),
		"UTF-8 beside Latin-1":      "client.id=caf\xe9\n" + inUTF8,
		"Latin-1":                   inLatin1,
		"Latin-1, with Java's keys": java + inLatin1,
		"Latin-1, continued":        java + "client.rack=Z\\\r\n  \xfcrich\r\n",
		"an escape":                 java + `client.rack=Z\u00fcrich`,
	} {
		t.Run(name, func(t *testing.T) {
			cfg := load(t, minimal+"--kafka-config "+write(t, "c.properties", text))
			same(t, cfg.Subscriptions[0].Kafka.Properties["client.rack"], "Zürich")
		})
	}
}

func TestAByteThatIsNotUTF8IsNamedWhereAPropertyUsesIt(t *testing.T) {
	for name, text := range map[string]string{
		"c.properties":           "# caf\xe9\nclient.rack=Z\xfcrich\nclient.id=\uFFFD\n",
		"application.properties": "app.title=caf\xe9\nspring.kafka.properties.client.rack=Z\xfcrich\nspring.kafka.client-id=\uFFFD\n",
	} {
		cfg := load(t, minimal+"--kafka-config "+write(t, name, text))
		same(t, properties(t, cfg), map[string]string{"client.rack": "Zürich", "client.id": "\uFFFD"})
		wantWarnings(t, cfg, "client.rack: this line has a byte that is not UTF-8, and it is read as Latin-1")
		warns(t, cfg, name+":2: ")
	}
}

func TestAnInvisibleCharacterInAPropertysKeyIsNamed(t *testing.T) {
	for _, text := range []string{"client.id\u00a0= a", "\u200bclient.id=a", "spring.kafka.security.protocol\u00a0=SSL", "\u200bspring.kafka.client-id=a"} {
		refused(t, minimal+"--kafka-config "+write(t, "c.properties", "\n"+text), "c.properties:2: this line has a no-break space or another invisible character")
	}
}

func TestWhatPastingAddsToYAMLIsNamed(t *testing.T) {
	const space = ": this line has a no-break space or another invisible character "
	for text, want := range map[string]string{
		"X:\n\u00a0\u00a0client.rack: a\n":            "s.yaml:2" + space + "(U+00A0)",
		"X:\n  client.id: a\n \u00a0client.rack: a\n": "s.yaml:3" + space,
		"publish-topic:\n- a\n \u00a0- b\n":           "s.yaml:3" + space,
		"publish-topic:\n  -\u2003a\n":                "s.yaml:2" + space + "(U+2003)",
		"rate: 1\nordering:\u202fkey\n":               "s.yaml:2" + space,
		"rate: '1'\n\u200bordering: key\n":            "s.yaml:2" + space,
		"rate: 1\n\ufeffordering: key\n":              "s.yaml:2" + space,
		"X:\n  client.id: a\n \xa0client.rack: a\n":   "s.yaml:3: this line has a byte that is not UTF-8",
		"```yaml\nrate: 1\n```\n":                     "s.yaml:1: this line is a Markdown code fence",
		"rate: 1\n```\n":                              "s.yaml:2: this line is a Markdown code fence",
		"~~~\nrate: 1\n~~~\n":                         "s.yaml:1: this line is a Markdown code fence",
		"rate: 1\n\nordering: \x1b[32mkey\n":          `s.yaml:3: this line has the control character "\x1b"`,
		"X:\n\tclient.id: a\n":                        "s.yaml:2: found a tab in the indentation",
		"X:\n  client.id: a\n\tclient.rack: a\n":      "s.yaml:3: found a tab in the indentation",
		"rate: @1":                                    "s.yaml:1: found character",
	} {
		refused(t, minimal+"--config "+write(t, "s.yaml", text), want)
	}
	refused(t, minimal+"--kafka-config "+write(t, "c.properties", "```properties\nclient.id=a\n```"), "c.properties:1: this line is a Markdown code fence")
	warns(t, load(t, "--brokers b --topic t --config "+write(t, "s.yaml", "group: “g”")), "the quotes count")
}

func TestTextInYAMLMayHoldAnySpace(t *testing.T) {
	cfg := load(t, minimal+"--config "+write(t, "s.yaml", "# a\u00a0note\nX:\n  client.id: a\u00a0b\n  client.rack: >\n    a\n    \u00a0b\n"))
	same(t, properties(t, cfg), map[string]string{"client.id": "a\u00a0b", "client.rack": "a \u00a0b"})
}
