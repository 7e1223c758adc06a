// Package httpout is the http destination, for REST and SOAP, and the single call that it is built on.
package httpout

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"trestle/internal/adapter"
	"trestle/internal/expr"
	"trestle/internal/setting"
	"trestle/internal/xml/soap"
)

const maxConcurrency = 256

// Settings declares an http destination.
type Settings struct {
	URL         expr.Template                `key:"http" required:"true" help:"Sends each message to this URL, or to this path under the connection's URL, at least once. Values in the path and query are escaped. The header Idempotency-Key is the message's id."`
	Connection  string                       `key:"connection" help:"An https or http connection, which gives the server, the credentials and the certificates."`
	Method      string                       `key:"method" default:"POST" oneof:"POST PUT PATCH GET DELETE HEAD" help:"The method. GET, HEAD and DELETE send no body unless body gives one."`
	Query       setting.Named[expr.Template] `key:"query" help:"Query parameters to add."`
	Headers     setting.Named[expr.Template] `key:"headers" help:"Headers to send. They replace Trestle's own, such as Content-Type."`
	Body        *expr.Template               `key:"body" help:"What to send in place of the message's body: text as it is, anything else as JSON."`
	Timeout     time.Duration                `key:"timeout" default:"1m" help:"How long one call may take in all."`
	Concurrency int                          `key:"concurrency" default:"1" help:"How many calls are under way at once. Above 1, messages may overtake each other. An ordered port always makes one."`
	Accept      []int                        `key:"accept" help:"Statuses that count as delivered, besides 200 to 299."`

	Reply        bool         `key:"reply" help:"Publish the answer, with the properties of its request and HTTP.StatusCode."`
	ReplyHeaders []string     `key:"reply_headers" help:"Headers of the answer to keep, each as the property HTTP.Name with its hyphens removed."`
	MaxReply     setting.Size `key:"max_reply" default:"16MiB" help:"A larger reply suspends its request."`

	SOAP       string         `key:"soap" oneof:"1.1 1.2" help:"Put the body in a SOAP envelope of this version, unless it is one, and take the reply out of its own."`
	Action     *expr.Template `key:"action" help:"SOAP: the action. Without one it is the property WCF.Action, if the message has it."`
	SOAPHeader *expr.Template `key:"soap_header" help:"SOAP: XML for the envelope's Header. Values in it are escaped."`
	Addressing bool           `key:"addressing" help:"SOAP: add the WS-Addressing headers Action, MessageID and To, as wsHttpBinding expects."`
	Faults     string         `key:"faults" default:"fail" oneof:"fail reply" help:"SOAP: whether a fault fails the request, or is published as its reply."`
}

// Build implements adapter.DestinationSettings.
func (s *Settings) Build(env *adapter.Env) (adapter.Destination, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	d := &destination{Settings: s, version: map[string]soap.Version{"1.1": soap.V11, "1.2": soap.V12}[s.SOAP]}
	for _, values := range []setting.Named[expr.Template]{s.Headers, s.Query} {
		for _, entry := range values {
			if text, constant := entry.Value.Constant(); constant && namesSecret(entry.Name) {
				env.Connections.Hide(text)
			} else if strings.EqualFold(entry.Name, "Authorization") {
				d.ownLogins = true
			}
		}
	}
	_, query, _ := strings.Cut(s.URL.String(), "?")
	parameters, _ := url.ParseQuery(query)
	for name := range parameters {
		if namesSecret(name) {
			env.Connections.Hide(parameters.Get(name))
		}
	}
	return d, d.locate(env)
}

func namesSecret(name string) bool {
	name = strings.ToLower(name)
	for _, word := range []string{"authorization", "cookie", "password", "secret", "token", "key", "sig"} {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

func (s *Settings) check() error {
	for _, header := range s.Headers {
		if !httpguts.ValidHeaderFieldName(header.Name) {
			return setting.Wrong("headers", fmt.Errorf("%q is not the name of a header", header.Name))
		}
	}
	switch {
	case s.Concurrency < 1 || s.Concurrency > maxConcurrency:
		return setting.Wrong("concurrency", fmt.Errorf("it must be from 1 to %d", maxConcurrency))
	case s.Timeout <= 0:
		return setting.Wrong("timeout", errors.New("it must be longer than nothing"))
	case s.SOAP == "" && (s.Action != nil || s.SOAPHeader != nil || s.Addressing || s.Faults != "fail"):
		return errors.New("action, soap_header, addressing and faults need `soap`")
	case s.SOAP != "" && s.Method != http.MethodPost:
		return setting.Wrong("method", errors.New("SOAP is always sent by POST"))
	case !s.Reply && (s.Faults == "reply" || s.ReplyHeaders != nil):
		return errors.New("faults: reply and reply_headers need `reply: true`")
	}
	return nil
}

// locate splits the URL into the connection, which no message can change, and the template of what follows.
func (d *destination) locate(env *adapter.Env) (err error) {
	rest := d.URL.String()
	scheme, after, absolute := strings.Cut(rest, "://")
	absolute = absolute && !strings.ContainsAny(scheme, "/?{")
	switch {
	case d.Connection != "" && absolute:
		return setting.Wrong("http", errors.New("with a connection, give only the path under its URL, or / for that URL itself"))
	case d.Connection != "":
		if d.connection, err = env.Connections.Get(d.Connection, "https", "http"); err != nil {
			return setting.Wrong("connection", err)
		} else if limit := d.connection.Settings.Limit; d.connection.URL != nil && d.Concurrency > limit {
			return setting.Wrong("concurrency", fmt.Errorf("the connection's limit is %d", limit))
		}
		if rest == "/" {
			rest = ""
		}
	case rest == "" && env.WithoutSecrets:
		return nil
	default:
		end := strings.IndexAny(after+"/", "/?")
		if strings.Contains(after[:end], "{{") {
			return setting.Wrong("http", errors.New("a message cannot choose the server; put values only in the path and query"))
		}
		server, unreadable := url.Parse(scheme + "://" + after[:end])
		if unreadable != nil {
			server = new(url.URL)
		}
		if d.connection, err = ConnectionTo(env.Connections, server); err != nil {
			return setting.Wrong("http", err)
		}
		rest = after[end:]
	}
	d.rest, err = expr.ParseTemplate(rest)
	return setting.Wrong("http", err)
}
