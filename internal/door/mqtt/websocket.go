package mqtt

import (
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/fanlog/fanlog/internal/rules/access"
)

// webSocketChunk is the most that one read of a WebSocket brings.
const webSocketChunk = 16 << 10

// subprotocols are the standard's, and those that clients from before it ask for.
var subprotocols = []string{"mqtt", "mqttv3.1", "mqttv3.1.1"}

// ServeHTTP serves MQTT over a WebSocket. Its caller must have judged the
// request's Origin and Host.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.Run(func() { s.upgrade(w, r) }) {
		http.Error(w, errShuttingDown.Text, http.StatusServiceUnavailable)
	}
}

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request) {
	upgraded, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: subprotocols, InsecureSkipVerify: true})
	if err != nil {
		s.Clients.Refused(r.RemoteAddr, r.UserAgent(), err)
		return // Accept has answered
	}
	messages := websocket.NetConn(s.Alive, upgraded, websocket.MessageBinary)
	arrivals, arrive := net.Pipe()
	var copier sync.WaitGroup
	copier.Go(func() {
		// Whatever ends the copy ends the connection, as for a socket.
		_, _ = io.CopyBuffer(arrive, messages, make([]byte, webSocketChunk))
		arrive.Close()
	})
	s.serveClient(webSocket{messages, arrivals}, origin{r.RemoteAddr, access.PeerName(r.TLS), r.TLS != nil})
	arrivals.Close()
	messages.Close()
	copier.Wait()
}

// webSocket is read through a pipe. To interrupt a read of the WebSocket itself
// would close it, before the client could be told why.
type webSocket struct {
	net.Conn
	arrivals net.Conn
}

func (w webSocket) Read(p []byte) (int, error) { return w.arrivals.Read(p) }

func (w webSocket) SetReadDeadline(t time.Time) error { return w.arrivals.SetReadDeadline(t) }
