package declare

import (
	"cmp"

	"github.com/fanlog/fanlog/api"
)

// ListsOf returns what definitions declare.
func ListsOf(d api.Definitions) *Lists {
	l := &Lists{Namespaces: d.Namespaces, Roles: d.Roles, Schemas: d.Schemas, UserLines: map[string]int{}}
	for _, u := range d.Users {
		l.Users, l.UserLines[u.Name] = append(l.Users, u.UserConfig), u.Line
	}
	for _, t := range d.Topics {
		l.Topics = append(l.Topics, Topic{Entry{t.Namespace, t.Name, t.Line}, t.TopicConfig})
	}
	for _, q := range d.Queues {
		l.Queues = append(l.Queues, Queue{Entry{q.Namespace, q.Name, q.Line}, q.QueueConfig, q.AMQP})
	}
	for _, x := range d.Exchanges {
		l.Exchanges = append(l.Exchanges, Exchange{Entry{x.Namespace, x.Name, x.Line}, x.ExchangeConfig, x.Bindings})
	}
	for _, s := range d.Schedules {
		l.Schedules = append(l.Schedules, Schedule{Entry{s.Namespace, s.Name, s.Line}, s.ScheduleConfig})
	}
	return l
}

// index returns all that is listed by name, and refuses what is listed twice.
func (l *Lists) index() (items map[item]bool, err error) {
	items = map[item]bool{}
	add := func(k kind, e Entry) {
		if items[e.item(k)] {
			err = cmp.Or(err, e.blame(k, api.ErrInvalid.Withf("it is listed twice: keep one")))
		}
		items[e.item(k)] = true
	}
	for _, n := range l.Namespaces {
		add(namespaceKind, Entry{Name: n.Name, Line: n.Line})
	}
	for _, u := range l.Users {
		add(userKind, l.userEntry(u.Name))
	}
	for _, t := range l.Topics {
		add(topicKind, t.Entry)
	}
	for _, q := range l.Queues {
		add(queueKind, q.Entry)
	}
	for _, x := range l.Exchanges {
		add(exchangeKind, x.Entry)
	}
	for _, s := range l.Schedules {
		add(scheduleKind, s.Entry)
	}
	for _, s := range l.Schemas {
		add(schemaKind, Entry{s.Namespace, s.Name, s.Line})
	}
	return items, err
}

func (l *Lists) userEntry(name string) Entry { return Entry{Name: name, Line: l.UserLines[name]} }
