package tlsfile

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"
)

var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

// DecodePEM also reads blocks whose line breaks are lost, as they are on the
// continuation lines of a Java file.
func DecodePEM(text string) (Material, error) {
	var found Material
	blocks := pemBlock.FindAllStringSubmatch(strings.ReplaceAll(text, `\n`, "\n"), -1)
	if len(blocks) != strings.Count(text, "-----BEGIN") {
		return found, errors.New("a PEM block is cut short")
	}
	for _, block := range blocks {
		whole, kind, body := block[0]+"\n", block[1], block[2]
		if !strings.Contains(body, "Proc-Type:") {
			der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
			if err != nil {
				return found, errors.New("a PEM block is damaged")
			}
			whole = encodePEM(kind, der)
		}
		if strings.HasSuffix(kind, "PRIVATE KEY") {
			found.Key = whole
		} else if strings.HasSuffix(kind, "CERTIFICATE") {
			found.Certificates += whole
		}
	}
	return found, nil
}

// IsEncrypted says whether a PEM key needs a password.
func IsEncrypted(key string) bool {
	return strings.Contains(key, "BEGIN ENCRYPTED") || strings.Contains(key, ",ENCRYPTED")
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
