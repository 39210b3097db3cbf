package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/fanlogtest"
	"github.com/fanlog/fanlog/hub"
)

func TestAPersonGetsWhatOthersSaidInTheirRooms(t *testing.T) {
	site := httptest.NewServer(NewChat(hub.Named(fanlogtest.NewBroker(t), "chat")))
	t.Cleanup(site.Close)
	site.Client().Timeout = time.Minute
	do := func(method, path string) io.Reader {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, site.URL+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := site.Client().Do(request)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %v, %v", path, response, err)
		}
		t.Cleanup(func() { response.Body.Close() })
		return response.Body
	}
	if html, _ := io.ReadAll(do("GET", "/")); !strings.Contains(string(html), "<title>Chat") {
		t.Errorf("the page is %q", html)
	}

	do("POST", "/join?name=ana&room=lobby")
	do("POST", "/say?name=ben&room=lobby&text=before+she+quits")
	do("POST", "/quit?name=ana")
	do("POST", "/join?name=ana&room=garden")
	do("POST", "/say?name=ben&room=lobby&text=elsewhere")
	do("POST", "/say?name=ana&room=garden&text=her+own")
	do("POST", "/say?name=ben&room=garden&text=while+away")
	inbox := bufio.NewScanner(do("GET", "/inbox?name=ana"))
	do("POST", "/say?name=ben&room=garden&text=live")

	for _, text := range []string{"while away", "live"} {
		want := `data: {"name":"ben","room":"garden","text":"` + text + `"}`
		inbox.Scan()
		if inbox.Text() != want {
			t.Fatalf("got %q, %v; want %s", inbox.Text(), inbox.Err(), want)
		}
		inbox.Scan() // the event's blank line
	}
}
