package broker

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
)

// connections lists the clients that are connected, through any door.
type connections struct {
	mu     sync.Mutex
	byID   btree.Map[string, *connection]
	joined uint64
}

type connection struct {
	api.Connection
	end func(error)
}

var errClosedByAdmin = api.ErrUnavailable.Withf("an admin has closed this connection: connect again")

// Join lists a connection until leave is called, and fills in its ID, User and
// Since. If an admin closes it or the login ends, end is called with the reason.
// It must not block, and must be safe twice and after leave.
func (id *Identity) Join(about api.Connection, end func(reason error)) (leave func()) {
	cs := &id.b.connections
	about.User, about.Since = id.user, id.b.clock.now().Time()
	cs.mu.Lock()
	cs.joined++
	about.ID = fmt.Sprintf("%010x", cs.joined) // of one width, so that ids sort by age
	cs.byID.Set(about.ID, &connection{about, end})
	cs.mu.Unlock()
	release, err := id.permit(id.Err, end)
	if err != nil {
		end(err)
	}
	return func() {
		release()
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.byID.Delete(about.ID)
	}
}

func (h accountsHandle) Connections(ctx context.Context, page api.Page) (list []api.Connection, err error) {
	if err := cmp.Or(h.b.confirm(ctx), h.admit()); err != nil {
		return nil, err
	}
	cs := &h.b.connections
	cs.mu.Lock()
	defer cs.mu.Unlock()
	found, err := onPage(&cs.byID, page)
	for _, c := range found {
		list = append(list, c.Connection)
	}
	return list, err
}

func (h accountsHandle) CloseConnection(ctx context.Context, id string) error {
	if err := cmp.Or(h.b.confirm(ctx), h.admit()); err != nil {
		return err
	}
	cs := &h.b.connections
	cs.mu.Lock()
	c, open := cs.byID.Delete(id)
	cs.mu.Unlock()
	if !open {
		return api.ErrNotFound.Withf("no connection has id %.64q: it may have ended, so list them again", id)
	}
	c.end(errClosedByAdmin)
	return nil
}
