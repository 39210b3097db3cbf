package metrics

import "sync/atomic"

// Door counts what passes one of a server's listeners. It outlives the brokers of a node.
type Door struct {
	Name                     string
	Open, Accepted, Refused  atomic.Int64
	ReceivedBytes, SentBytes atomic.Int64
}

func (s scrape) doors(doors []*Door) {
	for _, d := range doors {
		s := s.with("door", d.Name)
		gauge(s, "door_connections", "Open connections.", d.Open.Load())
		split(s, counter, "door_connection_attempts", "Connections that were accepted, or refused for a limit.",
			"result", map[string]int64{"accepted": d.Accepted.Load(), "refused": d.Refused.Load()})
		counter(s, "door_received_bytes", "Bytes read from clients.", d.ReceivedBytes.Load())
		counter(s, "door_sent_bytes", "Bytes written to clients.", d.SentBytes.Load())
	}
}
