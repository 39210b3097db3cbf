package api

// TenantOptions asks for a page of a fair queue's tenants.
type TenantOptions struct {
	// Limit is the most tenants, up to [MaxPull]; 0 means 100.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
}

// TenantPage is some of the tenants that have unfinished messages, in no useful order.
type TenantPage struct {
	Tenants []Tenant
	// NextCursor is empty on the last page.
	NextCursor string
}

// Tenant counts one tenant's unfinished messages in a queue.
type Tenant struct {
	// Name is empty for the messages that lack what the queue is fair by.
	Name                                        string
	Scheduled, Pending, Active, Delayed, Failed int64
}
