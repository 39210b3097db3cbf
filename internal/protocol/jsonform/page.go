package jsonform

import "reflect"

// Page is the shape of [api.Page]. A cursor is the last name of the page before.
type Page struct {
	Prefix string `json:"prefix,omitempty"`
	After  string `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// QueuePage is a [Page] of queues.
type QueuePage struct {
	Page
	Filter string `json:"filter,omitempty" doc:"Only the queues that have exactly this filter."`
}

// Cursor is the part of a list's shape that says where its next page starts.
type Cursor struct {
	NextCursor string `json:"next_cursor,omitempty" doc:"Absent on the last page."`
}

// Next returns the cursor, to read or to set.
func (c *Cursor) Next() *string { return &c.NextCursor }

// Paged is a pointer to the shape of a list, which has its items and then a [Cursor].
type Paged[List any] interface {
	*List
	Next() *string
}

// AppendPage adds the items of the next page to a list, which takes over its cursor.
func AppendPage[List any, P Paged[List]](list, next P) {
	items := reflect.ValueOf(list).Elem().Field(0)
	items.Set(reflect.AppendSlice(items, reflect.ValueOf(next).Elem().Field(0)))
	*list.Next() = *next.Next()
}

// QueueList is a page of queues.
type QueueList struct {
	Queues []QueueInfo `json:"queues"`
	Cursor
}

// TopicList is a page of the names of created topics.
type TopicList struct {
	Topics []string `json:"topics"`
	Cursor
}

// GroupList is a page of the names of groups.
type GroupList struct {
	Groups []string `json:"groups"`
	Cursor
}

// NamespaceList is a page of the names of namespaces.
type NamespaceList struct {
	Namespaces []string `json:"namespaces"`
	Cursor
}
