package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/fanlog/fanlog/api"
)

const (
	// maxCreatedAtOnce bounds the topics that one request creates. Its client asks again for the rest.
	maxCreatedAtOnce = 64
	// maxTopicsToAutoCreate is the size at which a namespace gets no more topics by their mere use.
	maxTopicsToAutoCreate = 10_000
)

var (
	errCreatedLater = errors.New("one request may auto-create only a limited number of topics: ask again")
	errNotCreated   = errors.New("the topic does not exist")

	kafkaName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	// internalTopics are those that Kafka makes for itself, and that tools look for.
	internalTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata"}
)

var metadataCodes = topicCodes.but(codes{
	{errCreatedLater, kerr.LeaderNotAvailable},
	{errNotCreated, kerr.UnknownTopicOrPartition},
	{api.ErrOutcomeUnknown, kerr.LeaderNotAvailable},
	{api.ErrUnavailable, kerr.LeaderNotAvailable},
})

// autoCreator creates the topics that one Metadata request names.
type autoCreator struct {
	*conn
	// asked says whether the client wants that.
	asked          bool
	tried, present int
}

// open returns a topic's settings, once it has been created if it may be.
func (a *autoCreator) open(name string) (api.TopicConfig, error) {
	config, err := a.broker().TopicConfig(a.ctx, name)
	if !errors.Is(err, api.ErrNotFound) || !a.asked || slices.Contains(internalTopics, name) {
		return config, err
	}
	if err := a.create(name); err != nil && !errors.Is(err, api.ErrExists) {
		return config, err
	}
	return a.broker().TopicConfig(a.ctx, name)
}

func (a *autoCreator) create(name string) error {
	switch {
	case a.server.NoAutoCreate:
		return fmt.Errorf("%w, and --kafka-auto-create is off: create %.256q first", errNotCreated, name)
	case !kafkaName.MatchString(name) || name == "." || name == "..":
		return api.ErrInvalid.Withf("%.256q is not a name that Kafka allows a topic: use letters, digits, dots, dashes and underscores", name)
	case a.tried == maxCreatedAtOnce:
		return errCreatedLater
	}
	if err := a.broker().MayCreateTopic(name); err != nil {
		return err
	}
	if a.tried == 0 {
		b, _ := a.serving()
		all, err := b.Guard(b.Auth().Owner(), a.namespace).Topics(a.ctx, api.Page{Limit: maxTopicsToAutoCreate})
		if err != nil {
			return err
		}
		a.present = len(all)
	}
	a.tried++
	if a.present+a.tried > maxTopicsToAutoCreate {
		return fmt.Errorf("%w, and the namespace has the %d topics up to which they are created on first use: create %q yourself", errNotCreated, maxTopicsToAutoCreate, name)
	}
	_, err := a.broker().Whole().CreateTopic(a.ctx, name, api.TopicConfig{})
	if err == nil {
		a.server.Logger.Info("created a topic on its first use by a Kafka client: from now on it stores all that is published under its name, over any protocol",
			"topic", name, "namespace", a.broker().Name(), "user", a.session.Identity().User(), "client", a.clientID, "remote", a.remote())
	}
	return err
}
