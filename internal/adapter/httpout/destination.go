package httpout

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/xml/soap"
)

type destination struct {
	*Settings
	connection *conn.Connection // nil under `check` when the URL's variable is not set
	rest       expr.Template    // the path and query
	version    soap.Version     // "" for REST
	ownLogins  bool             // messages supply the Authorization header, so one refusal says nothing about the others
	notBefore  atomic.Int64     // what the last Retry-After asked for, in Unix nanoseconds
}

func (d *destination) Close() error { return nil }

// Limit bounds what a crash can make the port send again.
func (d *destination) Limit() int { return 50 * d.Concurrency }

// Address leaves out the path, which for a webhook is its secret.
func (d *destination) Address() string {
	if d.connection == nil || d.connection.URL == nil {
		return "http"
	}
	return d.connection.URL.Scheme + "://" + d.connection.URL.Host
}

// Check signs in, if that takes a token, and connects. It sends no request, since any might change something.
func (d *destination) Check(ctx context.Context) error {
	c, probe := d.connection, &http.Request{URL: d.connection.URL, Header: http.Header{}}
	if _, err := authorize(ctx, c, probe); err != nil {
		return err
	}
	if proxy, err := http.ProxyFromEnvironment(probe); c.Settings.Via == "" && (proxy != nil || err != nil) {
		return err
	}
	socket, err := c.Dial(ctx, "tcp", c.HostPort(map[string]string{"http": "80", "https": "443"}[c.URL.Scheme]))
	if err != nil {
		return err
	}
	defer socket.Close()
	config, err := c.TLS()
	if err != nil || c.URL.Scheme == "http" {
		return err
	}
	return tls.Client(socket, config).HandshakeContext(ctx)
}

func (d *destination) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	if wait := time.Until(time.Unix(0, d.notBefore.Load())); wait > 0 {
		return fault.Unreachable.Wrap(fmt.Errorf("the server asked for a pause until %s", time.Now().Add(wait).Format(time.TimeOnly)))
	}
	r := &run{destination: d, attempt: attempt, began: time.Now()}
	var workers sync.WaitGroup
	for i := 1; i < min(d.Concurrency, attempt.Count) && !attempt.Ordered; i++ {
		workers.Go(func() { r.work(ctx) })
	}
	r.work(ctx)
	workers.Wait()
	return nil
}

// run is the calls of one attempt.
type run struct {
	*destination
	attempt     *adapter.Attempt
	began       time.Time
	next, waits atomic.Int64
	away        atomic.Pointer[error] // stands for the calls that are not made
}

func (r *run) work(ctx context.Context) {
	// An attempt that has run this long ends, so that its outcomes are stored.
	const longest = 5 * time.Second
	for i := int(r.next.Add(1) - 1); i < r.attempt.Count; i = int(r.next.Add(1) - 1) {
		if cause := r.away.Load(); cause != nil {
			r.attempt.Errors[i] = *cause
			continue
		} else if i > 0 && (ctx.Err() != nil || time.Since(r.began) > longest) {
			r.attempt.Errors[i] = adapter.ErrNotTried
			continue
		}
		var err error
		if r.attempt.Replies[i], err = r.send(ctx, r.attempt.Messages[i]); err == nil {
			r.waits.Store(0)
		} else if !r.attempt.Fail(i, err) {
			return
		} else if r.serverIsAway(err) {
			r.away.Store(&err)
		}
	}
}

// serverIsAway does not believe one 503, which some servers give to one message for ever.
func (r *run) serverIsAway(err error) bool {
	class := fault.Of(err)
	return class.Waits() && (class == fault.Refused || r.notBefore.Load() > time.Now().UnixNano() || r.waits.Add(1) >= 3)
}

func (d *destination) send(ctx context.Context, m *message.Message) (*message.Message, error) {
	request, err := d.render(m)
	if fault.Of(err).Waits() {
		return nil, err
	} else if err != nil {
		return nil, fault.Permanent.Wrap(err)
	}
	response, err := Call(ctx, d.connection, request)
	if err != nil {
		return nil, err
	}
	source := &message.Source{Name: "reply from " + d.Address(), ContentType: response.Header.Get("Content-Type"), Body: message.BytesBody(response.Body)}
	var messageType string
	if d.version != "" {
		messageType, err = d.unwrap(response, source)
	} else {
		err = d.judge(response)
	}
	if err != nil || !d.Reply {
		return nil, err
	}
	source.Properties = message.Properties{{Name: message.StatusCode, Value: message.Value{Kind: message.Number, Text: strconv.Itoa(response.Status)}}}
	for _, name := range d.ReplyHeaders {
		if value := response.Header.Get(name); value != "" {
			source.Properties = source.Properties.With("HTTP."+strings.ReplaceAll(name, "-", ""), value)
		}
	}
	reply := message.New(source)
	reply.Type = messageType
	return reply, nil
}

// judge says whether a response completes the delivery.
func (d *destination) judge(response *Response) error {
	if response.Status/100 != 2 && !slices.Contains(d.Accept, response.Status) {
		d.pauseFor(response)
		if response.Status == http.StatusUnauthorized && d.ownLogins {
			return fault.Passing.Wrap(response.Err())
		}
		return response.Err()
	}
	if response.Cut != nil && (d.Reply || d.version != "") {
		return fmt.Errorf("the request was answered %d, but %w", response.Status, response.Cut)
	}
	return nil
}

func (d *destination) pauseFor(response *Response) {
	if response.Status != http.StatusTooManyRequests && response.Status != http.StatusServiceUnavailable {
		return
	}
	asked := response.Header.Get("Retry-After")
	wait, err := time.ParseDuration(asked + "s")
	if at, unreadable := http.ParseTime(asked); err != nil && unreadable == nil {
		wait = time.Until(at)
	}
	d.notBefore.Store(time.Now().Add(min(wait, time.Hour)).UnixNano())
}

// unwrap judges the answer of a SOAP service, and makes what its envelope holds the source's body.
func (d *destination) unwrap(response *Response, source *message.Source) (messageType string, err error) {
	envelope, unreadable := soap.Open(response.Body, source.ContentType)
	if unreadable != nil {
		if err := d.judge(response); err != nil || len(response.Body) == 0 {
			return "", err
		}
		// A sign-in or maintenance page also comes with 200.
		return "", fault.Unknown.Wrap(fmt.Errorf("the answer has the status %d, but %w", response.Status, unreadable))
	}
	switch failure := envelope.Fault(); {
	case failure == nil || fault.Of(response.Err()).Waits():
		err = d.judge(response)
	case d.Faults == "fail":
		failure.Reason = response.token.Redact(failure.Reason)
		if err = failure; failure.Final() {
			err = fault.Permanent.Wrap(err)
		}
	}
	var payload []byte
	payload, messageType = envelope.Payload()
	source.Body, source.ContentType = message.BytesBody(payload), "application/xml"
	return messageType, err
}
