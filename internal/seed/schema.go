package seed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

// Schema is a schema file that compiles, with all that it refers to.
type Schema struct {
	Source  *schema.Source
	decoder *schema.Schema
	encoder *schema.Encoder
}

// SchemaReader reads schema files. The zero value is ready.
type SchemaReader struct {
	// avroTypes are the named Avro schemas read so far. Avro has no imports, so later files may use these.
	avroTypes map[string]*schema.Source
}

// Read reads a schema, and the files that it imports or refers to.
func (r *SchemaReader) Read(path string) (*Schema, error) {
	source, err := (&sourceReader{read: map[[2]string]*schema.Source{}}).source(path, "", "")
	if err != nil {
		return nil, err
	}
	s, err := compile(source)
	if source.Type == schema.Avro {
		if err != nil && len(r.avroTypes) > 0 {
			for _, name := range slices.Sorted(maps.Keys(r.avroTypes)) {
				source.References = append(source.References, r.avroTypes[name])
			}
			s, err = compile(source)
		}
		r.remember(*source)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (r *SchemaReader) remember(source schema.Source) {
	var named struct{ Name, Namespace string }
	if json.Unmarshal([]byte(source.Text), &named) != nil || named.Name == "" {
		return
	}
	if source.Name = named.Name; named.Namespace != "" && !strings.Contains(named.Name, ".") {
		source.Name = named.Namespace + "." + named.Name
	}
	if r.avroTypes == nil {
		r.avroTypes = map[string]*schema.Source{}
	}
	r.avroTypes[source.Name] = &source
}

func compile(source *schema.Source) (s *Schema, err error) {
	s = &Schema{Source: source}
	if s.encoder, err = schema.CompileEncoder(source); err == nil {
		s.decoder, err = schema.Compile(source)
	}
	return s, err
}

// A sourceReader gathers the files of one schema.
type sourceReader struct {
	// read is by path and name. It has nil for a file whose own references are still being read.
	read map[[2]string]*schema.Source
}

// source reads a file that is referred to by name. An empty kind is taken from the file.
func (r *sourceReader) source(path, name, kind string) (*schema.Source, error) {
	key := [2]string{filepath.Clean(path), name}
	switch source, seen := r.read[key]; {
	case source != nil:
		return source, nil
	case seen:
		return nil, fmt.Errorf("%s: the file refers to itself through others, which a registry cannot hold", path)
	case len(r.read) > schema.MaxReferences:
		return nil, fmt.Errorf("%s: the schema has more than the limit of %d references", path, schema.MaxReferences)
	}
	r.read[key] = nil
	source, err := readSource(path, kind)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	source.Name = name
	files := referencedFiles(path, source)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		reference, err := r.source(files[name], name, source.Type)
		if err != nil {
			return nil, err
		}
		source.References = append(source.References, reference)
	}
	r.read[key] = source
	return source, nil
}

func readSource(path, kind string) (*schema.Source, error) {
	text, err := textfile.Read(path)
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(text) == "":
		return nil, errors.New("the file is empty")
	case !utf8.ValidString(text):
		return nil, errors.New("the file has a byte that is not UTF-8; save it as UTF-8")
	}
	kind = cmp.Or(kind, map[string]string{".avsc": schema.Avro, ".proto": schema.Protobuf}[strings.ToLower(filepath.Ext(path))])
	if kind != schema.Protobuf {
		err = checkJSON(text)
	}
	if kind == "" && err != nil {
		return nil, fmt.Errorf("%w; a Protobuf schema's file name must end in .proto", err)
	}
	if kind == "" {
		kind, err = kindOfJSON(text)
	}
	return &schema.Source{Type: kind, Text: text}, err
}

// checkJSON names the line of a mistake, which the schemas' compilers do not.
func checkJSON(text string) error {
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: this is not JSON (%w)", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	}
	return err
}

// kindOfJSON tells Avro from JSON Schema, which are both kept in .json files.
func kindOfJSON(text string) (string, error) {
	var top map[string]any
	_ = json.Unmarshal([]byte(text), &top) // Any other JSON is of no clear kind.
	has := func(name string) bool { return top[name] != nil }
	switch kind, _ := top["type"].(string); {
	case slices.Contains([]string{"record", "enum", "fixed", "map"}, kind):
		return schema.Avro, nil
	case kind == "object", slices.ContainsFunc([]string{"$schema", "$id", "$ref", "properties", "allOf", "anyOf", "oneOf"}, has):
		return schema.JSON, nil
	case has("schema"):
		return "", errors.New(`this is a registry's answer; take the schema out of it with jq -r .schema`)
	}
	return "", errors.New(`it is not clear what kind of schema this is; end an Avro file's name in .avsc, or give a JSON schema a "$schema"`)
}

// referencedFiles maps the names by which a schema refers to others to their paths. A name
// without a file is left to the compiler, which has some built in and reports the rest.
func referencedFiles(path string, source *schema.Source) map[string]string {
	files := map[string]string{}
	switch source.Type {
	case schema.Protobuf:
		for _, name := range schema.ProtobufImports(source.Text) {
			if file := findImport(filepath.Dir(path), name); file != "" {
				files[name] = file
			}
		}
	case schema.JSON:
		var document any
		_ = json.Unmarshal([]byte(source.Text), &document)
		eachRef(document, func(ref string) {
			name, _, _ := strings.Cut(ref, "#")
			if u, err := url.Parse(name); err == nil && !u.IsAbs() {
				if file := filepath.Join(filepath.Dir(path), u.Path); isFile(file) && file != filepath.Clean(path) {
					files[name] = file
				}
			}
		})
	}
	return files
}

// findImport looks in the importer's directory and then in those above it, one of which
// is the root that import paths start from.
func findImport(dir, name string) string {
	dir, err := filepath.Abs(dir)
	for previous := ""; err == nil && dir != previous; previous, dir = dir, filepath.Dir(dir) {
		if file := filepath.Join(dir, name); isFile(file) {
			return file
		}
	}
	return ""
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func eachRef(value any, visit func(ref string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachRef(item, visit)
		}
	case map[string]any:
		if ref, ok := value["$ref"].(string); ok {
			visit(ref)
		}
		for _, member := range value {
			eachRef(member, visit)
		}
	}
}
