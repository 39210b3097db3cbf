package retained

// After returns the search as it is once it has passed a topic.
func (s Search) After(topic string) Search {
	s.from = append(topicPath(0, topic)[namespaceBytes:], 0)
	return s
}
