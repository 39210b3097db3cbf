package cli

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestKeyWithNULTravelsAsBase64(t *testing.T) {
	variables, err := messageVariables("q", api.Delivery{Record: api.Record{Key: []byte("a\x00")}})
	if err != nil || !slices.Contains(variables, "FANLOG_MESSAGE_KEY_BASE64=YQA=") {
		t.Errorf("got %q, %v", variables, err)
	}
}

func TestKeyTooLargeForAVariableFailsTheMessageAndNotTheWorker(t *testing.T) {
	err := runJob(t.Context(), []string{"fanlog"}, "q", api.Delivery{Record: api.Record{Key: []byte(strings.Repeat("k", 1<<20))}}, io.Discard)
	if !api.IsFinal(err) {
		t.Errorf("got %v, want a final error", err)
	}
}
