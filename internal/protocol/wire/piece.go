package wire

import (
	"slices"
	"strings"
)

// Piece is encoded deliveries that can follow the same delivery in any batch of [Packing] 2,
// provided that all have its attempt and lease, and the next receipts.
type Piece struct {
	entries []byte
	count   int
	last    carried
}

// StartPiece begins one after the last delivery.
func (p *RecordBatch) StartPiece() {
	p.pieceStart, p.pieceFirst = len(p.w.Buf), p.count
	if p.links != nil {
		p.links.forget()
	}
}

// PieceSize returns the bytes written since StartPiece.
func (p *RecordBatch) PieceSize() int { return len(p.w.Buf) - p.pieceStart }

// Piece returns a copy of them.
func (p *RecordBatch) Piece() *Piece {
	last := p.last
	last.topic, last.from, last.user = strings.Clone(last.topic), strings.Clone(last.from), strings.Clone(last.user)
	return &Piece{slices.Clone(p.w.Buf[p.pieceStart:]), p.count - p.pieceFirst, last}
}

// AddPiece writes its deliveries.
func (p *RecordBatch) AddPiece(piece *Piece) {
	own := p.last
	p.w.Buf, p.count, p.last = append(p.w.Buf, piece.entries...), p.count+piece.count, piece.last
	p.last.receipt, p.last.attempt, p.last.lease = own.receipt, own.attempt, own.lease
	p.last.receipt.counter += uint64(piece.count)
}
