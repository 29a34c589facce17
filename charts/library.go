// Package charts lends the library chart's own files to "sidecar inject", so that
// both have the same values, defaults and limits. It is not meant for other programs.
package charts

import _ "embed" // for the files below

// Files of the library chart.
var (
	//go:embed kafka-sidecar-lib/Chart.yaml
	LibraryChart string
	//go:embed kafka-sidecar-lib/values.yaml
	LibraryValues string
	//go:embed kafka-sidecar-lib/values.schema.json
	LibrarySchema string
)
