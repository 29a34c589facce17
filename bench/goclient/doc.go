// Package goclient tests and measures the Go client against servers that are made of the
// generated code. It is in this module because neither the client's module nor the
// sidecar's may require the other.
package goclient
