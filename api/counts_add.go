package api

// Add adds another queue's counts.
func (c *Counts) Add(other Counts) {
	c.Scheduled += other.Scheduled
	c.Pending += other.Pending
	c.Active += other.Active
	c.Delayed += other.Delayed
	c.Failed += other.Failed
	c.Completed += other.Completed
	c.Blocked += other.Blocked
	c.Expired += other.Expired
	c.Dropped += other.Dropped
	c.Purged += other.Purged
	c.TotalReceived += other.TotalReceived
	c.TotalCompleted += other.TotalCompleted
}
