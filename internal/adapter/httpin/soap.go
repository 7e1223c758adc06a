package httpin

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/message"
	"trestle/internal/xml/soap"
)

// soapCall answers one request in the version of SOAP that it came in.
type soapCall struct {
	version soap.Version
	// action and id are those of a request that uses WS-Addressing.
	action, id string
	verdict    *soap.Fault // on the envelope itself
}

func newSOAPCall(r *http.Request) *soapCall {
	if strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "application/soap+xml") {
		return &soapCall{version: soap.V12}
	}
	return &soapCall{version: soap.V11}
}

// open makes what the envelope holds the arrival. A bad envelope arrives as it is, to be tracked as refused.
func (c *soapCall) open(r *http.Request, arrival *adapter.Arrival) (err error) {
	if arrival.Stream != nil {
		if arrival.Data, err = io.ReadAll(arrival.Stream); err != nil {
			return err
		}
		arrival.Stream = nil
	}
	if c.verdict = c.unwrap(r, arrival); c.verdict != nil {
		arrival.Properties = arrival.Properties.With(message.Fault, c.verdict.Reason)
	}
	return nil
}

func (c *soapCall) unwrap(r *http.Request, arrival *adapter.Arrival) *soap.Fault {
	envelope, err := soap.Open(arrival.Data, arrival.ContentType)
	if err != nil {
		return &soap.Fault{Code: soap.Sender, Reason: "the request is not SOAP: " + err.Error()}
	}
	c.version, c.action, c.id = envelope.Version, envelope.Addressed("Action"), envelope.Addressed("MessageID")
	payload, _ := envelope.Payload()
	if header := envelope.NotUnderstood(); header != "" {
		arrival.Data = payload // the header may hold a password
		return &soap.Fault{Code: soap.MustUnderstand, Reason: "the header " + header + " is not understood"}
	}
	action := c.action
	if _, parameters, _ := mime.ParseMediaType(arrival.ContentType); action == "" && c.version == soap.V12 {
		action = parameters["action"]
	} else if action == "" {
		action = strings.Trim(r.Header.Get("SOAPAction"), `"`)
	}
	if action != "" {
		arrival.Properties = arrival.Properties.With(message.SOAPAction, action)
	}
	arrival.Data, arrival.ContentType = payload, "application/xml"
	return nil
}

func (c *soapCall) refuse(w http.ResponseWriter, status int, cause string) {
	switch {
	case c.verdict != nil && status == http.StatusUnprocessableEntity:
		c.fail(w, c.verdict)
	case status == http.StatusUnprocessableEntity:
		c.fail(w, &soap.Fault{Code: soap.Sender, Reason: cause})
	case status >= 500:
		c.fail(w, &soap.Fault{Code: soap.Receiver, Reason: cause})
	default: // refused by HTTP's rules, before SOAP's apply
		c.write(w, status, soap.Addressing+"/soap/fault", (&soap.Fault{Code: soap.Sender, Reason: cause}).Element(c.version))
	}
}

// fail uses the statuses of SOAP's HTTP bindings.
func (c *soapCall) fail(w http.ResponseWriter, failure *soap.Fault) {
	status := http.StatusInternalServerError
	if c.version == soap.V12 && failure.Code == soap.Sender {
		status = http.StatusBadRequest
	}
	c.write(w, status, soap.Addressing+"/soap/fault", failure.Element(c.version))
}

func (c *soapCall) write(w http.ResponseWriter, status int, action string, payload []byte) {
	var headers string
	if c.action != "" {
		headers = `<a:Action s:mustUnderstand="1">` + soap.Escape(action) + `</a:Action>`
	}
	if c.id != "" {
		headers += `<a:RelatesTo>` + soap.Escape(c.id) + `</a:RelatesTo>`
	}
	w.Header().Set("Content-Type", c.version.ContentType())
	w.WriteHeader(status)
	_, _ = w.Write(c.version.Wrap(headers, payload)) // the caller has gone
}

func (*soapCall) acknowledge(w http.ResponseWriter, _ *adapter.Outcome) {
	w.WriteHeader(http.StatusAccepted)
}

func (c *soapCall) reply(w http.ResponseWriter, m *message.Message, status int) {
	var payload []byte
	var err error
	if m.Body.Weight() > 0 || m.Body.Stored() != nil {
		payload, err = payloadOf(m)
	}
	switch failure, is := errors.AsType[*soap.Fault](err); {
	case is:
		c.fail(w, failure)
	case err != nil:
		c.fail(w, &soap.Fault{Code: soap.Receiver, Reason: "the reply: " + err.Error()})
	case status >= 500:
		c.fail(w, &soap.Fault{Code: soap.Receiver, Reason: http.StatusText(status), Detail: payload})
	case status >= 400:
		c.fail(w, &soap.Fault{Code: soap.Sender, Reason: http.StatusText(status), Detail: payload})
	default:
		c.write(w, http.StatusOK, c.action+"Response", payload)
	}
}

// payloadOf returns a reply as XML for a Body. If the reply is a fault, of whichever version, that is the error.
func payloadOf(m *message.Message) ([]byte, error) {
	doc, err := m.Body.Tree()
	if err != nil {
		return nil, err
	}
	if failure := soap.ReadFault(doc, doc.RootElement()); failure != nil {
		return nil, failure
	}
	return doc.AppendXML(nil, doc.RootElement()), nil
}
