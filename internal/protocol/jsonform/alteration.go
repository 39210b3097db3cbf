package jsonform

// QueueAlteration is some of a queue's settings, and the conditions on which to change them.
type QueueAlteration struct {
	Set        QueueConfig `json:"set" doc:"The settings to change."`
	Expected   QueueConfig `json:"expected,omitzero" doc:"Settings as they were read. If one is no longer so, the change is refused with config_mismatch."`
	IfLossless bool        `json:"if_lossless,omitempty" doc:"Refuses with not_empty if the change would discard messages."`
}

// TopicAlteration is the same for a topic.
type TopicAlteration struct {
	Set        TopicConfig `json:"set" doc:"The settings to change."`
	Expected   TopicConfig `json:"expected,omitzero" doc:"Settings as they were read. If one is no longer so, the change is refused with config_mismatch."`
	IfLossless bool        `json:"if_lossless,omitempty" doc:"Refuses with not_empty if the change would discard messages."`
}
