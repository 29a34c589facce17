//go:build !race

package worker_test

const usualSeeds = 2000
