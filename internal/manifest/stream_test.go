package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setA(r *Resource)      { r.Mapping("a").Set("x", "on") }
func appendToA(r *Resource) { r.SetItems("a", append(r.Items("a"), From(Object{"name": "new"}))) }
func setInItem(r *Resource) { r.Items("a")[0].Set("x", 1) }
func accompany(r *Resource) { r.Accompany(From(Object{"kind": "B", "a": []string{"010"}})) }

// edits change the first resource.
var edits = []struct {
	name, input string
	edit        func(*Resource)
	output      string
}{
	{"comments and blank lines", "# top\n\na:   # why\n    b: 010\n\n    # last\nc:  'on'", setA, "# top\n\na:   # why\n    b: 010\n    x: \"on\"\n\n    # last\nc:  'on'\n"},
	{"other documents", "%YAML 1.1\n--- # one\na: {} # none\n...\n---\n---\n{ b:  1 }", setA, "%YAML 1.1\n--- # one\na: # none\n  x: \"on\"\n...\n---\n---\n{ b:  1 }"},
	{"a key without a value", "a:\n# b\nb: 1\n", setA, "a:\n  x: \"on\"\n# b\nb: 1\n"},
	{"the end of a block scalar", "a:\n  b: |+\n    text\n    # text\n\nc: 1\n", setA, "a:\n  b: |+\n    text\n    # text\n\n  x: \"on\"\nc: 1\n"},
	{"an alias", "b: &b {c: [on, 010], d: }\na: *b\n", setA, "b: &b {c: [on, 010], d: }\na:\n  c: [on, 010]\n  d: null\n  x: \"on\"\n"},
	{"an anchor", "a: &a\n  b: &b 1\nc:\n  <<: *a\n  d: *b\ne: *a\n", setA, "a: &a\n  b: &b 1\n  x: \"on\"\nc:\n  d: *b\n  b: 1\ne:\n  b: 1\n"},
	{"a merge key", "b: &b {x: 1, z: 2}\na:\n  <<: *b\n", setA, "b: &b {x: 1, z: 2}\na:\n  <<: *b\n  x: \"on\"\n"},
	{"a merged key that goes", "<<: {a: 1, b: 2}\nc: 3\n", func(r *Resource) { r.Delete("a") }, "c: 3\nb: 2\n"},
	{"a repeated key", "a: {old: 1}\na:\n  b: 1\n", setA, "a: {old: 1}\na:\n  b: 1\n  x: \"on\"\n"},
	{"a list beside its key", "a:\n- b: |\n    - c\n# end\nd: 1\n", appendToA, "a:\n- b: |\n    - c\n- name: new\n# end\nd: 1\n"},
	{"an indented list", "b:\n  - 1\na: []\n", appendToA, "b:\n  - 1\na:\n  - name: new\n"},
	{"an item's first line", "a:\n-   x: 0 # zero\n    z: 0\n", setInItem, "a:\n-   x: 1 # zero\n    z: 0\n"},
	{"an item below its dash", "a:\n  - # first\n    z: 0\n  -\n    z: 0\n", setInItem, "a:\n  - # first\n    z: 0\n    x: 1\n  -\n    z: 0\n"},
	{"an item that goes", "a:\n- 1\n# two\n- 2 \n", func(r *Resource) { r.SetItems("a", r.Items("a")[1:]) }, "a:\n# two\n- 2 \n"},
	{"a line separator in a string", "b: \"1\u20282\"\na:\n  c:  1\n", setA, "b: \"1\u20282\"\na:\n  c:  1\n  x: \"on\"\n"},
	{"flow style", "# top\n{a: {b: on}, c: [010]}\n", setA, "# top\na:\n  b: on\n  x: \"on\"\nc: [010]\n"},
	{"a new document", "a:\r\n  - 1", accompany, "a:\r\n  - 1\r\n---\r\nkind: B\r\na:\r\n  - \"010\"\r\n"},
	{"a new item", "kind: List\nitems:\n- kind: A\nmetadata: {}\n", accompany, "kind: List\nitems:\n- kind: A\n- kind: B\n  a:\n  - \"010\"\nmetadata: {}\n"},
	{
		"JSON", "{\n\t\"z\": [1.50, 12345678901234567890123, 1e999, \"\\ud83d\\ude00\"]\n}\n{ \"b\" : 1 }", setA,
		"{\n\t\"z\": [\n\t\t1.50,\n\t\t12345678901234567890123,\n\t\t1e999,\n\t\t\"😀\"\n\t],\n\t\"a\": {\n\t\t\"x\": \"on\"\n\t}\n}\n{ \"b\" : 1 }",
	},
	{"a new JSON object", `{"a":1}`, accompany, "{\"a\":1}\n{\"kind\":\"B\",\"a\":[\"010\"]}\n"},
	{"JSON among YAML", "{\"a\":1}\n---\nb: 1\n", accompany, "{\"a\":1}\n---\n{\"kind\":\"B\",\"a\":[\"010\"]}\n---\nb: 1\n"},
}

func TestEditsKeepTheOtherLines(t *testing.T) {
	for _, c := range edits {
		stream, err := Read(c.input)
		must(t, err)
		c.edit(stream.Resources()[0])
		output, err := stream.Text()
		if diff := cmp.Diff(c.output, output); err != nil || diff != "" {
			t.Errorf("%s: %v -want +got:\n%s", c.name, err, diff)
		}
	}
}

func TestErrorsNameTheDocumentAndTheLine(t *testing.T) {
	const before = "# none\n---\na: 1\n---\nb: 1\n"
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for input, says := range map[string]string{
		"c: d: e\n":                        "document 2, line 6 or soon after: not valid YAML: mapping values",
		"c:\n{{ include . }}\n":            `the output of "helm template"`,
		"c: 1\nd: *hunter2\n":              "document 2, line 7: an alias has no anchor",
		"# caf\xe9\n":                      "document 2, line 6: this line has a control character, or a byte that is not UTF-8",
		"--- {c: 1}\n":                     "give that a line of its own",
		"c: &c [*c]\n":                     "nested too deeply",
		"c: 1\n```\n":                      "document 2, line 7: this line is a Markdown code fence",
		"c: a\u00a0b\nd:\u00a01\ne: 1\n":   "document 2, line 7: this line has a no-break space",
		"c:\n\u00a0\u00a0d: 1\n":           "document 2, line 7: this line has a no-break space",
		"c:\n-\u00a0d: 1\n":                "document 2, line 7: this line has a no-break space",
		"c: |\n  ```\n  \u00a0\nd: e: f\n": "document 2, line 9 or soon after: not valid YAML: mapping values",
		"c:\n\td: 1\n":                     "indent with spaces",
		bomb:                               "too large once its aliases are written out",
		"---\n{\"c\": 1,\n\"d\"]":          "document 3, line ",
		"---\n{\n  // why\n  \"c\": 1\n}":  "document 3, line 8: JSON has no comments",
	} {
		if _, err := Read(before + input); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want an error with %q, got: %v", says, err)
		}
	}
}

// A stream is written as it was read. After an edit of any one mapping or list, the
// YAML library finds in the text what was edited and no other change.
func FuzzEdit(f *testing.F) {
	for i, c := range edits {
		f.Add(c.input, uint(i), "text\n")
	}
	f.Fuzz(func(t *testing.T, input string, place uint, text string) {
		stream, err := Read(input)
		if err != nil {
			return
		}
		if output, err := stream.Text(); err != nil || output != input {
			t.Fatalf("unchanged, it became %q: %v", output, err)
		}
		var before map[string]any
		if len(stream.documents) != 1 || yaml.Unmarshal([]byte(terminated(input)), &before) != nil || !isOrdinary(stream.documents[0]) {
			return
		}
		root := stream.documents[0].value
		edit(root, place, strings.ToValidUTF8(text, ""))
		output, err := stream.Text()
		must(t, err)
		var got, wanted any
		must(t, root.YAML().Decode(&wanted))
		must(t, yaml.Unmarshal([]byte(output), &got))
		if fmt.Sprint(got) != fmt.Sprint(wanted) {
			t.Errorf("got %v, want %v, in:\n%s", got, wanted, output)
		}
	})
}

// isOrdinary leaves out what no manifest has: tags, dates and keys that are no strings.
func isOrdinary(d *document) bool {
	return !d.isJSON && d.value.IsMapping() && !strings.Contains(d.text, "!") && !anyNode(d.value.YAML(), func(n *yaml.Node) bool {
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			if !(*Node)(n.Content[i]).IsString() {
				return true
			}
		}
		return n.Tag == "!!timestamp" || n.Tag == mergeTag
	})
}

func edit(root *Node, place uint, text string) {
	var collections []*Node
	anyNode(root.YAML(), func(n *yaml.Node) bool {
		if n.Kind != yaml.ScalarNode {
			collections = append(collections, (*Node)(n))
		}
		return false
	})
	n, remove := collections[place/2%uint(len(collections))], place%2 == 1
	switch {
	case n.IsList() && remove && len(n.Content) > 0:
		n.Content = n.Content[1:]
	case n.IsList():
		n.Content = append(n.Content, From(Object{"a": text}).YAML())
	case remove && len(n.Content) > 0:
		n.Delete(n.Content[0].Value)
	default:
		n.Set("a", []string{text})
	}
}
