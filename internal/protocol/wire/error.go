package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// An error is one line: the code of an [api.Error] in capitals, its message,
// and its details, if it has any, after a tab. Other errors have the code ERR.
//
//	-QUEUE_FULL queue "billing" is full (10 GiB): consume or purge it
//	-OFFSET_OUT_OF_RANGE offset 3 is gone<TAB>{"range":{"earliest":5,"latest":9}}
type errorDetails struct {
	Receipts   []api.Receipt         `json:"receipts,omitempty"`
	Queues     []string              `json:"queues,omitempty"`
	Range      *jsonform.OffsetRange `json:"range,omitempty"`
	Count      int64                 `json:"count,omitempty"`
	RetryAfter jsonform.Duration     `json:"retry_after,omitempty"`
	Stored     []int                 `json:"stored,omitempty"`
	// Busy tells full buffers from a broker that is going away.
	Busy bool `json:"busy,omitempty"`
}

const genericCode = "ERR"

// Redis clients know the refusals of access by codes of their own.
const (
	// WrongPassword is the code of a login that fails. It reads as unauthenticated.
	WrongPassword = "wrongpass"
	noLogin       = "noauth"
	noPermission  = "noperm"
)

var (
	toRedis   = map[string]string{api.ErrUnauthenticated.Code: noLogin, api.ErrForbidden.Code: noPermission}
	fromRedis = map[string]string{noLogin: api.ErrUnauthenticated.Code, WrongPassword: api.ErrUnauthenticated.Code, noPermission: api.ErrForbidden.Code}
)

// PartialError is the error of a call that works in steps.
type PartialError struct {
	Count int64 // how far it got
	Err   error
}

func (e *PartialError) Error() string { return e.Err.Error() }
func (e *PartialError) Unwrap() error { return e.Err }

// Error writes an error, from which [Reply.Err] makes its like.
func (w *Writer) Error(err error) {
	code, details := genericCode, errorDetails{}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		code = cmp.Or(toRedis[refusal.Code], refusal.Code)
		details = errorDetails{Receipts: refusal.Receipts, Queues: refusal.Queues, Range: (*jsonform.OffsetRange)(refusal.Range), Stored: refusal.Stored}
		details.Busy, details.RetryAfter = IsBusy(refusal), jsonform.Duration(refusal.RetryAfter)
	}
	if errors.Is(err, api.ErrOutcomeUnknown) {
		code = api.ErrOutcomeUnknown.Code // whatever else it is, only one code crosses
	}
	if partial, ok := errors.AsType[*PartialError](err); ok {
		details.Count = partial.Count
	}
	w.Buf = fmt.Appendf(w.Buf, "-%s %s", strings.ToUpper(code), oneLine(err.Error()))
	if text, err := json.Marshal(details); err == nil && string(text) != "{}" {
		w.Buf = append(append(w.Buf, '\t'), text...)
	}
	w.Buf = append(w.Buf, '\r', '\n')
}

// IsBusy tells the "unavailable" of a broker whose buffers are full from all others.
func IsBusy(refusal error) bool {
	return refusal == budget.ErrExhausted //nolint:errorlint // its code is shared
}

// oneLine keeps text that a user chose from ending the frame, posing as
// details or steering a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func parseError(line []byte) error {
	line, detailText, _ := bytes.Cut(line, []byte("\t"))
	code, message, _ := strings.Cut(oneLine(string(line)), " ")
	var details errorDetails
	if len(detailText) > 0 {
		if err := json.Unmarshal(detailText, &details); err != nil {
			return malformed("the details of the error %q cannot be read: %v", line, err)
		}
	}
	err := errors.New(message)
	if code != genericCode {
		code = strings.ToLower(code)
		err = &api.Error{
			Code: cmp.Or(fromRedis[code], code), Message: message,
			Receipts: details.Receipts, Queues: details.Queues, Range: (*api.OffsetRange)(details.Range), RetryAfter: time.Duration(details.RetryAfter),
			Stored: details.Stored,
		}
	}
	if details.Busy && code == budget.ErrExhausted.Code {
		err = budget.ErrExhausted
	}
	if details.Count != 0 {
		return &PartialError{Count: details.Count, Err: err}
	}
	return err
}
