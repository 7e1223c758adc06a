package azure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"trestle/internal/adapter/httpout"
	"trestle/internal/conn"
	"trestle/internal/fault"
	"trestle/internal/workflow/azure/wdl"
)

const (
	webTimeout = 2 * time.Minute
	maxAnswer  = 16 << 20
)

// checkWeb refuses the ways of signing in that need Azure.
func (c *compiler) checkWeb(inputs any) {
	authentication := wdl.At(inputs, "authentication")
	if kind := strings.ToLower(wdl.TextAt(authentication, "type")); authentication != nil && kind != "basic" && kind != "raw" && kind != "none" {
		c.refuse("signing in by %s is not supported", cmp.Or(wdl.TextAt(authentication, "type"), "a parameter"))
	}
}

// request prepares a call, whose outputs are those of a Logic App's HTTP action. With a server, the address starts from its URL.
func (c *compiler) request(r run, server *conn.Connection, address string, inputs any) (job, error) {
	if server != nil {
		address = server.URL.Scheme + "://" + server.URL.Host + strings.TrimSuffix(server.URL.EscapedPath(), "/") + "/" + strings.TrimPrefix(address, "/")
	}
	target, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the address is not a URL")
	}
	if server == nil {
		server, err = httpout.ConnectionTo(c.Connections, target)
	}
	if queries := wdl.At(inputs, "queries"); len(names(queries)) > 0 {
		query := target.Query()
		for _, name := range names(queries) {
			query.Set(name, wdl.TextAt(queries, name))
		}
		target.RawQuery = query.Encode()
	}
	body, contentType := wdl.Bytes(wdl.At(inputs, "body"))
	request := httpout.Request{
		Method: strings.ToUpper(cmp.Or(wdl.TextAt(inputs, "method"), http.MethodGet)), URL: target, Header: headersOf(inputs, contentType),
		Length: int64(len(body)), Key: r.NewID(), Timeout: webTimeout, MaxSize: maxAnswer,
	}
	if len(body) > 0 {
		request.Body = bytes.NewReader(body)
	}
	return func(ctx context.Context) (any, error) {
		response, err := httpout.Call(ctx, server, request)
		if err != nil {
			return nil, err
		}
		return outputsOf(response)
	}, err
}

func headersOf(inputs any, contentType string) http.Header {
	request := &http.Request{Header: http.Header{}}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	for _, name := range names(wdl.At(inputs, "headers")) {
		request.Header.Set(name, wdl.TextAt(inputs, "headers", name))
	}
	switch authentication := wdl.At(inputs, "authentication"); strings.ToLower(wdl.TextAt(authentication, "type")) {
	case "basic":
		request.SetBasicAuth(wdl.TextAt(authentication, "username"), cmp.Or(wdl.TextAt(authentication, "password", "value"), wdl.TextAt(authentication, "password")))
	case "raw":
		request.Header.Set("Authorization", wdl.TextAt(authentication, "value"))
	}
	return request.Header
}

func outputsOf(response *httpout.Response) (any, error) {
	headers := map[string]any{}
	for name, values := range response.Header {
		headers[name] = strings.Join(values, ",")
	}
	body, err := wdl.FromBytes(response.Body, response.Header.Get("Content-Type"))
	if err = cmp.Or(response.Err(), response.Cut, fault.Permanent.Wrap(err)); fault.Of(err).Waits() {
		err = fault.Passing.Wrap(err) // an answer is an outcome, whatever its status
	}
	if err == nil && response.Status == http.StatusAccepted && response.Header.Get("Location") != "" {
		err = fault.Permanent.Wrap(errors.New("the server accepted the call and gave a Location to poll, which is not supported"))
	}
	return map[string]any{"statusCode": response.Status, "headers": headers, "body": body}, err
}

func (c *compiler) httpAction(inputs any) {
	if _, pointed := lookUp(c.Calls, c.current.name); pointed {
		c.call(map[string]any{"body": wdl.At(inputs, "body"), "headers": wdl.At(inputs, "headers")}, bodyOnly, responseOf)
		return
	}
	c.checkWeb(inputs)
	c.perform(inputs, func(r run, inputs any) (job, error) { return c.request(r, nil, wdl.TextAt(inputs, "uri"), inputs) })
}

func bodyOnly(inputs any) (body, arguments any) { return wdl.At(inputs, "body"), nil }

// webOutput is the output of a pipeline's web activity: the answer if that is an object, and otherwise its text under Response.
func webOutput(outputs any, err error) (any, error) {
	body := wdl.At(outputs, "body")
	if _, isObject := body.(map[string]any); isObject && wdl.At(body, "$content") == nil {
		return body, err
	}
	return map[string]any{"Response": wdl.Text(body)}, err
}

func (c *compiler) webActivity(at func(...string) any) {
	headers := map[string]any{"Content-Type": "application/json"}
	for _, name := range names(at("headers")) {
		headers[http.CanonicalHeaderKey(name)] = at("headers", name)
	}
	inputs := map[string]any{"body": at("body"), "headers": headers}
	if _, pointed := lookUp(c.Calls, c.current.name); pointed {
		c.call(inputs, bodyOnly, func(answer any) (any, error) { return webOutput(responseOf(answer)) })
		return
	}
	inputs["url"], inputs["method"], inputs["authentication"] = at("url"), at("method"), at("authentication")
	var server *conn.Connection
	if c.checkWeb(inputs); at("url") == nil { // as Fabric writes it
		server, inputs["url"] = c.service(wdl.TextAt(c.current.source, "externalReferences", "connection"), []string{"https", "http"}), at("relativeUrl")
	}
	c.perform(inputs, func(r run, inputs any) (job, error) {
		call, err := c.request(r, server, wdl.TextAt(inputs, "url"), inputs)
		return func(ctx context.Context) (any, error) { return webOutput(call(ctx)) }, err
	})
}
