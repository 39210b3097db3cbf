package jwt

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/test/jwttest"
)

var silent = slog.New(slog.DiscardHandler)

func trust(t *testing.T, c Config) *Issuer {
	c.Audience, c.Roles = jwttest.Audience, []string{"worker", "admin"}
	issuer, err := New(c, silent)
	if err != nil {
		t.Fatal(err)
	}
	return issuer
}

func TestARefusalNamesTheClaim(t *testing.T) {
	p, soon := jwttest.Start(t), time.Now().Add(time.Hour).Unix()
	issuer := trust(t, Config{Issuer: p.URL})
	payload := strings.Split(p.Token(nil), ".")[1]
	for token, want := range map[string]string{
		p.Token(jwttest.Claims{"iss": nil}):                    `"iss" is missing`,
		p.Token(jwttest.Claims{"iss": nil, "ISS": p.URL}):      `"iss" is missing`,
		p.Token(jwttest.Claims{"iss": p.URL + "/"}):            `"iss" is "` + p.URL + `/"`,
		p.Token(jwttest.Claims{"aud": nil}):                    `"aud" is missing`,
		p.Token(jwttest.Claims{"aud": []string{"other"}}):      `"aud" does not have`,
		p.Token(jwttest.Claims{"exp": nil}):                    `"exp" is missing`,
		p.Token(jwttest.Claims{"exp": "never"}):                `"exp" is not a number`,
		p.Token(jwttest.Claims{"exp": 0}):                      `"exp" has passed`,
		p.Token(jwttest.Claims{"nbf": soon}):                   `"nbf" is in the future`,
		p.Token(jwttest.Claims{"sub": nil}):                    `"sub" is missing`,
		p.Token(jwttest.Claims{"sub": "a\nb"}):                 `"sub" is not`,
		p.Token(jwttest.Claims{"roles": nil}):                  `"roles" is missing`,
		p.Token(jwttest.Claims{"roles": []string{"unlisted"}}): `"roles" names no role`,
		p.Token(jwttest.Claims{"roles": "not admin"}):          `"roles" names no role`,

		jwttest.Sign(t, jose.ES256, jwttest.NewKey(t), p.URL, nil):                           "signature",
		jwttest.Sign(t, jose.HS256, &jose.JSONWebKey{Key: make([]byte, 32)}, p.URL, nil):     `"alg"`,
		base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + ".": `"alg"`,
		"eyJ.a.b": "malformed",
	} {
		if _, err := issuer.Verify(t.Context(), token); !errors.Is(err, api.ErrUnauthenticated) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if n := p.Requests.Load(); n > 4 {
		t.Errorf("the provider has had %d requests", n)
	}
}

func TestClaimsGiveAUserAndTheFirstListedRole(t *testing.T) {
	p := jwttest.Start(t)
	for _, c := range []struct {
		Config
		claims jwttest.Claims
		want   string
	}{
		{Config{}, jwttest.Claims{"roles": []string{"admin", "x", "worker"}, "aud": []string{"x", jwttest.Audience}}, "jwt:ana worker"},
		{Config{}, jwttest.Claims{"sub": "system:a/b%"}, "jwt:system%3Aa%2Fb%25 admin"},
		{Config{RolesClaim: "realm_access.roles"}, jwttest.Claims{"realm_access": jwttest.Claims{"roles": []string{"worker"}}}, "jwt:ana worker"},
		{Config{RolesClaim: "https://example.com/role"}, jwttest.Claims{"https://example.com/role": "worker"}, "jwt:ana worker"},
		{Config{RolesClaim: "scope", UserClaim: "client_id", JWKSURL: p.URL + "/keys"}, jwttest.Claims{"scope": "openid worker", "client_id": "app"}, "jwt:app worker"},
	} {
		c.Issuer = p.URL
		if got, err := trust(t, c.Config).Verify(t.Context(), p.Token(c.claims)); err != nil || got.User+" "+got.Role != c.want {
			t.Errorf("got %+v and %v, want %s", got, err, c.want)
		}
	}
}

func TestAStaticKeyMayBePEMOrASetOrASecret(t *testing.T) {
	key, secret := jwttest.NewKey(t), strings.Repeat("s", 32)
	der, _ := x509.MarshalPKIXPublicKey(key.Public().Key)
	set, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	onWindows := "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), "\n", "\r\n")
	for _, text := range []string{onWindows, string(set)} {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := trust(t, Config{Issuer: "us", Key: path}).Verify(t.Context(), jwttest.Sign(t, jose.ES256, key, "us", nil)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	token := jwttest.Sign(t, jose.HS256, &jose.JSONWebKey{Key: []byte(secret)}, "us", nil)
	if _, err := trust(t, Config{Issuer: "us", Secret: secret}).Verify(t.Context(), token); err != nil {
		t.Error(err)
	}
}

func TestAConfigThatIsUnsafeOrIncompleteIsRefused(t *testing.T) {
	roles := []string{"admin"}
	for want, c := range map[string]Config{
		"jwt.issuer":    {Audience: "a", Roles: roles},
		"jwt.audience":  {Issuer: "us", Roles: roles},
		"jwt.roles":     {Issuer: "us", Audience: "a"},
		"jwt.secret":    {Issuer: "us", Audience: "a", Roles: roles, Secret: "short"},
		"no public key": {Issuer: "us", Audience: "a", Roles: roles, Key: "jwt.go"},
		"more than one": {Issuer: "us", Audience: "a", Roles: roles, Key: "k", Secret: "s"},
		"https":         {Issuer: "http://login.example.com", Audience: "a", Roles: roles},
	} {
		if _, err := New(c, silent); !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestKeysFollowAProviderThatFailsAndRotatesAndIsNotFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := trust(t, Config{Issuer: "https://login.example.com"})
		first, second, stranger := jwttest.NewKey(t), jwttest.NewKey(t), jwttest.NewKey(t)
		var published *jose.JSONWebKey
		loads := 0
		issuer.keys.load = func(context.Context) ([]jose.JSONWebKey, error) {
			loads++
			time.Sleep(time.Second)
			if published == nil {
				return nil, errors.New("down")
			}
			return []jose.JSONWebKey{published.Public()}, nil
		}
		crowd := func(key *jose.JSONWebKey, want error, wantLoads int) {
			t.Helper()
			token := jwttest.Sign(t, jose.ES256, key, issuer.config.Issuer, nil)
			var logins sync.WaitGroup
			for range 20 {
				logins.Go(func() {
					if _, err := issuer.Verify(t.Context(), token); !errors.Is(err, want) {
						t.Errorf("got %v, want %v", err, want)
					}
				})
			}
			logins.Wait()
			if loads != wantLoads {
				t.Fatalf("%d loads, want %d", loads, wantLoads)
			}
		}
		crowd(first, api.ErrUnavailable, 1)
		published = first
		crowd(first, api.ErrUnavailable, 1)
		time.Sleep(loadPause)
		crowd(first, nil, 2)
		published = second
		crowd(second, nil, 3)
		crowd(first, api.ErrUnauthenticated, 3)
		time.Sleep(loadPause)
		crowd(stranger, api.ErrUnauthenticated, 4)
		crowd(stranger, api.ErrUnauthenticated, 4)
		published = nil
		time.Sleep(2 * maxKeyAge)
		crowd(second, nil, 5)
		published = first
		time.Sleep(loadPause)
		if _, err := issuer.Verify(t.Context(), jwttest.Sign(t, jose.ES256, second, issuer.config.Issuer, nil)); !errors.Is(err, api.ErrUnauthenticated) {
			t.Errorf("a key that was withdrawn gives %v", err)
		}
	})
}
