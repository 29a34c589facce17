//go:build race

package record

// spoilReleasedBytes lets the race detector and the tests see a read after the release.
const spoilReleasedBytes = true
