package setting

import "github.com/fanlog/fanlog/api"

// CheckQuotas refuses those that mean nothing.
func CheckQuotas(q api.Quotas) error {
	const negative = "the quota %s cannot be %d: give a number above 0, or 0 for no limit"
	switch {
	case q.StoredBytes < 0:
		return api.ErrInvalid.Withf(negative, "stored_bytes", q.StoredBytes)
	case q.Queues < 0:
		return api.ErrInvalid.Withf(negative, "queues", q.Queues)
	case q.Connections < 0:
		return api.ErrInvalid.Withf(negative, "connections", q.Connections)
	}
	_, err := PublishPace(q.PublishRate)
	return err
}

// PublishPace reads the quota publish_rate.
func PublishPace(rate string) (Pace, error) {
	pace, err := PaceOf(&api.QueueConfig{Rate: rate})
	if err != nil {
		return pace, api.ErrInvalid.Withf("the quota publish_rate counts messages, and its %v", err)
	}
	return pace, nil
}
