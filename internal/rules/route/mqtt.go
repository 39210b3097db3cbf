package route

// MatchesMQTT reports whether a valid filter in MQTT's syntax matches a topic.
func MatchesMQTT(text, topic string) bool { return filter{text, mqtt}.matches(topic) }
