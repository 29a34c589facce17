#!/bin/sh
# Makes the files of this directory with keytool and OpenSSL. The keys protect nothing.
set -eu
cd "$(dirname "$0")"
rm -f ./*.jks ./*.p12 ./*.pem
export LC_ALL=C.UTF-8

certificate() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 36500 "$@"; }
certificate -subj /CN=ca -keyout ca.key -out ca.pem
certificate -subj /CN=other -keyout other.key -out other.pem
certificate -subj /CN=client -keyout key.pem -out client.pem -CA ca.pem -CAkey ca.key
openssl pkcs8 -topk8 -in key.pem -passout pass:changeit -out key-aes.pem
openssl pkcs8 -topk8 -in key.pem -passout pass:changeit -out key-3des.pem -v1 PBE-SHA1-3DES
openssl ec -in key.pem -passout pass:changeit -aes128 -out key-traditional.pem

bundle() { openssl pkcs12 -export -passout pass:changeit "$@"; }
bundle -name client -in client.pem -inkey key.pem -certfile ca.pem -out client.tmp
bundle -name second -in other.pem -inkey other.key -out second.tmp
bundle -in client.pem -inkey key.pem -certfile ca.pem -nomac -certpbe AES-256-CBC -out keys-no-mac.p12

trust() { keytool -importcert -noprompt -storepass changeit "$@"; }
copy() { keytool -importkeystore -srcstorepass changeit -deststorepass changeit "$@"; }
no_mac=-J-Dkeystore.pkcs12.macAlgorithm=NONE
trust -file ca.pem -keystore trust.jks -storetype JKS
trust -file ca.pem -keystore trust-no-mac.p12 $no_mac -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE
trust -file ca.pem -keystore trust-no-mac-encrypted.p12 $no_mac
# Kafka's manual has a CA imported into the key store too.
trust -file other.pem -alias a -keystore keys.jks -storetype JKS
trust -file other.pem -alias a -keystore keys.p12
copy -srckeystore client.tmp -destkeystore keys.jks -srcalias client -destkeypass keypäss
copy -srckeystore client.tmp -destkeystore keys.p12
for store in two-keys.jks two-keys.p12; do
	cp "${store#two-}" $store
	copy -srckeystore second.tmp -destkeystore $store
done
rm ./*.tmp ./*.key
