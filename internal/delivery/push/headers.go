package push

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// passedOn are the headers of a message that also travel under their own names.
var passedOn = []string{"Content-Type", "Content-Encoding", "Traceparent", "Tracestate", "Baggage"}

// headers makes those of a queue's requests.
type headers struct {
	usual, configured http.Header
	key               []byte // empty without a secret
}

func newHeaders(queue string, config api.Push) headers {
	h := headers{configured: http.Header{}, usual: http.Header{
		"User-Agent":   {"fanlog"},
		"Content-Type": {"application/octet-stream"},
		"Fanlog-Queue": {escapeValue(queue)},
		// This is not sent. It lets the transport repeat a request whose idle connection turns out to be closed.
		"X-Idempotency-Key": nil,
	}}
	for name, value := range config.Headers {
		h.configured.Set(name, value)
	}
	h.key, _ = setting.SigningKey(config.Secret) // it was checked when it was set
	return h
}

func (h *headers) of(d *api.Delivery) http.Header {
	all := make(http.Header, len(h.usual)+len(h.configured)+len(d.Headers)+8)
	maps.Copy(all, h.usual)
	if looksLikeJSON(d.Value) {
		all["Content-Type"] = []string{"application/json"}
	}
	for _, header := range d.Headers {
		all.Add("Fanlog-Header-"+escapeName(header.Key), escapeValue(header.Value))
		i := slices.IndexFunc(passedOn, func(name string) bool { return strings.EqualFold(name, header.Key) })
		if i >= 0 && httpguts.ValidHeaderFieldValue(header.Value) {
			all[passedOn[i]] = []string{header.Value}
		}
	}
	describe := func(name, value string, has bool) {
		if has {
			all[name] = []string{escapeValue(value)}
		}
	}
	describe("Fanlog-Topic", d.Topic, true)
	describe("Fanlog-Attempt", strconv.Itoa(d.Attempt), true)
	describe("Fanlog-Key", string(d.Key), d.Key != nil)
	describe("Fanlog-From", d.From, d.From != "")
	describe("Fanlog-Reply-To", d.ReplyTo, d.ReplyTo != "")
	describe("Fanlog-Correlation-Id", d.CorrelationID, d.CorrelationID != "")
	id, timestamp := d.ID.String(), strconv.FormatInt(time.Now().Unix(), 10)
	all["Webhook-Id"], all["Webhook-Timestamp"] = []string{id}, []string{timestamp}
	if len(h.key) > 0 {
		all["Webhook-Signature"] = []string{sign(h.key, id, timestamp, d.Value)}
	}
	maps.Copy(all, h.configured)
	return all
}

// looksLikeJSON is for the frameworks that parse a body only if its type says so.
func looksLikeJSON(value []byte) bool {
	trimmed := bytes.TrimSpace(value)
	return len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') && json.Valid(trimmed)
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func escapeName(name string) string {
	return percentEncode(name, func(i int) bool { return httpguts.IsTokenRune(rune(name[i])) })
}

// escapeValue keeps visible ASCII, and the spaces that HTTP would not trim.
func escapeValue(value string) string {
	return percentEncode(value, func(i int) bool {
		return (value[i] > ' ' && value[i] <= '~') || (value[i] == ' ' && i > 0 && i < len(value)-1)
	})
}

// percentEncode writes as %XX each percent sign, and each byte that is not to be kept.
func percentEncode(text string, keeps func(i int) bool) string {
	var encoded []byte
	start := 0
	for i := range len(text) {
		if text[i] == '%' || !keeps(i) {
			encoded, start = fmt.Appendf(append(encoded, text[start:i]...), "%%%02X", text[i]), i+1
		}
	}
	return string(encoded) + text[start:]
}
