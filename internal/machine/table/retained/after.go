package retained

import "slices"

// After returns the search as it is once it has passed a topic.
func (s Search) After(topic string) Search {
	s.from = slices.Concat(topicPath(0, topic)[namespaceBytes:], []byte{0})
	return s
}
