package httpout

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/testserver"
	"trestle/internal/xml/soap"
)

type heard struct {
	*http.Request
	body string
}

// partner notes each request before it answers.
type partner struct {
	*httptest.Server
	mu    sync.Mutex
	heard []heard
}

func newPartner(t *testing.T, answer func(http.ResponseWriter, heard)) *partner {
	p := new(partner)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		p.heard = append(p.heard, heard{r, string(body)})
		p.mu.Unlock()
		answer(w, heard{r, string(body)})
	}))
	t.Cleanup(p.Close)
	return p
}

// statusInBody answers with the status that the body names, if it names one.
func statusInBody(w http.ResponseWriter, r heard) {
	if status, err := strconv.Atoi(r.body); err == nil {
		w.Header().Set("Location", "/moved")
		w.WriteHeader(status)
	}
}

func (p *partner) all() []heard {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.heard)
}

func (p *partner) setup(connection, entry string) adaptertest.Setup {
	return adaptertest.Setup{Connections: "c: {url: '" + p.URL + "/api'" + connection + "}", Kind: &Settings{}, Entry: "{connection: c, " + entry + "}"}
}

func wantFailure(t *testing.T, err error, class fault.Class, text string) {
	t.Helper()
	if err == nil || fault.Of(err) != class || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v of class %d, want %q of class %d", err, fault.Of(err), text, class)
	}
}

func TestHTTPConforms(t *testing.T) {
	for _, concurrency := range []string{"1", "4"} {
		adaptertest.Destination(t, func(t *testing.T) adaptertest.DestinationRig {
			p := newPartner(t, statusInBody)
			return adaptertest.DestinationRig{
				Setup: p.setup("", "http: /, concurrency: "+concurrency), InOrder: concurrency == "1",
				Message: func(text string) *message.Message { return adaptertest.Message(text) },
				Bad:     func() *message.Message { return adaptertest.Message("400") },
				Arrived: func() (texts []string) {
					for _, r := range p.all() {
						if r.body != "400" {
							texts = append(texts, r.body)
						}
					}
					return texts
				},
			}
		})
	}
}

func TestTheStatusDecidesWhatHappensNextAndNoRedirectIsFollowed(t *testing.T) {
	for status, class := range map[int]fault.Class{
		301: fault.Permanent, 302: fault.Permanent, 303: fault.Permanent, 307: fault.Permanent, 404: fault.Permanent, 401: fault.Refused,
		408: fault.Passing, 429: fault.Unreachable, 500: fault.Passing, 503: fault.Unreachable, 504: fault.Unknown,
	} {
		p := newPartner(t, statusInBody)
		wantFailure(t, adaptertest.NewPort(t, p.setup("", "http: orders")).Send(adaptertest.Message(strconv.Itoa(status)))[0], class, strconv.Itoa(status))
		if len(p.all()) != 1 {
			t.Errorf("%d led to %d requests", status, len(p.all()))
		}
	}
}

func TestADroppedCallIsNotRepeatedAndItsRetryHasTheSameKey(t *testing.T) {
	for _, method := range []string{"POST", "DELETE"} {
		var calls atomic.Int64
		p := newPartner(t, func(http.ResponseWriter, heard) {
			if calls.Add(1) == 2 { // on a connection that has been used, where net/http would try again
				panic(http.ErrAbortHandler)
			}
		})
		port, m := adaptertest.NewPort(t, p.setup("", "http: /, method: "+method)), adaptertest.Message("b")
		port.MustSend(adaptertest.Message("a"))
		wantFailure(t, port.Send(m)[0], fault.Unknown, "may have arrived")
		port.MustSend(m)
		var keys []string
		for _, r := range p.all()[1:] {
			keys = append(keys, r.Header.Get("Idempotency-Key"))
		}
		adaptertest.Equal(t, "keys", keys, m.ID.String(), m.ID.String())
	}
}

func TestASilentOrAbsentOrBusyServer(t *testing.T) {
	p := newPartner(t, func(w http.ResponseWriter, r heard) {
		if r.body == "silent" {
			<-r.Context().Done()
		}
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	wantFailure(t, adaptertest.NewPort(t, p.setup("", "http: /, timeout: 500ms")).Send(adaptertest.Message("silent"))[0], fault.Unknown, "no answer within 500ms")
	port := adaptertest.NewPort(t, p.setup("", "http: /"))
	port.Send(adaptertest.Message("busy"), adaptertest.Message("never sent"))
	_, err := port.Try(adaptertest.Message("never sent"))
	if wantFailure(t, err, fault.Unreachable, "pause"); len(p.all()) != 2 {
		t.Errorf("%d requests", len(p.all()))
	}
	p.Close()
	wantFailure(t, adaptertest.NewPort(t, p.setup("", "http: /")).Send(adaptertest.Message("a"))[0], fault.Unreachable, "refused")
}

func TestAMessageThatAlwaysGets503HoldsBackNoOther(t *testing.T) {
	results := adaptertest.NewPort(t, newPartner(t, statusInBody).setup("", "http: /")).Send(adaptertest.Message("503"), adaptertest.Message("fine"))
	wantFailure(t, results[0], fault.Unreachable, "503")
	testserver.Must(t, results[1])
}

func TestAnyValueStaysInItsPlace(t *testing.T) {
	p := newPartner(t, statusInBody)
	port := adaptertest.NewPort(t, p.setup("", "http: 'my orders/{{ V }}/x?a={{ V }}', query: {b: '{{ V }}'}"))
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune("a./?#&=%2F+ é\r\n\x00")), 0, 5, -1).Draw(t, "value")
		if err := port.Send(adaptertest.Message("", "V", value))[0]; (err != nil) != (value == "" || value == "." || value == "..") {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		r := p.all()[len(p.all())-1]
		path, _, _ := strings.Cut(r.RequestURI, "?")
		segments := strings.Split(path, "/")
		if got, _ := url.PathUnescape(segments[3]); len(segments) != 5 || got != value || r.URL.Query().Encode() != (url.Values{"a": {value}, "b": {value}}).Encode() {
			t.Fatal(r.RequestURI)
		}
	})
	port = adaptertest.NewPort(t, p.setup("", "http: /, headers: {X-Name: '{{ V }}'}"))
	wantFailure(t, port.Send(adaptertest.Message("", "V", "a\r\nX-Admin: 1"))[0], fault.Permanent, "X-Name")
}

func TestCredentials(t *testing.T) {
	var issued atomic.Int64
	p := newPartner(t, func(w http.ResponseWriter, r heard) {
		if user, password, _ := r.BasicAuth(); r.URL.Path == "/token" && user+password+r.body == "appsecretgrant_type=client_credentials&scope=orders" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"issued%d","expires_in":3600}`, issued.Add(1))
		} else if r.body == "401" || r.URL.Path == "/token" {
			http.Error(w, "not valid: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	})
	oauth := ", user: app, password: secret, scope: orders, token_url: '" + p.URL + "/token'"
	send := func(port *adaptertest.Port, want string) {
		t.Helper()
		port.MustSend(adaptertest.Message("a"), adaptertest.Message("b"))
		adaptertest.Equal(t, "Authorization", p.all()[len(p.all())-1].Header["Authorization"], want)
	}
	send(adaptertest.NewPort(t, p.setup(", user: a, password: b", "http: /")), "Basic YTpi")
	send(adaptertest.NewPort(t, p.setup(", token: given", "http: /")), "Bearer given")
	port := adaptertest.NewPort(t, p.setup(oauth, "http: /"))
	send(port, "Bearer issued1")
	wantFailure(t, port.Send(adaptertest.Message("401"))[0], fault.Unreachable, "not valid: Bearer ***")
	send(port, "Bearer issued2")
	port = adaptertest.NewPort(t, p.setup("", "http: /, headers: {Authorization: 'Bearer {{ Token }}'}"))
	wantFailure(t, port.Send(adaptertest.Message("401", "Token", "its-own"))[0], fault.Passing, "Bearer ***")
	port = adaptertest.NewPort(t, p.setup(strings.Replace(oauth, "secret", "wrong", 1), "http: /"))
	wantFailure(t, port.Send(adaptertest.Message("a"))[0], fault.Refused, "getting a token: 401")
}

func TestBothSidesShowCertificates(t *testing.T) {
	theirs, ours := testserver.NewCertificate(t), testserver.NewCertificate(t)
	p := &partner{Server: httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))}
	p.TLS = &tls.Config{Certificates: []tls.Certificate{theirs.TLS}, ClientAuth: tls.RequireAnyClientCert}
	p.StartTLS()
	defer p.Close()
	send := func(connection string) error {
		return adaptertest.NewPort(t, p.setup(connection, "http: /")).Send(adaptertest.Message("a"))[0]
	}
	trust, identity := ", trust: '"+theirs.File+"'", ", certificate: '"+ours.File+"', key: '"+ours.KeyFile+"'"
	wantFailure(t, send(identity), fault.Unreachable, "certificate")
	if send(trust) == nil {
		t.Error("the server took a call without a certificate")
	}
	testserver.Must(t, send(trust+identity))
}

func TestCallsOverlapUpToTheConcurrency(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	p := newPartner(t, func(w http.ResponseWriter, r heard) {
		arrived.Done()
		arrived.Wait()
		w.Header().Set("X-Id", r.body)
		http.Error(w, "no "+r.body, http.StatusNotFound)
	})
	port := adaptertest.NewPort(t, p.setup("", "http: /, concurrency: 3, reply: true, accept: 404, reply_headers: X-Id"))
	port.MustSend(adaptertest.Message("a"), adaptertest.Message("b"), adaptertest.Message("c"))
	body, _ := port.Replies[1].Body.Bytes()
	status, _ := port.Replies[1].Get(message.StatusCode)
	id, _ := port.Replies[1].Get("HTTP.XId")
	adaptertest.Equal(t, "reply", []string{string(body), status.Text, id.Text}, "no b\n", "404", "b")
}

func TestSOAPRequestsRepliesAndFaults(t *testing.T) {
	const v11, v12 = `<e:Envelope xmlns:e="` + string(soap.V11) + `" xmlns:x="urn:x"><e:Body>`, `<e:Envelope xmlns:e="` + string(soap.V12) + `"><e:Body>`
	answers := map[string]string{
		"ok":     v11 + "<x:Done>caf\xe9</x:Done></e:Body></e:Envelope>",
		"client": v11 + `<e:Fault><faultcode>e:Client.Auth</faultcode><faultstring>No such order</faultstring></e:Fault></e:Body></e:Envelope>`,
		"server": v12 + `<e:Fault><e:Code><e:Value>e:Receiver</e:Value></e:Code><e:Reason><e:Text>Busy</e:Text></e:Reason></e:Fault></e:Body></e:Envelope>`,
		"page":   "<html>Please sign in</html>",
	}
	p := newPartner(t, func(w http.ResponseWriter, r heard) {
		if w.Header().Set("Content-Type", "text/xml; charset=iso-8859-1"); r.URL.RawQuery == "client" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, answers[r.URL.RawQuery])
	})
	request := func(answer string) *message.Message {
		return adaptertest.Message(`<?xml version="1.0"?><Get/>`, "A", answer, "Name", "a<b", message.SOAPAction, "urn:get")
	}
	port := adaptertest.NewPort(t, p.setup("", "http: '?{{ A }}', soap: 1.1, reply: true, soap_header: '<Who>{{ Name }}</Who>'"))
	port.MustSend(request("ok"))
	sent, reply := p.all()[0], port.Replies[0]
	doc, err := reply.Body.Tree()
	testserver.Must(t, err)
	adaptertest.Equal(t, "1.1", []string{sent.Header.Get("SOAPAction"), sent.body, reply.Type, doc.Value(doc.RootElement())}, `"urn:get"`,
		`<s:Envelope xmlns:s="`+string(soap.V11)+`"><s:Header xmlns:a="`+soap.Addressing+`"><Who>a&lt;b</Who></s:Header><s:Body><Get/></s:Body></s:Envelope>`, "urn:x#Done", "café")
	wantFailure(t, port.Send(request("client"))[0], fault.Permanent, "No such order")
	wantFailure(t, port.Send(request("server"))[0], fault.Passing, "Busy")
	wantFailure(t, port.Send(request("page"))[0], fault.Unknown, "not a SOAP envelope")

	port = adaptertest.NewPort(t, p.setup("", "http: '?{{ A }}', soap: 1.2, action: 'urn:other', addressing: true, reply: true, faults: reply"))
	port.MustSend(request("server"))
	sent = p.all()[4]
	envelope, err := soap.Open([]byte(sent.body), "")
	testserver.Must(t, err)
	adaptertest.Equal(t, "1.2", []string{sent.Header.Get("Content-Type"), envelope.Addressed("Action"), port.Replies[0].Type},
		`application/soap+xml; charset=utf-8; action="urn:other"`, "urn:other", string(soap.V12)+"#Fault")
}

func BenchmarkPost(b *testing.B) {
	p := &partner{Server: httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))}
	defer p.Close()
	port := adaptertest.NewPort(b, p.setup("", "http: 'orders/{{ Order }}', concurrency: 4"))
	messages := slices.Repeat([]*message.Message{adaptertest.Message(strings.Repeat("x", 400), "Order", "7")}, 200)
	for b.Loop() {
		port.MustSend(messages...)
	}
	b.ReportMetric(float64(b.N*len(messages))/b.Elapsed().Seconds(), "calls/s")
}
