package plural

import "testing"

func TestOnlyOneIsSingular(t *testing.T) {
	for want, got := range map[string]string{
		"0 queues": Count(0, "queue"), "1 queue": Count(1, "queue"), "2 queues": Count(2, "queue"),
		"1 entry": Count(1, "entry"), "2 entries": Count(2, "entry"), "2 keys": Count(2, "key"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
