package springconf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The keys of an SSL bundle, below its name.
var (
	bundleOptions = map[string]binding{
		"key.password":              {name: "ssl.key.password"},
		"protocol":                  {name: "ssl.protocol"},
		"options.ciphers":           {name: "ssl.cipher.suites"},
		"options.enabled-protocols": {name: "ssl.enabled.protocols"},
	}
	storeBundle = map[string]binding{
		"keystore.location":   {"ssl.keystore.location", resourcePath},
		"keystore.password":   {name: "ssl.keystore.password"},
		"keystore.type":       {name: "ssl.keystore.type"},
		"truststore.location": {"ssl.truststore.location", resourcePath},
		"truststore.password": {name: "ssl.truststore.password"},
		"truststore.type":     {name: "ssl.truststore.type"},
	}
	// pemBundle has the property for a path, and the one for PEM text.
	pemBundle = map[string][2]string{
		"keystore.certificate":   {"ssl.certificate.location", "ssl.keystore.certificate.chain"},
		"keystore.private-key":   {"ssl.key.location", "ssl.keystore.key"},
		"truststore.certificate": {"ssl.ca.location", "ssl.truststore.certificates"},
	}
)

// bindBundle binds the entry of spring.ssl.bundle that the consumer names.
func (b *binder) bindBundle() {
	v := cmp.Or(b.values.get(consumerPrefix+".ssl.bundle"), b.values.get(kafkaPrefix+".ssl.bundle"))
	name, err := b.text(v)
	if name == "" && err == nil {
		return
	}
	stores, pem := "spring.ssl.bundle.jks."+name, "spring.ssl.bundle.pem."+name
	if err != nil || !b.hasKeysBelow(stores) && !b.hasKeysBelow(pem) {
		err = cmp.Or(err, fmt.Errorf("spring.ssl.bundle has no bundle %q here; copy it into this file", name))
		b.Properties = append(b.Properties, Property{Name: "ssl.bundle", Origin: v.origin(), Err: err})
		return
	}
	b.bindKeys(stores, bundleOptions)
	b.bindKeys(stores, storeBundle)
	b.bindKeys(pem, bundleOptions)
	keys := map[string]binding{"keystore.private-key-password": {name: "ssl.key.password"}}
	for key, names := range pemBundle {
		keys[key] = binding{names[0], resourcePath}
		// A fault of the value is reported with its property.
		if text, _ := b.textOf(pem + "." + key); strings.Contains(text, "-----BEGIN") {
			keys[key] = binding{name: names[1]}
		}
	}
	b.bindKeys(pem, keys)
}

func (b *binder) hasKeysBelow(prefix string) bool {
	return slices.ContainsFunc(b.all, func(v value) bool {
		_, ok := cutPrefix(v.key, prefix)
		return ok
	})
}

var jaasEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// bindJAAS writes spring.kafka.jaas as sasl.jaas.config, which beats it if it is set.
func (b *binder) bindJAAS() {
	const prefix, name = kafkaPrefix + ".jaas.", "sasl.jaas.config"
	enabled, err := b.textOf(prefix + "enabled")
	if _, set := b.found[name]; set || err == nil && !slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(enabled)) {
		return
	}
	module, moduleErr := b.textOf(prefix + "login-module")
	b.used[fold(b.values.get(prefix+"control-flag").key)] = true
	parts, faults := []string{cmp.Or(module, "Krb5LoginModule"), "required"}, []error{err, moduleErr}
	for _, v := range b.all {
		if option, ok := cutPrefix(v.key, prefix+"options"); ok {
			if v.place == "" {
				option = strings.ToLower(option)
			}
			text, err := b.text(v)
			parts, faults = append(parts, option+`="`+jaasEscapes.Replace(text)+`"`), append(faults, err)
		}
	}
	origin := b.values.get(prefix + "enabled").origin()
	b.Properties = append(b.Properties, Property{name, strings.Join(parts, " ") + ";", origin, errors.Join(faults...)})
}
