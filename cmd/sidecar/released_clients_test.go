package main

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

var (
	pythonExports     = regexp.MustCompile(`__all__ = \[([^]]+)\]`)
	typeScriptExports = regexp.MustCompile(`(?m)^export (?:type )?\{([^}]+)\}`)
	exportedName      = regexp.MustCompile(`(?:type )?(\w+)`)
)

// clientNames has what the clients export. For Go that includes fields and methods.
func clientNames(t *testing.T) []string {
	return slices.Concat(
		goClientNames(t),
		listedNames(t, "client python ", "clients/python/src/kafka_sidecar/__init__.py", pythonExports),
		listedNames(t, "client python aio.", "clients/python/src/kafka_sidecar/aio.py", pythonExports),
		listedNames(t, "client python testing.", "clients/python/src/kafka_sidecar/testing.py", pythonExports),
		listedNames(t, "client typescript ", "clients/typescript/src/index.ts", typeScriptExports),
		namesInSource(t, "client typescript testing ", "clients/typescript/src/testing.ts", regexp.MustCompile(`(?m)^export (?:async )?\w+ (\w+)`)),
	)
}

// listedNames returns each name in the lists that the pattern finds.
func listedNames(t *testing.T, prefix, path string, lists *regexp.Regexp) (names []string) {
	for _, list := range namesInSource(t, "", path, lists) {
		for _, match := range exportedName.FindAllStringSubmatch(list, -1) {
			names = append(names, prefix+match[1])
		}
	}
	return names
}

func goClientNames(t *testing.T) (names []string) {
	paths, err := filepath.Glob("../../clients/go/*.go")
	must(t, err)
	set := token.NewFileSet()
	files := make([]*ast.File, len(paths))
	for i, path := range paths {
		files[i], err = parser.ParseFile(set, path, nil, parser.ParseComments)
		must(t, err)
	}
	// This leaves out the tests and all that is not exported.
	client, err := doc.NewFromFiles(set, files, "client")
	must(t, err)

	add := func(name string) { names = append(names, "client go "+name) }
	values, functions := slices.Concat(client.Consts, client.Vars), client.Funcs
	for _, typ := range client.Types {
		values, functions = slices.Concat(values, typ.Consts, typ.Vars), slices.Concat(functions, typ.Funcs)
		add(typ.Name)
		for _, member := range memberNames(typ) {
			add(typ.Name + "." + member)
		}
	}
	for _, value := range values {
		for _, name := range value.Names {
			add(name)
		}
	}
	for _, function := range functions {
		add(function.Name)
	}
	return names
}

func memberNames(typ *doc.Type) (names []string) {
	for _, method := range typ.Methods {
		names = append(names, method.Name)
	}
	for node := range ast.Preorder(typ.Decl) {
		if structure, ok := node.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, name := range field.Names {
					names = append(names, name.Name)
				}
			}
		}
	}
	return names
}
