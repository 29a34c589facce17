package tlsfile

import (
	"os"
	"strings"
	"testing"
)

func text(t *testing.T, names ...string) (all string) {
	for _, name := range names {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		all += string(data)
	}
	return all
}

func client(t *testing.T) Material {
	return Material{Certificates: text(t, "client.pem", "ca.pem"), Key: text(t, "key.pem")}
}

func TestStoresThatKeytoolAndOpenSSLMake(t *testing.T) {
	ca := Material{Certificates: text(t, "ca.pem")}
	for file, want := range map[File]Material{
		{Path: "trust.jks", Password: "changeit", Trust: true}:                  ca,
		{Path: "trust.jks", Trust: true}:                                        ca,
		{Path: "trust-no-mac.p12", Password: "changeit", Trust: true}:           ca,
		{Path: "trust-no-mac.p12", Trust: true}:                                 ca,
		{Path: "trust-no-mac-encrypted.p12", Password: "changeit", Trust: true}: ca,
		{Path: "keys.jks", Password: "changeit", Trust: true}:                   {Certificates: text(t, "other.pem", "client.pem")},
		{Path: "keys.jks", Password: "changeit", KeyPassword: "keypäss"}:        client(t),
		{Path: "keys.p12", Password: "changeit"}:                                client(t),
		{Path: "keys-no-mac.p12", Password: "changeit"}:                         client(t),
	} {
		file.Path = "testdata/" + file.Path
		if got, err := file.Read(); err != nil || got != want {
			t.Errorf("%+v: got %+v, %v", file, got, err)
		}
	}
}

func TestAStoreThatCannotBeUsedSaysWhy(t *testing.T) {
	for file, want := range map[File]string{
		{Path: "testdata/trust.jks", Password: "wrong", Trust: true}:                  "store's password is wrong",
		{Path: "testdata/trust-no-mac-encrypted.p12", Password: "wrong", Trust: true}: "store's password is wrong",
		{Path: "testdata/keys.p12"}:                           "store's password is wrong",
		{Path: "testdata/keys.jks", Password: "changeit"}:     "ssl.key.password",
		{Path: "testdata/two-keys.jks", Password: "changeit"}: "-srcalias",
		{Path: "testdata/two-keys.p12", Password: "changeit"}: "-srcalias",
		{Path: "testdata/keys.jks", Password: "東"}:            "Latin-1",
		{Path: "classpath:trust.jks"}:                         "mount the file",
	} {
		if _, err := file.Read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: want %q, got %v", file, want, err)
		}
	}
}

func TestEncryptedKeys(t *testing.T) {
	decrypt := func(name, password string) (Material, error) {
		return Material{Certificates: client(t).Certificates, Key: text(t, name)}.DecryptKey(password)
	}
	for _, name := range []string{"key-aes.pem", "key-3des.pem"} {
		if got, err := decrypt(name, "changeit"); err != nil || got != client(t) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		if _, err := decrypt(name, "wrong"); err == nil || !strings.Contains(err.Error(), "does not decrypt") {
			t.Errorf("%s, with a wrong password: %v", name, err)
		}
	}
	if _, err := decrypt("key-traditional.pem", "changeit"); err == nil || !strings.Contains(err.Error(), "openssl pkcs8") {
		t.Errorf("OpenSSL's traditional form: %v", err)
	}
}
