package jsonform

// TenantOptions is the shape of [api.TenantOptions].
type TenantOptions struct {
	Limit  int    `json:"limit,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// TenantPage is the shape of [api.TenantPage].
type TenantPage struct {
	Tenants    []Tenant `json:"tenants"`
	NextCursor string   `json:"next_cursor" doc:"Empty on the last page."`
}

// Tenant is the shape of [api.Tenant].
type Tenant struct {
	Name      string `json:"name"`
	Scheduled int64  `json:"scheduled"`
	Pending   int64  `json:"pending"`
	Active    int64  `json:"active"`
	Delayed   int64  `json:"delayed"`
	Failed    int64  `json:"failed"`
}
