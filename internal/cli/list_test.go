package cli

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/fanlogtest"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/server"
)

func TestListFollowsTheCursorToTheLastPage(t *testing.T) {
	client, err := remote.New(fanlogtest.NewServer(t, server.Config{}).HTTPAddr(), api.DefaultNamespace)
	if err != nil {
		t.Fatal(err)
	}
	s := &session{ctx: t.Context(), client: client}
	var want []string
	for i := range 5 {
		want = append(want, fmt.Sprint("a", i))
	}
	for _, name := range append(want, "b") {
		if _, err := call(s, admin.PostTopic.HTTP(jsonform.NewTopic{Name: name})); err != nil {
			t.Fatal(err)
		}
	}
	inPairs := func(page jsonform.Page, _ ...string) admin.HTTPRequest[jsonform.TopicList] {
		page.Limit = 2
		return admin.ListTopics.HTTP(page)
	}
	got, err := listAll(s, inPairs, "a")
	if err != nil || !slices.Equal(got.Topics, want) || got.NextCursor != "" {
		t.Errorf("got %+v, %v; want %q and no cursor", got, err, want)
	}
}
