package tlsfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

// wrongDigest is the library's text for a store that it read whole, but whose checksum
// does not fit the password.
const wrongDigest = "got invalid digest"

func (f File) decodeJKS(data []byte) (Material, error) {
	// The library takes a byte for each character.
	latin1 := charmap.ISO8859_1.NewEncoder()
	password, err := latin1.Bytes([]byte(f.Password))
	keyPassword, keyErr := latin1.Bytes([]byte(cmp.Or(f.KeyPassword, f.Password)))
	if err != nil || keyErr != nil && !f.Trust {
		return Material{}, errors.New("a JKS store's password must be in Latin-1; convert the store with: " + f.convertCommand())
	}
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	switch err := store.Load(bytes.NewReader(data), password); {
	case err == nil:
	case err.Error() != wrongDigest:
		return Material{}, fmt.Errorf("the JKS store is cut short or damaged: %w", err)
	case f.Password != "": // Like Java, check a store only if there is a password.
		return Material{}, errStorePassword
	}
	keys := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	switch {
	case f.Trust || len(keys) == 0:
		return Material{Certificates: trustedInJKS(store)}, nil
	case len(keys) > 1:
		return Material{}, f.severalKeys()
	}
	entry, err := store.GetPrivateKeyEntry(keys[0], keyPassword)
	if err != nil {
		return Material{}, errors.New("the password of the store's key is wrong or missing; see ssl.key.password")
	}
	found := Material{Key: encodePEM("PRIVATE KEY", entry.PrivateKey)}
	for _, c := range entry.CertificateChain {
		found.Certificates += encodePEM("CERTIFICATE", c.Content)
	}
	return found, nil
}

// trustedInJKS returns what Java trusts: the trusted entries, and each key's own certificate.
func trustedInJKS(store keystore.KeyStore) (certificates string) {
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			certificates += encodePEM("CERTIFICATE", entry.Certificate.Content)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			certificates += encodePEM("CERTIFICATE", chain[0].Content)
		}
	}
	return certificates
}
