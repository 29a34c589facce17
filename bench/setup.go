package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// describeSetup lists the hardware, the versions and the options of a run.
func describeSetup(o options) ([]string, error) {
	sidecar, err := buildinfo.ReadFile(o.sidecar)
	if err != nil {
		return nil, fmt.Errorf("-sidecar must name the sidecar's binary: %w", err)
	}
	java, err := exec.Command("java", "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("the broker needs Java 17 or later: %w", err)
	}
	var memoryKiB float64
	_, _ = fmt.Sscan(field("/proc/meminfo", `MemTotal:\s*(\d+)`), &memoryKiB) // 0 stands for unknown.
	lines := []string{
		fmt.Sprintf("Hardware: %d cores (%s) and %.0f GiB, shared by broker, contender and app; Linux %s on %s.",
			runtime.NumCPU(), field("/proc/cpuinfo", `model name\s*: (.*)`), memoryKiB/kib/kib,
			field("/proc/sys/kernel/osrelease", `(\d+\.\d+)`), runtime.GOARCH),
		fmt.Sprintf("Sidecar: %s, built with %s and confluent-kafka-go %s.",
			sidecar.Main.Version, sidecar.GoVersion, moduleVersion(o.sidecar, "confluent-kafka-go/v2")),
		fmt.Sprintf("Broker: Apache Kafka %s on %s.", jarVersion(o.brokerDir, "kafka/kafka-clients-"), strings.SplitN(string(java), "\n", 2)[0]),
		fmt.Sprintf("Apps and peers: grpc-go %s, confluent-kafka-go %s, Apache Camel %s, Dapr components-contrib %s.",
			moduleVersion(o.program("app"), "google.golang.org/grpc"), moduleVersion(o.program("app"), "confluent-kafka-go/v2"),
			jarVersion(o.dir, "camel/camel-kafka-"), moduleVersion(o.program("dapr"), "dapr/components-contrib")),
		english.Sprintf("Camel's warm-up: %.0f records.", float64(o.jvmWarmUp)*o.scale),
		fmt.Sprintf("Rounds: %d. A figure is the median, with the lowest and the highest round in brackets.", o.rounds),
	}
	if o.scale != 1 || o.sidecarArgs != "" || o.profileSeconds > 0 {
		lines = append(lines, fmt.Sprintf("Not the standard run: `-scale=%g -pprof=%d -sidecar-args=%q`.", o.scale, o.profileSeconds, o.sidecarArgs))
	}
	return lines, nil
}

const unknown = "unknown"

// field returns the pattern's group in a file.
func field(path, pattern string) string {
	text, _ := os.ReadFile(path) // No file, no match.
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return unknown
}

func moduleVersion(binary, pathEnd string) string {
	if info, err := buildinfo.ReadFile(binary); err == nil {
		for _, module := range info.Deps {
			if strings.HasSuffix(module.Path, pathEnd) {
				return module.Version
			}
		}
	}
	return unknown
}

func jarVersion(dir, prefix string) string {
	prefix = filepath.Join(dir, prefix)
	if jars, _ := filepath.Glob(prefix + "[0-9]*.jar"); len(jars) > 0 {
		return strings.TrimSuffix(strings.TrimPrefix(jars[0], prefix), ".jar")
	}
	return unknown
}
