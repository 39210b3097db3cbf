package httpapi

import (
	"net/http"
	"strconv"
)

func backup(c *call, _ nothing) (string, error) {
	if err := c.who.Administer("take a backup"); err != nil {
		return "", err
	}
	if _, err := c.door.broker.Shard().Confirm(c.ctx); err != nil {
		return "", err
	}
	ctx, cancel := c.untilDrained()
	defer cancel()
	snapshot, err := c.door.broker.Shard().Snapshot(ctx)
	if err != nil {
		return "", err
	}
	defer snapshot.Close()
	header := c.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(snapshot.Size(), 10))
	header.Set("Content-Disposition", `attachment; filename="fanlog.backup"`)
	header.Set("Cache-Control", "no-store")
	if err := snapshot.Send(ctx, c); err != nil {
		// The status has gone out, so only a body that is cut short can tell.
		c.door.Logger.Warn("a backup was cut short", "client", c.r.RemoteAddr, "error", err)
		_ = c.control.Flush() // or a client that has been sent little would see no answer at all
		panic(http.ErrAbortHandler)
	}
	return "", nil
}
