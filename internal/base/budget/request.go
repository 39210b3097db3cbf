package budget

import "context"

// Request is the memory of the call that a client is making: what is decoded for it, the blocks
// that it pins, and its answer. A door puts it in the call's context, the broker charges it as it
// builds, and the door resets it once the answer is written or has an account of its own.
//
// One goroutine may use it at a time. A nil request, which an embedded caller has, is never refused.
type Request struct {
	Account
	// Encoded returns the memory that the door takes to encode a field of a message.
	// Nil means a copy in a buffer that grows.
	Encoded func(field []byte) int

	charged int64
}

// NewRequest returns one for all the calls of a client, which its door must close, by itself or with its holder.
func (p *Pool) NewRequest(h *Holder) *Request { return &Request{Account: Account{Pool: p, Holder: h}} }

type requestKey struct{}

// With returns a context whose calls are charged to r.
func With(ctx context.Context, r *Request) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// From returns the context's request, or nil.
func From(ctx context.Context) *Request {
	r, _ := ctx.Value(requestKey{}).(*Request)
	return r
}

// Try charges so many more bytes that the call can do without, and reports whether it could.
func (r *Request) Try(bytes int) bool {
	if r == nil {
		return true
	}
	if !r.Cover(r.charged + int64(bytes)) {
		return false
	}
	r.charged += int64(bytes)
	return true
}

// Need charges so many more bytes that the call must have: see [Account.Await].
func (r *Request) Need(ctx context.Context, bytes int) error {
	if r == nil {
		return nil
	}
	if err := r.Await(ctx, r.charged+int64(bytes)); err != nil {
		return err
	}
	r.charged += int64(bytes)
	return nil
}

// NeedToDeliver is Need for a message that has been accepted, and so is never too large. At worst it has the pool to itself.
func (r *Request) NeedToDeliver(ctx context.Context, bytes int) error {
	if r != nil && r.Pool != nil {
		bytes = min(bytes, max(int(r.Pool.limit-r.charged), 0))
	}
	return r.Need(ctx, bytes)
}

// Insist is NeedToDeliver for a feed, which has nobody to refuse and so waits for as long as ctx lasts.
func (r *Request) Insist(ctx context.Context, bytes int) error {
	err := r.NeedToDeliver(ctx, bytes)
	for IsExhausted(err) && Pause(ctx) {
		err = r.NeedToDeliver(ctx, bytes)
	}
	return err
}

// Charged returns the sum of the charges.
func (r *Request) Charged() int {
	if r == nil {
		return 0
	}
	return int(r.charged)
}

// ResetTo takes back the charges since Charged returned that.
func (r *Request) ResetTo(charged int) {
	if r != nil {
		r.charged = int64(charged)
		r.Shrink(r.charged)
	}
}

// Reset takes back all charges.
func (r *Request) Reset() { r.ResetTo(0) }

// EncodedSize is [Request.Encoded], or its default.
func (r *Request) EncodedSize(field []byte) int {
	if r != nil && r.Encoded != nil {
		return r.Encoded(field)
	}
	return len(field) + len(field)/4
}
