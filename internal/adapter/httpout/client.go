package httpout

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"trestle/internal/adapter/bearer"
	"trestle/internal/conn"
	"trestle/internal/fault"
	"trestle/internal/setting"
)

const idempotencyKey = "Idempotency-Key"

// Request is one call.
type Request struct {
	Method string
	URL    *url.URL // on the connection's server
	Header http.Header
	Body   io.Reader // nil for none
	Length int64     // of Body
	// Key is sent as Idempotency-Key. It must be the same when the call is repeated.
	Key     string
	Timeout time.Duration // for the whole call
	MaxSize int64         // of the answer's body
}

// Response is a server's answer, whatever its status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// Cut says why Body is incomplete, if it is.
	Cut error

	token bearer.Token
}

// ConnectionTo returns a connection with default settings to the server of an absolute URL.
func ConnectionTo(set *conn.Set, address *url.URL) (*conn.Connection, error) {
	if address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return nil, errors.New("expected a URL that starts with https:// or http://, or a path and a `connection`")
	}
	settings := setting.Defaults[conn.Settings]()
	settings.URL, settings.Limit = (&url.URL{Scheme: address.Scheme, User: address.User, Host: address.Host}).String(), maxConcurrency
	return set.Add(address.Scheme+"://"+address.Host, *settings)
}

type pool struct{ http.Client }

func (p *pool) Close() error {
	p.CloseIdleConnections()
	return nil
}

func poolOf(c *conn.Connection) (*pool, error) {
	return conn.Shared(c, c.Server(), func() (*pool, error) {
		transport, err := c.Transport(c.URL.Hostname())
		// A call has a deadline of its own, and a server may think in silence until then.
		transport.DialContext, transport.TLSHandshakeTimeout, transport.MaxConnsPerHost = c.Dial, c.Settings.Timeout, c.Settings.Limit
		return &pool{http.Client{Transport: transport, CheckRedirect: followReadsOnly}}, fault.Unreachable.Wrap(err)
	})
}

func followReadsOnly(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if !reads(first.Method) || len(earlier) > 5 || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func reads(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// Call makes one call with a connection's credentials, and never repeats one that changes anything.
// An error means that no answer came, and has a fault.Class. It is safe for concurrent use.
func Call(ctx context.Context, c *conn.Connection, r Request) (*Response, error) {
	if r.URL.Scheme != c.URL.Scheme || r.URL.Host != c.URL.Host {
		return nil, fault.Permanent.Wrap(fmt.Errorf("%s is not the server of the connection %s", r.URL.Host, c.Name))
	}
	client, err := poolOf(c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("no answer within %s", r.Timeout))
	defer cancel()
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, answer := r.prepare().WithContext(traced), new(Response)
	if answer.token, err = authorize(ctx, c, request); err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, unanswered(err, connected.Load() && !reads(r.Method), connected.Load())
	}
	defer response.Body.Close()
	answer.Status, answer.Header = response.StatusCode, response.Header
	answer.Body, answer.Cut = io.ReadAll(io.LimitReader(response.Body, r.MaxSize+1))
	if int64(len(answer.Body)) > r.MaxSize {
		answer.Cut = fault.Permanent.Wrap(fmt.Errorf("the answer is larger than %s", setting.Size(r.MaxSize)))
	} else if answer.Cut != nil {
		answer.Cut = fault.Unknown.Wrap(fmt.Errorf("the answer was cut off: %w", answer.Cut))
	}
	return answer, nil
}

// prepare makes a request that net/http cannot replay. It replays one with an Idempotency-Key, spelt just so, if it can make the body again.
func (r Request) prepare() *http.Request {
	address := *r.URL
	address.User = nil
	request := &http.Request{Method: r.Method, URL: &address, Header: http.Header{"User-Agent": {"Trestle"}}, Host: r.Header.Get("Host")}
	for name, values := range r.Header {
		request.Header[name] = values
	}
	spelling := strings.ToLower(idempotencyKey)
	if r.Body != nil && r.Length > 0 {
		request.Body, request.ContentLength, spelling = io.NopCloser(r.Body), r.Length, idempotencyKey
	}
	if key := cmp.Or(r.Header.Get(idempotencyKey), r.Key); key != "" {
		request.Header.Del(idempotencyKey)
		request.Header[spelling] = []string{key}
	}
	return request
}

func authorize(ctx context.Context, c *conn.Connection, request *http.Request) (token bearer.Token, err error) {
	switch user, password := c.Login(); {
	case request.Header.Get("Authorization") != "":
		_, token.Text, _ = strings.Cut(request.Header.Get("Authorization"), " ")
	case bearer.Used(c):
		token, err = bearer.Get(ctx, c, c.URL.Scheme+"://"+c.URL.Host+"/.default")
		request.Header.Set("Authorization", "Bearer "+token.Text)
	case user != "" || password != "":
		token.Text = base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		request.Header.Set("Authorization", "Basic "+token.Text)
	}
	return token, err
}

func unanswered(err error, mayHaveActed, connected bool) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the URL may hold a key
	}
	// With TLS 1.3, a server's refusal of our certificate arrives only after the handshake.
	socket, _ := errors.AsType[*net.OpError](err)
	switch {
	case !connected || socket != nil && socket.Op == "remote error" && strings.Contains(socket.Err.Error(), "certificate"):
		return fault.Unreachable.Wrap(err)
	case mayHaveActed:
		return fault.Unknown.Wrap(fmt.Errorf("the request may have arrived: %w", err))
	}
	return fault.Passing.Wrap(err)
}

// Err is nil for a status from 200 to 299. Otherwise it quotes the answer, and has the fault.Class that the status calls for.
func (r *Response) Err() error {
	if r.Status/100 == 2 {
		return nil
	}
	said := strings.Join(strings.Fields(r.token.Redact(strings.ToValidUTF8(string(r.Body[:min(len(r.Body), 16<<10)]), ""))), " ")
	if r.Status/100 == 3 {
		target, _, _ := strings.Cut(r.Header.Get("Location"), "?")
		said = fmt.Sprintf("a redirect to %q is not followed; give that address if it is right", target)
	}
	err := errors.New(strings.TrimSuffix(fmt.Sprintf("%d %s: %.500s", r.Status, http.StatusText(r.Status), said), ": "))
	switch r.Status {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return r.token.Rejected(err)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return fault.Unreachable.Wrap(err)
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return fault.Unknown.Wrap(err)
	case http.StatusForbidden, http.StatusRequestTimeout, http.StatusConflict, http.StatusLocked, http.StatusTooEarly:
		return err
	}
	if r.Status < 500 {
		return fault.Permanent.Wrap(err)
	}
	return err
}
