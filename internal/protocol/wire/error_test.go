package wire

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func across(t *testing.T, err error) error {
	var w Writer
	w.Error(err)
	return readReply(t, &w).Err()
}

func TestErrorsCrossWithCodeAndDetails(t *testing.T) {
	for _, want := range []error{
		api.ErrQueueFull.Withf(`queue "é" is full`),
		&api.Error{Code: "lease_lost", Message: "late", Receipts: []api.Receipt{{1}, {2}}},
		&api.Error{Code: "topic_in_use", Message: "needed", Queues: []string{"a\r\nb"}},
		&api.Error{Code: "offset_out_of_range", Message: "gone", Range: &api.OffsetRange{}},
		&PartialError{Count: 7, Err: api.ErrDiskFull},
		errors.New("no code"),
	} {
		if got := across(t, want); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}

func TestUnknownOutcomeOutranksOtherCodes(t *testing.T) {
	got := across(t, fmt.Errorf("%w: %w: %w", api.ErrClosed, context.Canceled, api.ErrOutcomeUnknown))
	if !errors.Is(got, api.ErrOutcomeUnknown) {
		t.Fatalf("got %#v", got)
	}
}

func TestErrorTextCannotForgeAReplyOrDetails(t *testing.T) {
	got := across(t, api.ErrInvalid.Withf("a\r\n+OK\t{\"count\":1}\x1b"))
	if want := api.ErrInvalid.Withf(`a  +OK {"count":1} `); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v", got)
	}
}
