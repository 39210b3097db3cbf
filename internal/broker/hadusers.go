package broker

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/state"
)

// A broker that has had users asks for logins for good. That is noted twice: in the state,
// which backups and other nodes get, and by a file, which outlasts the loss of the state.

const (
	authFile = "AUTH"
	authText = "This broker has had users, so it asks for logins unless it runs with --auth off.\n"
)

var hadUsersKey = state.Meta.Key().Text("had users")

var errNoUsers = api.ErrUnauthenticated.Withf(`this broker needs a login, but has no users left: restart it with FANLOG_ADMIN_PASSWORD set, ` +
	`which makes the user "admin", or with --auth off, which lets anyone do anything`)

func (m *machine) hasSavedHadUsers() bool {
	_, saved := m.state.Get(hadUsersKey)
	return saved
}

// saveHadUsers makes the note in the state, if there are users.
func (m *machine) saveHadUsers() {
	if m.format >= format.V2 && !m.accounts.isEmpty() && !m.hasSavedHadUsers() {
		m.state.Put(hadUsersKey, []byte{1})
	}
}

// readAuthFile takes a file that it cannot look for to be there.
func (b *Broker) readAuthFile() {
	exists, err := disk.Exists(b.room.disk, authFile)
	b.editCatalog(func() { b.accounts.hadUsers = b.accounts.hadUsers || exists || err != nil })
}

// writeAuthFile makes the file if it is due. On a full disk that waits for the next call.
func (b *Broker) writeAuthFile() error {
	b.writingAuthFile.Lock()
	defer b.writingAuthFile.Unlock()
	b.catalog.RLock()
	due := b.accounts.hadUsers
	b.catalog.RUnlock()
	if !due {
		return nil
	}
	exists, err := disk.Exists(b.room.disk, authFile)
	if err == nil && !exists {
		err = disk.WriteFile(b.room.disk, authFile, []byte(authText))
	}
	if err != nil && !errors.Is(err, disk.ErrFull) {
		b.fail(err)
		return err
	}
	return nil
}

// completeHadUsers makes whichever note is missing, when the broker begins to serve.
func (b *Broker) completeHadUsers() error {
	b.mu.Lock()
	unsaved := b.accounts.hadUsers && b.format >= format.V2 && !b.hasSavedHadUsers()
	b.mu.Unlock()
	if err := b.writeAuthFile(); err != nil || !unsaved {
		return err
	}
	return b.do(context.Background(), &hadUsersOp{})
}

// hadUsersOp makes the note in a state that has lost it along with its users.
type hadUsersOp struct{}

func (*hadUsersOp) kind() opKind { return opHadUsers }

func (*hadUsersOp) code(*codec.Coder) {}

func (*hadUsersOp) apply(m *machine) error {
	m.state.Put(hadUsersKey, []byte{1})
	m.editAccounts(func(a *accounts) { a.hadUsers = true })
	return nil
}

// HasUsers reports whether there is any.
func (b *Broker) HasUsers() bool {
	b.catalog.RLock()
	defer b.catalog.RUnlock()
	return b.accounts.users.Len() > 0
}

// IsLockedOut reports whether clients must log in although nobody can.
func (b *Broker) IsLockedOut() bool { return b.anonymous.status().noUsers }

// keepClosed is a repair's care for the accounts of a state that has lost records.
func (x *examination) keepClosed() error {
	// The next start then creates whatever its configuration lists and the state has lost.
	x.state.Delete(declaredKey)
	marked, err := disk.Exists(x.disk, authFile)
	if err != nil {
		return err
	}
	// Format 1 has no note, so nothing says that there were no users.
	closed := marked || x.accounts.hadUsers || x.format == format.V1
	if closed && x.accounts.isEmpty() {
		x.did("the state has no users, and may have lost them, so nobody can connect: start the broker with FANLOG_ADMIN_PASSWORD, with users in its configuration, or with --auth off")
	}
	if marked || !closed {
		return nil
	}
	return disk.WriteFile(x.disk, authFile, []byte(authText))
}
