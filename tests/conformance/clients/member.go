// A member of a group, on sarama. It prints each value that it reads, and leaves on SIGTERM.
//
// Usage: member ADDRESS GROUP TOPIC
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/IBM/sarama"
)

const pace = 100 * time.Millisecond

type printer struct{}

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println(string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}

func main() {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = pace
	config.Consumer.Group.Heartbeat.Interval = pace
	config.Consumer.Group.Rebalance.Retry.Backoff = pace
	config.Consumer.MaxWaitTime = pace
	config.Consumer.Retry.Backoff = pace
	group, err := sarama.NewConsumerGroup([]string{os.Args[1]}, os.Args[2], config)
	if err != nil {
		log.Fatal(err)
	}
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// Consume returns at each rebalance, and when the broker is away.
	for running.Err() == nil {
		if err := group.Consume(running, []string{os.Args[3]}, printer{}); err != nil {
			log.Print(err)
			time.Sleep(pace)
		}
	}
	if err := group.Close(); err != nil {
		log.Fatal(err)
	}
}
