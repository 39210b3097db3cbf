package access

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// SCRAM needs keys that can only be made from the password itself. They follow its [Hash]:
//
//	$scram-8192$salt$stored key$server key$stored key$server key    SHA-256, then SHA-512
const (
	scramMark       = "$scram-8192$"
	scramIterations = 8192
	scramSaltBytes  = 16
)

// maxSCRAMMessage bounds a first message, which is kept until the client goes on.
const maxSCRAMMessage = 4 << 10

// SCRAM is one of the mechanisms of RFC 5802.
type SCRAM struct {
	Name  string
	hash  func() hash.Hash
	place int // of its stored key, among the fields after scramMark
}

// SCRAMs are those that a password has keys for.
var SCRAMs = []SCRAM{{"SCRAM-SHA-256", sha256.New, 1}, {"SCRAM-SHA-512", sha512.New, 3}}

func (s SCRAM) sign(key []byte, text string) []byte {
	mac := hmac.New(s.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (s SCRAM) digest(data []byte) []byte {
	h := s.hash()
	h.Write(data)
	return h.Sum(nil)
}

// WithSCRAM adds the keys of the password that h is the hash of. As in Kafka, it is not normalized first.
func (h Hash) WithSCRAM(password string) Hash {
	salt, text := make([]byte, scramSaltBytes), base64.RawStdEncoding.EncodeToString
	_, _ = rand.Read(salt) // it never fails
	fields := []string{text(salt)}
	for _, s := range SCRAMs {
		salted, err := pbkdf2.Key(s.hash, password, salt, scramIterations, s.hash().Size())
		if err != nil { // the process is held to FIPS 140, and the password is too short for that
			return h
		}
		fields = append(fields, text(s.digest(s.sign(salted, "Client Key"))), text(s.sign(salted, "Server Key")))
	}
	return h.withoutSCRAM() + scramMark + Hash(strings.Join(fields, "$"))
}

// HasSCRAM reports whether h is followed by SCRAM's keys.
func (h Hash) HasSCRAM() bool { return h.scramFields() != nil }

func (h Hash) withoutSCRAM() Hash {
	if !h.HasSCRAM() {
		return h
	}
	plain, _, _ := strings.Cut(string(h), scramMark)
	return Hash(plain)
}

func (h Hash) scramFields() (fields [][]byte) {
	plain, rest, _ := strings.Cut(string(h), scramMark)
	texts := strings.Split(rest, "$")
	if plain == "" || len(texts) != 1+2*len(SCRAMs) || len(h) > MaxPasswordBytes {
		return nil
	}
	for _, text := range texts {
		field, err := base64.RawStdEncoding.DecodeString(text)
		if err != nil {
			return nil
		}
		fields = append(fields, field)
	}
	return fields
}

// Exchange is the server's side of one login by SCRAM, without channel binding.
//
// It also takes a final nonce with the client's part twice, which is what older librdkafka
// sends. github.com/xdg-go/scram refuses that, and the proof covers it, so it cannot be cut first.
type Exchange struct {
	// Name is whom the client claims to be.
	Name string

	mechanism          SCRAM
	header, transcript string
	// nonce is the client's followed by the server's.
	clientNonce, nonce   string
	storedKey, serverKey []byte
}

var (
	errSCRAMSyntax = api.ErrUnauthenticated.Withf("the SCRAM message is malformed, or asks for channel binding or to act as another user: give only a user name and a password")
	scramEscapes   = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// Begin reads the client's first message.
//
//	n,[a=name],n=name,r=nonce[,extensions]
func (s SCRAM) Begin(message string) (*Exchange, error) {
	fields := strings.SplitN(message, ",", 5)
	if len(fields) < 4 || (fields[0] != "n" && fields[0] != "y") {
		return nil, errSCRAMSyntax
	}
	name, named := strings.CutPrefix(fields[2], "n=")
	nonce, hasNonce := strings.CutPrefix(fields[3], "r=")
	if !named || !hasNonce || len(message) > maxSCRAMMessage || (fields[1] != "" && fields[1] != "a="+name) {
		return nil, errSCRAMSyntax
	}
	header := fields[0] + "," + fields[1] + ","
	return &Exchange{Name: scramEscapes.Replace(name), mechanism: s, header: header, clientNonce: nonce, nonce: nonce + rand.Text(), transcript: message[len(header):]}, nil
}

// Challenge returns the server's first message. A user who has no keys, or does not exist,
// gets one like any other.
func (v *Verifier) Challenge(e *Exchange, user string, stored Hash) string {
	salt := SCRAMs[0].sign([]byte(v.pepper), user)[:scramSaltBytes]
	if fields := stored.scramFields(); fields != nil {
		salt, e.storedKey, e.serverKey = fields[0], fields[e.mechanism.place], fields[e.mechanism.place+1]
	}
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(salt), scramIterations)
	e.transcript += "," + challenge
	return challenge
}

// VerifyProof reads the client's last message, and returns the server's.
//
//	c=header,r=nonce[,extensions],p=proof
func (v *Verifier) VerifyProof(remote, user string, e *Exchange, message string) (string, error) {
	signed, encoded, _ := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	fields := strings.SplitN(signed, ",", 3)
	if err != nil || len(fields) < 2 || fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(e.header)) ||
		(fields[1] != "r="+e.nonce && fields[1] != "r="+e.clientNonce+e.nonce) {
		return "", errSCRAMSyntax
	}
	transcript := e.transcript + "," + signed
	clientKey := e.mechanism.sign(e.storedKey, transcript)
	for i := range min(len(clientKey), len(proof)) {
		clientKey[i] ^= proof[i]
	}
	right := len(proof) == len(clientKey) && hmac.Equal(e.mechanism.digest(clientKey), e.storedKey)
	if !v.byUser.try(attempt{hostOf(remote), user}, time.Now(), !right) {
		return "", errThrottled
	}
	if !right {
		return "", ErrWrongLogin
	}
	return "v=" + base64.StdEncoding.EncodeToString(e.mechanism.sign(e.serverKey, transcript)), nil
}
