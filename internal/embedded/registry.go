package embedded

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

// maxRegistryRequest leaves room for the escapes that a schema's text has in JSON.
const maxRegistryRequest = 2 * schema.MaxSchemaSize

// Registry is an in-memory schema registry with Confluent's API. It registers schemas,
// and serves them by id, by GUID, and by subject and version.
type Registry struct {
	URL string

	schemas *srfake.Registry
	server  *http.Server
	ended   chan struct{}
}

// StartRegistry listens on a free port.
func StartRegistry() (*Registry, error) {
	listener, err := net.Listen("tcp", config.FreePort)
	if err != nil {
		return nil, fmt.Errorf("start the embedded schema registry: %w", err)
	}
	r := &Registry{URL: "http://" + listener.Addr().String(), schemas: srfake.NewRegistry(), ended: make(chan struct{})}
	r.server = &http.Server{Handler: http.MaxBytesHandler(r.schemas.Handler(), maxRegistryRequest), ReadHeaderTimeout: time.Minute}
	go func() {
		defer close(r.ended)
		_ = r.server.Serve(listener) // It ends with Close.
	}()
	return r, nil
}

// Register adds a schema as a subject's next version, and returns its id. What it refers
// to goes under the names by which it does so.
func (r *Registry) Register(subject string, source *schema.Source) (int32, error) {
	id, _, err := r.register(subject, source, map[*schema.Source]int{})
	return int32(id), err
}

// register notes the versions of references, so that one which many files share is visited once.
func (r *Registry) register(subject string, source *schema.Source, versions map[*schema.Source]int) (id, version int, err error) {
	registered := sr.Schema{Schema: source.Text}
	if err := registered.Type.UnmarshalText([]byte(source.Type)); err != nil {
		return 0, 0, err
	}
	for _, reference := range source.References {
		if versions[reference] == 0 {
			if _, versions[reference], err = r.register(reference.Name, reference, versions); err != nil {
				return 0, 0, err
			}
		}
		registered.References = append(registered.References, sr.SchemaReference{Name: reference.Name, Subject: reference.Name, Version: versions[reference]})
	}
	return r.schemas.RegisterSchema(subject, registered)
}

// Close discards all schemas.
func (r *Registry) Close() {
	r.server.Close()
	<-r.ended
}
