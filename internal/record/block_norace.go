//go:build !race

package record

const spoilReleasedBytes = false
