package bystander

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

func TestTheLargestValueOfControlCharactersIsDeliveredByHTTP(t *testing.T) {
	s := open(t, server.Config{Memory: true})
	s.createQueue("large", "large")
	value := bytes.Repeat([]byte{1}, 16<<20)
	s.fill(1, 1, func(int) api.Message { return api.Message{Topic: "large", Value: value} })
	var page struct {
		Messages []struct {
			Value []byte `json:"value_base64"`
		}
	}
	answer := s.get("/queues/large/messages")
	if err := json.Unmarshal(answer, &page); err != nil || len(page.Messages) != 1 || !bytes.Equal(page.Messages[0].Value, value) {
		t.Errorf("got %.200s, %v", answer, err)
	}
}
