//go:build charts

package charts

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// apiServer is a kube-apiserver on loopback, with no controllers and no nodes.
type apiServer struct {
	url, token, kubeconfig string
	client                 *http.Client
}

func startAPIServer(t *testing.T) *apiServer {
	t.Helper()
	dir, address := t.TempDir(), bed.FreeAddr(t)
	etcd, peer := "http://"+bed.FreeAddr(t), "http://"+bed.FreeAddr(t)
	startServer(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	s := &apiServer{url: "https://" + address, token: rand.Text()}
	host, port, _ := net.SplitHostPort(address)
	key := signingKey(t)
	startServer(t, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--token-auth-file", bed.File(t, "tokens", s.token+",test,1,system:masters\n"), "--anonymous-auth=false",
		"--service-account-issuer", s.url, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		// No controller makes a namespace's default account.
		"--disable-admission-plugins", "ServiceAccount")

	certificate := filepath.Join(dir, "apiserver.crt")
	bed.Until(t, func() error {
		text, err := os.ReadFile(certificate)
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(text)
		s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		return s.call(t, http.MethodGet, "/readyz", nil)
	})
	s.kubeconfig = bed.File(t, "kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test`, s.url, certificate, s.token))
	return s
}

func startServer(t *testing.T, name string, args ...string) {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, &output, &output
	bed.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test has killed it.
		if t.Failed() {
			t.Logf("%s ended with:\n%s", name, output.Bytes()[max(0, output.Len()-1500):])
		}
	})
}

func signingKey(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	bed.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	bed.Must(t, err)
	return bed.File(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
}

func (s *apiServer) call(t *testing.T, method, path string, resource any) error {
	t.Helper()
	body, err := json.Marshal(resource)
	bed.Must(t, err)
	_, err = s.send(t, method, path, body)
	return err
}

func (s *apiServer) send(t *testing.T, method, path string, body []byte) ([]byte, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(bed.Context(t), method, s.url+path, bytes.NewReader(body))
	bed.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return reply, err
}

func (s *apiServer) create(t *testing.T, path, resource string) {
	t.Helper()
	bed.Must(t, s.call(t, http.MethodPost, path, parse(t, resource).value))
}

// define adds a kind that an operator would. It takes any content, unless
// TEST_CRDS names a directory with the operator's own file, GROUP_PLURAL.yaml.
func (s *apiServer) define(t *testing.T, group, version, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	definition := fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
    - name: %[2]s
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`, group, version, kind, plural)
	if dir := os.Getenv("TEST_CRDS"); dir != "" {
		var err error
		definition, err = os.ReadFile(filepath.Join(dir, group+"_"+plural+".yaml"))
		bed.Must(t, err)
	}
	s.create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", string(definition))
	bed.Until(t, func() error { return s.call(t, http.MethodGet, "/apis/"+group+"/"+version+"/"+plural, nil) })
}

func (s *apiServer) restrictedNamespace(t *testing.T) string {
	t.Helper()
	name := strings.ToLower(rand.Text())
	s.create(t, "/api/v1/namespaces", fmt.Sprintf("metadata: {name: %q, labels: {pod-security.kubernetes.io/enforce: restricted}}", name))
	return name
}

// createPod does what a controller would. Pod security judges only pods.
func (s *apiServer) createPod(t *testing.T, namespace string, template node) error {
	t.Helper()
	metadata := map[string]any{
		"generateName": "pod-", "labels": template.at("metadata.labels").value, "annotations": template.at("metadata.annotations").value,
	}
	return s.call(t, http.MethodPost, "/api/v1/namespaces/"+namespace+"/pods?fieldValidation=Strict",
		map[string]any{"metadata": metadata, "spec": template.at("spec").value})
}

// install installs or upgrades a release, and returns what it holds.
func (s *apiServer) install(t *testing.T, namespace, release string, chart []string) manifest {
	t.Helper()
	where := []string{release, "--kubeconfig", s.kubeconfig, "--namespace", namespace}
	_, err := helm(append(append([]string{"upgrade", "--install"}, where...), chart...)...)
	bed.Must(t, err)
	out, err := helm(append([]string{"get", "manifest"}, where...)...)
	bed.Must(t, err)
	return parseManifest(t, out)
}
