// Command dapr posts each record of a topic with Dapr's Kafka component and a
// bare HTTP client. It is a floor for Dapr's cost: Dapr's runtime is left out.
//
// Its arguments are the broker, the group, the topic and the URL.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/dapr/components-contrib/metadata"
	"github.com/dapr/components-contrib/pubsub"
	"github.com/dapr/components-contrib/pubsub/kafka"
	"github.com/dapr/kit/logger"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: dapr BROKER GROUP TOPIC URL")
	}
	if err := forward(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func forward(broker, group, topic, url string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	component := kafka.NewKafka(logger.NewLogger("dapr"))
	err := component.Init(ctx, pubsub.Metadata{Base: metadata.Base{Properties: map[string]string{
		"brokers":             broker,
		"consumerGroup":       group,
		"authType":            "none",
		"initialOffset":       "oldest",
		"consumeRetryEnabled": "true",
	}}})
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}}
	err = component.Subscribe(ctx, pubsub.SubscribeRequest{Topic: topic}, func(_ context.Context, m *pubsub.NewMessage) error {
		reply, err := client.Post(url, "application/json", bytes.NewReader(m.Data))
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusNoContent {
			return fmt.Errorf("the receiver answered %s", reply.Status)
		}
		return nil
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return component.Close()
}
