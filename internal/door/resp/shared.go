package resp

import (
	"sync"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// Queues that share a selection of messages mostly pull it at about the same time. So its
// deliveries are encoded for the first, and copied for the others (BenchmarkFanOut in package client).

const (
	// generationBytes is half of the most that is kept.
	generationBytes = 4 << 20
	maxPieceBytes   = generationBytes / 4
)

// sharedPieces keeps the encoded deliveries of the latest shared runs.
type sharedPieces struct {
	mu           sync.Mutex
	newer, older map[broker.SharedRun]*wire.Piece
	bytes        int // of the newer
}

func (s *sharedPieces) find(run broker.SharedRun) *wire.Piece {
	s.mu.Lock()
	defer s.mu.Unlock()
	if piece := s.newer[run]; piece != nil {
		return piece
	}
	return s.older[run]
}

func (s *sharedPieces) keep(run broker.SharedRun, piece *wire.Piece, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newer == nil || s.bytes+bytes > generationBytes {
		s.older, s.newer, s.bytes = s.newer, map[broker.SharedRun]*wire.Piece{}, 0
	}
	s.newer[run], s.bytes = piece, s.bytes+bytes
}

// deliveryWriter encodes the deliveries of one pull.
type deliveryWriter struct {
	wire.RecordBatch
	pieces   *sharedPieces // nil unless the client reads them
	receipts broker.ReceiptList
	// sharing is the run that is being encoded for others too, which has so many messages left.
	sharing broker.SharedRun
	left    int
}

func (w *deliveryWriter) add(p *broker.DeliveryBatch) {
	w.AddDelivery(&p.First)
	for place := 1; place < p.Count; place++ {
		w.AddNext(p.KeyValue(place))
	}
	if w.pieces != nil && p.Starts.Count > 0 {
		w.start(p)
		return
	}
	if follows := w.receipts.Add(p); !follows {
		w.left = 0 // some could not be read, or were withheld
	}
	if w.left > 0 {
		w.left -= p.Count
		if w.left == 0 {
			w.share()
		}
	}
}

func (w *deliveryWriter) share() {
	if bytes := w.PieceSize() + w.sharing.Footprint(); bytes <= maxPieceBytes {
		w.pieces.keep(w.sharing, w.Piece(), bytes)
	}
}

// start copies the rest of a shared run, or else begins to encode it for others too.
func (w *deliveryWriter) start(p *broker.DeliveryBatch) {
	w.sharing, w.left = p.Starts, 0
	if piece := w.pieces.find(p.Starts); piece != nil {
		w.AddPiece(piece)
		p.TakeRest()
	} else {
		w.StartPiece()
		w.left = p.Starts.Count - 1
	}
	w.receipts.Add(p)
}
