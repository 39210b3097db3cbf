package disk

import "slices"

const pageSize = 64 << 10

// pages holds a file's bytes in pieces, so that growth does not move them. A
// page may be short or nil; what it lacks reads as zeros.
//
// Always: every byte at or past size is zero.
type pages struct {
	list [][]byte
	size int64
}

// read fills p from offset, with zeros past the end.
func (c *pages) read(p []byte, offset int64) {
	for len(p) > 0 {
		i, within := int(offset/pageSize), int(offset%pageSize)
		n, copied := min(len(p), pageSize-within), 0
		if i < len(c.list) && within < len(c.list[i]) {
			copied = copy(p[:n], c.list[i][within:])
		}
		clear(p[copied:n])
		p, offset = p[n:], offset+int64(n)
	}
}

func (c *pages) write(p []byte, offset int64) {
	for len(p) > 0 {
		i, within := int(offset/pageSize), int(offset%pageSize)
		n := min(len(p), pageSize-within)
		copy(c.page(i, within+n)[within:], p[:n])
		p, offset = p[n:], offset+int64(n)
		c.size = max(c.size, offset)
	}
}

// page returns page i, at least length long. Only the first page grows in
// steps, which keeps small files small.
func (c *pages) page(i, length int) []byte {
	for len(c.list) <= i {
		c.list = append(c.list, nil)
	}
	if old := c.list[i]; len(old) < length {
		if i > 0 {
			length = pageSize
		}
		c.list[i] = make([]byte, min(pageSize, max(length, 2*len(old))))
		copy(c.list[i], old)
	}
	return c.list[i]
}

func (c *pages) truncate(size int64) {
	c.size = size
	i, within := int(size/pageSize), int(size%pageSize)
	if i >= len(c.list) {
		return
	}
	if within > 0 {
		clear(c.list[i][min(within, len(c.list[i])):])
		i++
	}
	c.list = slices.Delete(c.list, i, len(c.list))
}

func (c *pages) clone() pages {
	list := make([][]byte, len(c.list))
	for i, page := range c.list {
		list[i] = slices.Clone(page)
	}
	return pages{list, c.size}
}
