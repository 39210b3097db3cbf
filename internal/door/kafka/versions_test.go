package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kversion"
)

// Java's client 4 has dropped the versions that were outdated in Kafka 2.1 (KIP-896).
func TestEveryRequestIsServedInAVersionThatJava4StillSends(t *testing.T) {
	baseline := kversion.V2_1_0()
	for key, h := range served {
		if least, existed := baseline.LookupMaxKeyVersion(int16(key)); existed && h.newest < least {
			t.Errorf("%s is served up to version %d, and Java 4 may send none below %d", key.Name(), h.newest, least)
		}
	}
}
