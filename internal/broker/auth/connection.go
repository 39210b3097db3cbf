package auth

import (
	"fmt"
	"sync"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
)

// connections lists the clients that are connected, through any door.
type connections struct {
	mu     sync.Mutex
	byID   btree.Map[string, *connection]
	joined uint64
	prefix string // of each id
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
	cs := &id.authority.connections
	about.User, about.Since = id.user, id.authority.now()
	cs.mu.Lock()
	cs.joined++
	about.ID = fmt.Sprintf("%s%010x", cs.prefix, cs.joined) // of one width, so that ids sort by age
	cs.byID.Set(about.ID, &connection{about, end})
	cs.mu.Unlock()
	release, err := id.Permit(id.Err, end)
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

// PrefixConnections sets their ids apart from those of other authorities. It comes before the first.
func (a *Authority) PrefixConnections(prefix string) { a.connections.prefix = prefix }

// Connections lists those on a page.
func (a *Authority) Connections(page api.Page) ([]api.Connection, error) {
	a.connections.mu.Lock()
	defer a.connections.mu.Unlock()
	return table.Page(&a.connections.byID, page, func(c *connection) api.Connection { return c.Connection })
}

// CountConnections counts them all.
func (a *Authority) CountConnections() int {
	a.connections.mu.Lock()
	defer a.connections.mu.Unlock()
	return a.connections.byID.Len()
}

// CloseConnection ends one, and tells which that was.
func (a *Authority) CloseConnection(id string) (api.Connection, error) {
	a.connections.mu.Lock()
	c, open := a.connections.byID.Delete(id)
	a.connections.mu.Unlock()
	if !open {
		return api.Connection{}, api.ErrNotFound.Withf("no connection has id %.64q: it may have ended, so list them again", id)
	}
	c.end(errClosedByAdmin)
	return c.Connection, nil
}
