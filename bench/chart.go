package main

import (
	"bytes"
	"fmt"
	"html"
)

// charts group the rows that are drawn, all of which are rates.
var charts = []struct {
	name, title string
	rows        []string
}{
	{"publish", "Durable publishes a second", []string{"publish-batch", "publish-64", "publish-1", "cluster-batch"}},
	{"queues", "Deliveries a second through durable queues", []string{"queues-1", "queues-10", "queues-100", "jobs"}},
	{"live", "Live deliveries a second", []string{"live-1", "live-10"}},
	{"mqtt", "MQTT deliveries a second", []string{"mqtt-qos0-1", "mqtt-qos0-10", "mqtt-qos1-1", "mqtt-qos1-10"}},
}

// In pixels.
const (
	chartWidth = 780
	barStart   = 340
	longestBar = 360
	lineHeight = 20
)

// drawChart returns an SVG picture with a bar for each score. Each row has a
// scale of its own, from zero.
func drawChart(panels []standing) []byte {
	var body bytes.Buffer
	y := 0
	for _, p := range panels {
		y += lineHeight * 3 / 2
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(p.title))
		var most float64
		for _, s := range p.scores {
			most = max(most, s.median().figure)
		}
		for _, s := range p.scores {
			y += lineHeight
			figure, colour := s.median().figure, "#9aa5b1"
			if s.contestant.IsFanlog() {
				colour = "#1f6feb"
			}
			length := max(longestBar*figure/most, 1)
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barStart-8, y, html.EscapeString(s.caption()))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/>`, barStart, y-12, length, colour)
			fmt.Fprintf(&body, `<text x="%.0f" y="%d">%s</text>`+"\n", barStart+length+6, y, p.unit.format(figure))
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`, chartWidth, y+lineHeight, &body)
}
