package fanlog_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog"
)

func TestFolderHasOneBrokerAtATime(t *testing.T) {
	dir := t.TempDir()
	first, err := fanlog.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := fanlog.Open(dir); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second Open gave %v", err)
	}
	if err := errors.Join(first.Close(), first.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := first.Publish(t.Context(), fanlog.Message{Topic: "t"}); !errors.Is(err, fanlog.ErrClosed) {
		t.Errorf("a publish after Close gave %v", err)
	}
	second, err := fanlog.Open(dir, fanlog.WithSyncInterval(time.Second))
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}

func TestBadOptionsAreRefused(t *testing.T) {
	if _, err := fanlog.Open(""); !errors.Is(err, fanlog.ErrInvalid) {
		t.Errorf("no folder gave %v", err)
	}
	for word, option := range map[string]fanlog.Option{
		"sync":  fanlog.WithSyncInterval(-time.Second),
		"dedup": fanlog.WithDedupWindow(-time.Second),
		"lease": fanlog.WithQueueDefaults(fanlog.QueueConfig{Lease: -time.Second}),
		"rar":   fanlog.WithTopicDefaults(fanlog.TopicConfig{Compression: "rar"}),
	} {
		if _, err := fanlog.OpenMemory(option); !errors.Is(err, fanlog.ErrInvalid) || !strings.Contains(err.Error(), word) {
			t.Errorf("a bad %s gave %v", word, err)
		}
	}
}

func TestOptionsReachTheBroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, err := fanlog.OpenMemory(fanlog.WithLimits(fanlog.Limits{ValueBytes: 3}), fanlog.WithDedupWindow(time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		if _, err := b.Publish(t.Context(), fanlog.Message{Topic: "t", Value: []byte("four")}); !errors.Is(err, fanlog.ErrTooLarge) {
			t.Errorf("a value past the limit gave %v", err)
		}
		// Only a stored message's id is remembered.
		if _, err := b.CreateTopic(t.Context(), "t", fanlog.TopicConfig{}); err != nil {
			t.Fatal(err)
		}
		for _, duplicate := range []bool{false, true} {
			result, err := b.Publish(t.Context(), fanlog.Message{Topic: "t", DedupID: "once"})
			if err != nil || result.Duplicate != duplicate {
				t.Errorf("got %+v, %v", result, err)
			}
			time.Sleep(10 * time.Minute)
		}
	})
}

func TestMinFreeRefusesPublishes(t *testing.T) {
	b, err := fanlog.Open(t.TempDir(), fanlog.WithMinFree(1<<60))
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if _, err := b.CreateQueue(t.Context(), "q", fanlog.QueueConfig{}); err != nil && !errors.Is(err, fanlog.ErrDiskFull) {
		t.Fatal(err)
	}
	if _, err := b.Publish(t.Context(), fanlog.Message{Queue: "q"}); !errors.Is(err, fanlog.ErrDiskFull) {
		t.Errorf("got %v", err)
	}
}
