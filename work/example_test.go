package work_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/work"
)

// Every worker that subscribes gets every payload.
func Example() {
	orders := work.NewTopic[int]()

	email := work.NewWorker(func(j work.Job[int]) { fmt.Println("email for order", j.Data()) })
	stock := work.NewWorker(func(j work.Job[int]) { fmt.Println("stock for order", j.Data()) }, 4)
	email.WithTopic(orders)
	stock.WithTopic(orders)

	orders.Publish(1)
	orders.Publish(2)
	email.WaitUntilIdle()
	stock.WaitUntilIdle()
	// Unordered output:
	// email for order 1
	// email for order 2
	// stock for order 1
	// stock for order 2
}

// A subscription sees only what is published after it began.
func Example_lateSubscriber() {
	news := work.NewTopic[string]()
	fmt.Println("anyone there:", news.Publish("morning"))

	reader := work.NewWorker(func(j work.Job[string]) { fmt.Println("read", j.Data()) })
	reader.WithTopic(news)
	news.Publish("evening")
	reader.WaitUntilIdle()
	// Output:
	// anyone there: false
	// read evening
}

func ExampleSubscription_unsubscribe() {
	news := work.NewTopic[string]()
	reader := work.NewWorker(func(j work.Job[string]) { fmt.Println("read", j.Data()) })
	subscription := reader.WithTopic(news)

	news.Publish("morning")
	reader.WaitUntilIdle()
	subscription.Unsubscribe()
	fmt.Println("subscribers:", news.NumSubscribers())
	fmt.Println("published:", news.Publish("evening"))
	// Output:
	// read morning
	// subscribers: 0
	// published: false
}

func ExampleWithTopicCapacity() {
	frames := work.NewTopic[string](work.WithTopicCapacity(2))
	encoder := work.NewWorker(func(j work.Job[string]) { fmt.Println("encoded", j.Data()) }, work.WithAutoRun(false))
	encoder.WithTopic(frames)

	for _, frame := range []string{"a", "b", "c"} {
		if errors.Is(frames.TryPublish(frame), work.ErrFull) {
			fmt.Println("no room for", frame)
		}
	}
	_ = encoder.Start()
	encoder.WaitUntilIdle()
	fmt.Println("full:", frames.IsFull())
	// Output:
	// no room for c
	// encoded a
	// encoded b
	// full: false
}

func ExampleWithTopicPriority() {
	digests, alerts := work.NewTopic[string](), work.NewTopic[string]()
	mailer := work.NewWorker(func(j work.Job[string]) { fmt.Println(j.Data()) }, work.WithAutoRun(false))
	mailer.WithTopic(digests)
	mailer.WithTopic(alerts, work.WithTopicPriority(1))

	digests.Publish("weekly digest")
	alerts.Publish("disk is full")
	_ = mailer.Start()
	mailer.WaitUntilIdle()
	// Output:
	// disk is full
	// weekly digest
}

func ExampleWithDropOldest() {
	prices := work.NewTopic[int]()
	display := work.NewWorker(func(j work.Job[int]) { fmt.Println("price", j.Data()) }, work.WithAutoRun(false))
	subscription := display.WithTopic(prices, work.WithDropOldest(1))

	_ = prices.PublishAll([]int{101, 99, 104})
	_ = display.Start()
	display.WaitUntilIdle()
	fmt.Println("skipped", subscription.NumDropped())
	// Output:
	// price 104
	// skipped 2
}

func ExampleWithRetry() {
	attempt := 0
	hooks := work.NewTopic[string]()
	caller := work.NewErrWorker(func(j work.Job[string]) error {
		attempt++
		if attempt < 3 {
			return errors.New("busy")
		}
		fmt.Println("called", j.Data(), "at attempt", attempt)
		return nil
	}, work.WithRetry(5, time.Millisecond, time.Second))
	caller.WithTopic(hooks)

	hooks.Publish("billing")
	caller.WaitUntilIdle()
	// Output: called billing at attempt 3
}

func ExampleNewResultWorker() {
	squares := work.NewResultWorker(func(j work.Job[int]) (int, error) { return j.Data() * j.Data(), nil }, 4)
	if job, ok := squares.BindQueue().Add(12); ok {
		fmt.Println(job.Result())
	}
	// Output: 144 <nil>
}
