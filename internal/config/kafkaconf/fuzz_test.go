package kafkaconf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

func readText(t *testing.T, text, variable string) (*File, error) {
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFile(path, func(name string) (string, bool) { return variable, name == "V" })
}

// It stops short of librdkafka, which would open paths of the fuzzer's choice.
func FuzzPropertiesFile(f *testing.F) {
	for _, seed := range []string{
		"bootstrap.servers=b:1\ngroup.id: g\n! note\nauto.offset.reset latest\nclient.id=${V}",
		"key.deserializer=x\nclient.id=a\\\n  b\\u00e9\\", "key.deserializer=x\nclient.id=\\u00",
		"sasl.jaas.config=a.PlainLoginModule required username=\"u\" password='p';\nsecurity.protocol=SASL_SSL\nsasl.mechanism=plain",
		"sasl.jaas.config=OAuthBearerLoginModule required extension_a=b;\nsasl.oauthbearer.token.endpoint.url=file:///t",
		"partition.assignment.strategy=[class a.RangeAssignor, b.Sticky]\ngroup.protocol=consumer\nsession.timeout.ms=1s",
		"sasl.mechanism=AWS_MSK_IAM", "sasl.password=${file:/a:b}", "stray",
		"spring.kafka.client-id=${a:${V}}\n#---\nspring.profiles=!a & (b | c)\nspring.kafka.properties[a.b]=\\",
		"spring:\n  kafka: &k\n    bootstrap-servers: [a, b]\n    ssl.bundle: x\n    consumer: {<<: {group-id: '@a@'}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := readText(t, text, "v")
		if err != nil {
			if !strings.Contains(err.Error(), "client.properties:") {
				t.Fatalf("the error does not say where: %v", err)
			}
			return
		}
		b := merge(Input{File: file, Brokers: []string{"b:1"}})
		b.resolveGroup()
		b.resolveProtocol(nil)
		b.resolveLogin(nil)
		if errors.Join(b.problems...) != nil {
			return
		}
		for name, value := range b.Properties {
			if name != Brokers && whyOwned(name) != "" || strings.ContainsRune(value, 0) {
				t.Fatalf("the file set %s to %q", name, value)
			}
		}
		if b.Properties[Brokers] != "b:1" || b.has(Password) && !strings.HasPrefix(b.Properties[Protocol], "sasl") {
			t.Fatalf("accepted %q", b.Properties)
		}
	})
}

// javaEscaped writes a value as Java's Properties.store does.
func javaEscaped(value string) string {
	var out strings.Builder
	for i, unit := range utf16.Encode([]rune(value)) {
		switch {
		case unit < ' ' || unit > '~':
			fmt.Fprintf(&out, `\u%04X`, unit)
		case strings.ContainsRune(`\=:#!`, rune(unit)), unit == ' ' && i == 0:
			out.WriteString(`\` + string(rune(unit)))
		default:
			out.WriteRune(rune(unit))
		}
	}
	return out.String()
}

func FuzzPasswordInProperties(f *testing.F) {
	for _, seed := range []string{"hunter2", `a #b: $c "e" 'f' \g;`, `a\`, "pässwörd", "a\U0001F511b", `" username="x`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		if password == "" || len(password) > 1000 || strings.ContainsRune(password, utf8.RuneError) || strings.ContainsFunc(password, unicode.IsControl) {
			return
		}
		jaas := func(quoted string) string {
			return jaasConfig + "=" + javaEscaped(`a.ScramLoginModule required password="`+quoted+`";`)
		}
		forms := []string{"sasl.password=${V}", jaas("${V}")}
		if !strings.Contains(password, "${") && strings.TrimSpace(password) == password {
			forms = append(forms, "sasl.password="+password, "ssl.truststore.password=x\nssl.key.password="+javaEscaped(password),
				jaas(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password)))
		}
		for _, form := range forms {
			file, err := readText(t, form+"\n", password)
			if err != nil {
				t.Fatalf("%s: %v", form, err)
			}
			if got := file.properties[len(file.properties)-1].Value; got != password {
				t.Fatalf("%s is read as %q, want %q", form, got, password)
			}
		}
	})
}

func FuzzJAAS(f *testing.F) {
	for _, seed := range []string{`username="u"`, `username='u\'' serviceName=k`, `username="u`, "other=1", "; a.PlainLoginModule required"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, options string) {
		const secret = "hunter2"
		entry := Entry{Value: `a.PlainLoginModule required password="` + secret + `" ` + options}
		entries, err := new(File).translateJAAS(entry, asWritten)
		if err != nil && strings.Contains(err.Error(), secret) && !strings.Contains(options, secret) {
			t.Fatalf("the error shows the password: %v", err)
		}
		if err == nil && entries[0] != (Entry{Name: Password, Value: secret}) {
			t.Fatalf("%q is read as %q", entry.Value, entries)
		}
	})
}

func FuzzAssignors(f *testing.F) {
	for _, seed := range []string{"range,roundrobin,range", "[class a.RangeAssignor, class a.CooperativeStickyAssignor]", "sticky", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		kept, _, err := translateAssignors(list)
		if err != nil {
			return
		}
		again, dropped, _ := translateAssignors(strings.Join(kept, ","))
		if len(kept) == 0 || len(kept) > 1 && slices.Contains(kept, cooperativeSticky) || !slices.Equal(again, kept) || len(dropped) > 0 {
			t.Fatalf("%q is read as %q", list, kept)
		}
	})
}
