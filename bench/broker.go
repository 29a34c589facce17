package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const brokerProperties = `node.id=1
process.roles=broker,controller
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s,DISTANT://%[4]s
advertised.listeners=PLAINTEXT://%[1]s,DISTANT://%[5]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,DISTANT:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.session.timeout.ms=60000
`

const brokerLogging = `appender.console.type=Console
appender.console.name=console
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=%d %p %m%n
rootLogger.level=WARN
rootLogger.appenderRef.console.ref=console
logger.server.name=kafka.server.KafkaRaftServer
logger.server.level=INFO
`

// broker is one Kafka node on loopback. Its exported fields are saved, so that
// a later invocation finds it.
type broker struct {
	Addr string
	// A client that comes to BehindDelay is told to go on at Distant, where a proxy adds the delay.
	Distant, BehindDelay string
	PID                  int

	dir   string
	fresh bool
	admin *kadm.Client
}

func brokerFile(dir, name string) string { return filepath.Join(dir, "broker", name) }

func openBroker(ctx context.Context, dir string) (*broker, error) {
	b := runningBroker(dir)
	if b == nil {
		log.Print("starting Kafka")
		b = &broker{dir: dir, fresh: true}
		if err := b.start(ctx); err != nil {
			return nil, fmt.Errorf("starting Kafka: %w", err)
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return nil, errors.Join(err, stopBroker(dir))
	}
	b.admin = kadm.NewClient(client)
	return b, nil
}

// runningBroker checks the command line, since process ids are used again.
func runningBroker(dir string) *broker {
	b := &broker{dir: dir}
	saved, err := os.ReadFile(brokerFile(dir, "state.json"))
	if err != nil || json.Unmarshal(saved, b) != nil {
		return nil
	}
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", b.PID))
	if err != nil || !bytes.Contains(command, []byte(brokerFile(dir, "server.properties"))) {
		return nil
	}
	return b
}

func (b *broker) start(ctx context.Context) error {
	if err := b.configure(); err != nil {
		return err
	}
	const clusterID = "YmVuY2htYXJrLWJyb2tlcg"
	settings := brokerFile(b.dir, "server.properties")
	if out, err := b.java("kafka.tools.StorageTool", "format", "-t", clusterID, "-c", settings).CombinedOutput(); err != nil {
		return fmt.Errorf("formatting: %w\n%s", err, out)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd := b.java("-Xms1g", "-Xmx1g", "kafka.Kafka", settings)
	// A kept broker must outlive the terminal's signals.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	jvm, err := startProcess(cmd, brokerFile(b.dir, "kafka.log"), cancel)
	if err != nil {
		return err
	}
	b.PID = jvm.pid()
	if err = b.save(); err == nil {
		_, err = jvm.awaitLine(ctx, "Kafka Server started")
	}
	if err != nil {
		jvm.stop()
	}
	return err
}

func (b *broker) configure() error {
	addrs, err := freeAddrs(4)
	if err != nil {
		return err
	}
	b.Addr, b.BehindDelay, b.Distant = addrs[0], addrs[2], addrs[3]
	properties := fmt.Appendf(nil, brokerProperties, b.Addr, addrs[1], brokerFile(b.dir, "data"), b.BehindDelay, b.Distant)
	return errors.Join(
		os.RemoveAll(brokerFile(b.dir, "")),
		os.MkdirAll(brokerFile(b.dir, ""), 0o755),
		os.WriteFile(brokerFile(b.dir, "server.properties"), properties, 0o644),
		os.WriteFile(brokerFile(b.dir, "log4j2.properties"), []byte(brokerLogging), 0o644),
	)
}

func (b *broker) save() error {
	state, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return os.WriteFile(brokerFile(b.dir, "state.json"), state, 0o644)
}

func (b *broker) java(args ...string) *exec.Cmd {
	common := []string{"-Dlog4j2.configurationFile=" + brokerFile(b.dir, "log4j2.properties"), "-cp", filepath.Join(b.dir, "kafka", "*")}
	return exec.Command("java", append(common, args...)...)
}

// close leaves a broker alone that an earlier invocation kept.
func (b *broker) close(keep bool) error {
	b.admin.Close()
	if keep || !b.fresh {
		log.Printf("Kafka stays on %s until make bench-stop", b.Addr)
		return nil
	}
	return stopBroker(b.dir)
}

// stopBroker kills, because nobody needs the data that an orderly stop saves.
func stopBroker(dir string) error {
	if b := runningBroker(dir); b != nil {
		if err := syscall.Kill(b.PID, syscall.SIGKILL); err != nil {
			return err
		}
	}
	gone := func() (bool, error) { return runningBroker(dir) == nil, nil }
	return errors.Join(until(context.Background(), gone), os.RemoveAll(brokerFile(dir, "")))
}

func freeAddrs(n int) (addrs []string, _ error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs, nil
}
