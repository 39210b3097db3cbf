package route

import (
	"strings"

	"github.com/fanlog/fanlog/api"
)

const (
	noShares   = `asks for a shared subscription: make a queue with the rest of the filter, and let each consumer pull from it (MQTT clients can subscribe to "$share/GROUP/FILTER")`
	noExport   = "keeps a subscription from other brokers, and there are none: leave it out"
	noQueues   = "names a queue: pull from that queue instead"
	noMessages = "is for a Solace broker's own messages, which fanlog does not publish: read its log, status or metrics instead"
)

// reservedPrefixes are the levels that mean something else than a topic at the start
// of another broker's filters. Taken as text, they would match nothing.
var reservedPrefixes = []struct{ levels, meaning string }{
	{"#share", noShares}, {"$share", noShares}, {"$queue", noShares},
	{"#noexport", noExport}, {"$noexport", noExport},
	{"#P2P/QUE", noQueues}, {"#P2P/QTMP", noQueues},
	{"#LOG", noMessages}, {"#MCAST", noMessages}, {"#SEMP", noMessages}, {"#SYS", noMessages},
}

// CheckPrefixes refuses filters that start with a reserved prefix, in the syntaxes that
// have levels. It is for new filters, and no part of [Compile], so that stored ones load.
func CheckPrefixes(name api.Syntax, filters ...string) error {
	s, err := parseSyntax(name, true)
	for i := 0; err == nil && i < len(filters); i++ {
		err = s.checkPrefix(filters[i])
	}
	return err
}

func (s syntax) checkPrefix(text string) error {
	if s != auto && s != smf && s != mqtt {
		return nil
	}
	path := text
	if s != mqtt {
		path = strings.TrimPrefix(text, "!")
	}
	for _, p := range reservedPrefixes {
		if rest, ok := strings.CutPrefix(path, p.levels); ok && strings.HasPrefix(rest, "/") {
			return api.ErrInvalid.Withf(`filter %s: the prefix "%s/" %s; to match it as text, use syntax exact or prefix`, quote(text), p.levels, p.meaning)
		}
	}
	return nil
}
