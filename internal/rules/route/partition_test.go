package route

import "testing"

func TestKeysLandWhereKafkaPutsThem(t *testing.T) {
	if got := murmur2([]byte("kafka")); got != 0xd067cf64 {
		t.Errorf("the hash of kafka is %#x", got)
	}
	for _, c := range []struct {
		key              string
		partitions, want uint32
	}{{"TT0124", 15, 10}, {"foobar", 12, 6}} {
		if got := PartitionOf([]byte(c.key), c.partitions); got != c.want {
			t.Errorf("%s lands in %d of %d, want %d", c.key, got, c.partitions, c.want)
		}
	}
}
