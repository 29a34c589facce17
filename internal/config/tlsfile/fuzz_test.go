package tlsfile

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzPEM(f *testing.F) {
	f.Add(bytes.Repeat([]byte("der"), 40))
	f.Add([]byte("-----BEGIN CERTIFICATE-----AA"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if found, err := DecodePEM(string(data)); err == nil && found.Certificates != "" && !bytes.Contains(data, []byte("Proc-Type:")) {
			if block, _ := pem.Decode([]byte(found.Certificates)); block == nil {
				t.Fatalf("%q is read as %q", data, found.Certificates)
			}
		}
		want := Material{encodePEM("CERTIFICATE", data), encodePEM("PRIVATE KEY", data)}
		for _, lineBreak := range []string{"\n", "\r\n", "", " ", `\n`} {
			if got, err := DecodePEM(strings.ReplaceAll(want.Key+want.Certificates, "\n", lineBreak)); got != want {
				t.Fatalf("with the line break %q it is read as %q, %v", lineBreak, got, err)
			}
		}
	})
}

// A damaged JKS store is refused, or gives what the whole one does.
func FuzzDamagedJKS(f *testing.F) {
	whole, err := os.ReadFile("testdata/keys.jks")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint16(40), byte(0xff), uint16(0))
	f.Add(uint16(0), byte(0), uint16(10))
	f.Fuzz(func(t *testing.T, at uint16, flip byte, cut uint16) {
		data := bytes.Clone(whole)
		data[int(at)%len(data)] ^= flip
		path := filepath.Join(t.TempDir(), "keys.jks")
		if err := os.WriteFile(path, data[:len(data)-int(cut)%len(data)], 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := File{Path: path, Password: "changeit", KeyPassword: "keypäss"}.Read()
		if err == nil && got != (Material{}) && got != client(t) {
			t.Fatalf("it is read as %+v", got)
		}
	})
}
