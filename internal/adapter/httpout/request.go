package httpout

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/xml/soap"
	"trestle/internal/xml/tree"
)

// render makes the call for a message.
func (d *destination) render(m *message.Message) (r Request, err error) {
	r = Request{Method: d.Method, Header: http.Header{}, Key: m.ID.String(), Timeout: d.Timeout, MaxSize: int64(d.MaxReply)}
	if r.URL, err = d.target(m); err != nil {
		return r, fmt.Errorf("the URL: %w", err)
	}
	if err := d.addBody(&r, m); err != nil {
		return r, err
	}
	for _, header := range d.Headers {
		text, err := header.Value.Text(m)
		if err == nil && !httpguts.ValidHeaderFieldValue(text) {
			err = errors.New("its value holds a line break or another control character")
		}
		if err != nil {
			return r, fmt.Errorf("the header %s: %w", header.Name, err)
		}
		r.Header.Set(header.Name, text)
	}
	return r, nil
}

// valueMark precedes each value until the path is checked. No URL holds it, since values are escaped.
const valueMark = "\x00"

// escape suits both a path segment and a query.
func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

func (d *destination) target(m *message.Message) (*url.URL, error) {
	rest, err := d.rest.Escaped(m, func(value string) (string, error) { return valueMark + escape(value), nil })
	if err != nil {
		return nil, err
	}
	path, query, _ := strings.Cut(rest, "?")
	for segment := range strings.SplitSeq(path, "/") {
		if plain := strings.ReplaceAll(segment, valueMark, ""); plain != segment && (plain == "" || plain == "." || plain == "..") {
			return nil, fmt.Errorf("the value %q would lead to another resource", plain)
		}
	}
	base := d.connection.URL
	if path = strings.ReplaceAll(path, valueMark, ""); path == "" {
		path = base.EscapedPath()
	} else {
		path = strings.TrimSuffix(base.EscapedPath(), "/") + "/" + strings.TrimPrefix(path, "/")
	}
	// One raw space would make net/url escape the path afresh from its decoded form, and so turn a value's %2F into a slash.
	target := &url.URL{Scheme: base.Scheme, Host: base.Host, RawPath: escapeStrays(path)}
	if target.Path, err = url.PathUnescape(target.RawPath); err != nil {
		return nil, err
	}
	queries := []string{base.RawQuery, escapeStrays(strings.ReplaceAll(query, valueMark, ""))}
	for _, parameter := range d.Query {
		text, err := parameter.Value.Text(m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", parameter.Name, err)
		}
		queries = append(queries, escape(parameter.Name)+"="+escape(text))
	}
	target.RawQuery = strings.Join(slices.DeleteFunc(queries, func(q string) bool { return q == "" }), "&")
	return target, nil
}

// escapeStrays escapes what people type in a URL although no URL may hold it.
func escapeStrays(text string) string {
	var out []byte
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"#<>\\^`{|}", b) >= 0 {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

func (d *destination) addBody(r *Request, m *message.Message) (err error) {
	body, contentType := m.Body, m.MediaType()
	if d.Body != nil {
		value, err := d.Body.Value(m)
		var data []byte
		if err == nil {
			data, contentType, err = expr.Encode(value)
		}
		if err != nil {
			return fmt.Errorf("body: %w", err)
		}
		body = message.BytesBody(data)
	} else if reads(d.Method) || d.Method == http.MethodDelete {
		return nil
	}
	r.Header.Set("Content-Type", contentType)
	var data []byte
	switch stored := body.Stored(); {
	case d.version != "":
		data, err = d.envelope(r, m, &body)
	case !httpguts.ValidHeaderFieldValue(contentType):
		return fmt.Errorf("%q is not a content type", contentType)
	case stored != nil:
		r.Body, r.Length = stored.Open(), stored.Size()
		return nil
	default:
		data, err = body.Bytes()
	}
	r.Body, r.Length = bytes.NewReader(data), int64(len(data))
	return err
}

func (d *destination) envelope(r *Request, m *message.Message, body *message.Body) ([]byte, error) {
	given, _ := m.Get(message.SOAPAction)
	action, err := given.Text, error(nil)
	if d.Action != nil {
		action, err = d.Action.Text(m)
	}
	if err != nil {
		return nil, fmt.Errorf("action: %w", err)
	} else if !httpguts.ValidHeaderFieldValue(action) || strings.ContainsAny(action, `"\`) {
		return nil, fmt.Errorf("%q is not a SOAP action", action)
	}
	r.Header.Set("Content-Type", d.version.ContentType())
	if d.version == soap.V11 {
		r.Header["SOAPAction"] = []string{`"` + action + `"`} // some servers know only this spelling
	} else if action != "" {
		r.Header["Content-Type"][0] += `; action="` + action + `"`
	}
	doc, err := body.Tree()
	if err != nil {
		return nil, err
	}
	data := doc.AppendXML(nil, doc.RootElement())
	if version, is := soap.Is(doc, "Envelope"); is && (version != d.version || d.Addressing || d.SOAPHeader != nil) {
		return nil, errors.New("the body is an envelope already, so it cannot be given another version or further headers")
	} else if is {
		return data, nil
	}
	headers, err := d.soapHeaders(r, m, action)
	return d.version.Wrap(headers, data), err
}

func (d *destination) soapHeaders(r *Request, m *message.Message, action string) (headers string, err error) {
	if d.SOAPHeader != nil {
		headers, err = d.SOAPHeader.Escaped(m, func(value string) (string, error) { return soap.Escape(value), tree.CheckText(value) })
		if err == nil {
			_, err = tree.Parse(d.version.Wrap(headers, nil))
		}
		if err != nil {
			return "", fmt.Errorf("soap_header: %w", err)
		}
	}
	if d.Addressing {
		headers += fmt.Sprintf(`<a:Action s:mustUnderstand="1">%s</a:Action><a:MessageID>urn:uuid:%s</a:MessageID><a:To s:mustUnderstand="1">%s</a:To>`,
			soap.Escape(action), r.Key, soap.Escape(r.URL.String()))
	}
	return headers, nil
}
