// Package bearer gets the access tokens of a connection, and renews them before they expire.
package bearer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"trestle/internal/conn"
	"trestle/internal/entra"
	"trestle/internal/fault"
)

// Used reports whether a connection signs in with a token rather than a password.
func Used(c *conn.Connection) bool {
	return c.Settings.Token != "" || c.Settings.TokenURL != "" || c.Settings.Auth != ""
}

// Token is an access token.
type Token struct {
	Text string

	cache  *cache // nil for a token that the connection gives
	reused bool
}

type cache struct {
	mu      sync.Mutex
	text    string
	renew   time.Time
	refusal error // stands in for text
}

func (*cache) Close() error { return nil }

// Get returns a token for the connection's scope, or else for the scope given.
func Get(ctx context.Context, c *conn.Connection, scope string) (Token, error) {
	if c.Settings.Token != "" {
		return Token{Text: c.Settings.Token}, nil
	}
	scope = cmp.Or(c.Settings.Scope, scope)
	kept, _ := conn.Shared(c, [2]any{c.Server(), scope}, func() (*cache, error) { return new(cache), nil })
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if time.Now().Before(kept.renew) {
		return Token{kept.text, kept, true}, kept.refusal
	}
	fetch := fromServer
	if c.Settings.Auth != "" {
		fetch = fromEntra
	}
	text, expiry, err := fetch(ctx, c, strings.Fields(scope))
	if err != nil {
		err = fmt.Errorf("connection %s: getting a token: %w", c.Name, err)
		if fault.Of(err) == fault.Refused {
			kept.refusal, kept.renew = err, time.Now().Add(time.Minute)
		}
		return Token{}, err
	}
	if expiry.IsZero() {
		expiry = time.Now().Add(time.Hour)
	}
	life := time.Until(expiry)
	kept.text, kept.refusal, kept.renew = text, nil, time.Now().Add(life-min(life/2, time.Minute))
	return Token{Text: text, cache: kept}, nil
}

// Rejected forgets a token that a server turned down, and marks the server's error: an old token is simply replaced.
func (t Token) Rejected(err error) error {
	if t.cache != nil {
		t.cache.mu.Lock()
		defer t.cache.mu.Unlock()
		if t.cache.text == t.Text && t.cache.refusal == nil {
			t.cache.renew = time.Time{}
		}
	}
	if t.reused {
		return fault.Unreachable.Wrap(err)
	}
	return fault.Refused.Wrap(err)
}

// Redact removes the token from what a server said.
func (t Token) Redact(text string) string {
	if t.Text == "" {
		return text
	}
	return strings.ReplaceAll(text, t.Text, "***")
}

func fromEntra(ctx context.Context, c *conn.Connection, scopes []string) (string, time.Time, error) {
	credential, err := entra.Credential(c)
	if err != nil {
		return "", time.Time{}, fault.Refused.Wrap(err)
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: scopes})
	return token.Token, token.ExpiresOn, err
}

func fromServer(ctx context.Context, c *conn.Connection, scopes []string) (string, time.Time, error) {
	address, err := url.Parse(c.Settings.TokenURL)
	if err != nil {
		return "", time.Time{}, fault.Refused.Wrap(errors.New("token_url is not a URL"))
	}
	transport, err := c.Transport(address.Hostname())
	if err != nil {
		return "", time.Time{}, fault.Unreachable.Wrap(err)
	}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: c.Settings.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	config := clientcredentials.Config{TokenURL: c.Settings.TokenURL, Scopes: scopes}
	config.ClientID, config.ClientSecret = c.Login()
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil {
		return token.AccessToken, token.Expiry, nil
	}
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its own text may hold the whole body, and with it an echo of the request.
		err = fmt.Errorf("%s %s %s", answer.Response.Status, answer.ErrorCode, answer.ErrorDescription)
		if status := answer.Response.StatusCode; status < 500 && status != http.StatusTooManyRequests {
			return "", time.Time{}, fault.Refused.Wrap(err)
		}
	}
	return "", time.Time{}, fault.Unreachable.Wrap(err)
}
