package broker

import (
	"encoding/json"

	"github.com/fanlog/fanlog/api"
)

// remoteResults are those of a publish, for a [remoteCall]. A message that is not stored has no id, and
// no text stands for that.
type remoteResults []api.PublishResult

type remoteResult struct {
	api.PublishResult
	ID api.ID `json:",omitzero"`
}

// MarshalJSON leaves out the ids that are zero.
func (r remoteResults) MarshalJSON() ([]byte, error) {
	sent := make([]remoteResult, len(r))
	for i := range r {
		sent[i] = remoteResult{r[i], r[i].ID}
	}
	return json.Marshal(sent)
}
