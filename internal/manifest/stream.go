// Package manifest reads Kubernetes manifests, and writes them again with only
// those lines changed whose values were changed. It takes YAML documents, JSON
// objects, and the lists of kubectl and Kustomize. It does no I/O.
package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// A Stream is the manifests of one input.
type Stream struct {
	documents []*document
	// onlyJSON says that objects follow each other with no "---" between them.
	onlyJSON bool
}

// Read parses every document. Its error names the document and the line.
func Read(text string) (*Stream, error) {
	s := &Stream{}
	s.split(text)
	s.onlyJSON = !slices.ContainsFunc(s.documents, func(d *document) bool { return !d.isJSON })
	number, lines := 1, 0
	for _, d := range s.documents {
		d.number, d.linesBefore = number, lines
		lines += strings.Count(d.text, "\n")
		if isSeparator(d.text) {
			continue
		}
		if err := d.parse(); err != nil {
			return nil, err
		}
		if !d.value.IsNull() {
			number++
		}
	}
	return s, nil
}

// split makes each separator a document of its own, so that the texts add up to the input.
func (s *Stream) split(text string) {
	start, end := 0, 0
	for _, line := range splitLines(text) {
		if isSeparator(line) {
			s.add(text[start:end])
			s.add(line)
			start = end + len(line)
		}
		end += len(line)
	}
	s.add(text[start:])
}

func (s *Stream) add(text string) {
	objects := splitJSON(text)
	for _, object := range objects {
		s.documents = append(s.documents, &document{text: object, isJSON: true})
	}
	if objects == nil && text != "" {
		s.documents = append(s.documents, &document{text: text})
	}
}

// Text returns the input, with the changes that were made to its resources.
func (s *Stream) Text() (string, error) {
	separator := "---\n"
	if s.onlyJSON {
		separator = ""
	}
	var out strings.Builder
	for _, d := range s.documents {
		text, err := d.render(separator)
		if err != nil {
			return "", err
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

// A Resource is one Kubernetes object. Changes to its node show in the stream's text.
type Resource struct {
	*Node
	APIVersion, Kind, Namespace, Name string

	document *document
	// list is the list that has it among its items, if any.
	list *Node
}

// Resources returns the objects in their order, with each list replaced by its items.
func (s *Stream) Resources() (resources []*Resource) {
	for _, d := range s.documents {
		resources = appendResources(resources, d, nil, d.value)
	}
	return resources
}

func appendResources(resources []*Resource, d *document, list, n *Node) []*Resource {
	if !n.IsMapping() {
		return resources
	}
	r := &Resource{
		Node: n, APIVersion: n.Text("apiVersion"), Kind: n.Text("kind"),
		Namespace: n.Text("metadata", "namespace"), Name: n.Text("metadata", "name"), document: d, list: list,
	}
	if r.Kind == "" {
		// The API server leaves these out of the items of a DeploymentList.
		r.APIVersion, r.Kind = list.Text("apiVersion"), strings.TrimSuffix(list.Text("kind"), "List")
	}
	if !strings.HasSuffix(r.Kind, "List") || !n.Get("items").IsList() {
		return append(resources, r)
	}
	for _, item := range n.Items("items") {
		resources = appendResources(resources, d, n, item)
	}
	return resources
}

// FunctionConfig returns the object that configures a KRM function, or nil if
// the input is not that of such a function.
func (s *Stream) FunctionConfig() *Node {
	for _, d := range s.documents {
		if d.value.Text("kind") == "ResourceList" {
			return d.value.Get("functionConfig")
		}
	}
	return nil
}

// Group is the resource's API group.
func (r *Resource) Group() string {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	return group
}

// At names the document and the line of a node of the resource. For one that is
// absent or new, it names the resource's own.
func (r *Resource) At(n *Node) string {
	if n == nil || n.Line == 0 {
		n = r.Node
	}
	return r.document.at(n.Line)
}

// Errorf returns an error about a node of the resource.
func (r *Resource) Errorf(n *Node, format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", r.At(n), r, fmt.Errorf(format, args...))
}

// String is KIND/NAME or NAMESPACE/KIND/NAME.
func (r *Resource) String() string {
	return strings.TrimPrefix(r.Namespace+"/"+strings.ToLower(r.Kind)+"/"+r.Name, "/")
}

// Accompany adds an object to the resource's list, or else after its document.
func (r *Resource) Accompany(object *Node) {
	if r.list != nil {
		r.list.SetItems("items", append(r.list.Items("items"), object))
	} else {
		r.document.followers = append(r.document.followers, object)
	}
}
