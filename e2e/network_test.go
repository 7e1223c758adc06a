package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"trestle/internal/testserver"
)

// wantNowhere fails if the log, the store or any output holds one of the secrets.
func (s *site) wantNowhere(secrets ...string) {
	s.Helper()
	everything := s.read("server.log")
	for _, command := range []string{"status", "messages", "check"} {
		out, errs := s.run(0, command, "--json")
		everything += out + errs
	}
	testserver.Must(s, filepath.WalkDir(filepath.Join(s.dir, ".trestle"), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		everything += string(data)
		return nil
	}))
	for _, secret := range secrets {
		if strings.Contains(everything, secret) {
			s.Errorf("%s has leaked", secret)
		}
	}
}

func envelope(namespace, header, body string) string {
	return `<e:Envelope xmlns:e="` + namespace + `"><e:Header>` + header + `</e:Header><e:Body>` + body + `</e:Body></e:Envelope>`
}

const soap11, soap12 = "http://schemas.xmlsoap.org/soap/envelope/", "http://www.w3.org/2003/05/soap-envelope"

func TestSOAPCallersGetTheRepliesAndFaultsOfAService(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := `<Price xmlns="urn:q">` + r.Header.Get("SOAPAction") + `</Price>`
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "unknown") {
			w.WriteHeader(http.StatusInternalServerError)
			answer = `<e:Fault><faultcode>e:Client</faultcode><faultstring>No such item</faultstring><detail><Code>7</Code></detail></e:Fault>`
		}
		fmt.Fprint(w, envelope(soap11, "", answer))
	}))
	defer service.Close()
	s := newSite(t, `
receive:
  quotes:
    from: [{http: /quotes, soap: true, reply: true, auth: basic, user: shop, password: "${PASSWORD}"}]
    steps: [{decode: xml}]
send:
  service:
    filter: WCF.Action == "urn:quote"
    to: {http: "${SERVICE}/quote.svc", soap: 1.1, reply: true, faults: reply}
`)
	s.run(0, "check")
	s.env = append(s.env, "SERVICE="+service.URL, "PASSWORD=planted-password")
	s.run(0, "check", "--connect")
	running := s.serve()
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("shop:planted-password"))
	as11 := []string{"Authorization", login, "Content-Type", "text/xml", "SOAPAction", `"urn:quote"`}
	as12 := []string{"Authorization", login, "Content-Type", `application/soap+xml; action="urn:quote"`}

	running.post(401, "/quotes", envelope(soap11, "", "<Ask/>"))
	contains(t, running.post(200, "/quotes", envelope(soap11, "", "<Ask/>"), as11...), soap11, "<s:Body><Price", "urn:quote")
	contains(t, running.post(200, "/quotes", envelope(soap12, "", "<Ask>"+strings.Repeat("x", 100_000)+"</Ask>"), as12...), soap12, "<Price")
	contains(t, running.post(400, "/quotes", envelope(soap12, "", "<Ask>unknown</Ask>"), as12...), "s:Sender", "No such item", ">7</Code></s:Detail>")
	equal(t, len(s.records("messages", "--state", "refused")), 0)

	contains(t, running.post(500, "/quotes", "<Ask/>", as11...), "s:Client", "not a SOAP envelope")
	contains(t, running.post(500, "/quotes", envelope(soap11, `<Security e:mustUnderstand="1"/>`, "<Ask/>"), as11...), "s:MustUnderstand")
	contains(t, running.post(500, "/quotes", envelope(soap11, "", "<Ask/>"), as11[:4]...), "s:Client", "WCF.Action")
	equal(t, len(s.records("messages", "--state", "refused")), 3)
	s.wantNowhere("planted-password")
}

func TestACallerGetsThePartnersStatusAndNoSecretIsKept(t *testing.T) {
	t.Parallel()
	partner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := map[string]int{"7": http.StatusCreated, "8": http.StatusNotFound, "9": http.StatusInternalServerError}[filepath.Base(r.URL.Path)]
		if w.WriteHeader(status); status == http.StatusInternalServerError {
			fmt.Fprint(w, "failed for ", r.URL.RawQuery, r.Header)
		}
	}))
	defer partner.Close()
	s := newSite(t, `
connections:
  partner: {url: "${PARTNER}", token: "${TOKEN}"}
receive:
  orders: {from: [{http: "/orders/{Order}", auth: none, reply: true}, {http: "/later/{Order}", auth: none}]}
send:
  partner:
    filter: BTS.ReceivePortName == "orders"
    to: {http: "orders/{{ Order }}?sig=${SIG}", connection: partner, headers: {X-Api-Key: "${KEY}"}, reply: true, accept: [404]}
    retry: {times: 1, every: 10ms}
`)
	s.env = append(s.env, "PARTNER="+partner.URL+"/planted-path", "TOKEN=planted-token", "SIG=planted-sig", "KEY=planted-key")
	running := s.serve()
	running.post(201, "/orders/7", "{}")
	running.post(404, "/orders/8", "{}")
	running.post(202, "/later/9", "{}")
	s.await("the retry to fail", func() bool { return len(s.suspended()) == 1 })
	shown, _ := s.run(0, "show", s.suspended()[0].ID)
	if strings.Count(shown, "500 Internal Server Error") < 2 {
		t.Errorf("not every try is in the trail:\n%s", shown)
	}
	s.wantNowhere("planted-")
}

func TestRowsOfATableAreMailboxes(t *testing.T) {
	t.Parallel()
	box := testserver.Dovecot(t, "http://127.0.0.1:"+testserver.FreePort(t)).NewMailbox(t)
	box.Add("From: a@example.com\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: text/csv; name=may.csv\r\n\r\n1,2\r\n--b--\r\n")
	box.Add("From: a@example.com\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: text/csv; name=cut.csv\r\n\r\n1,")
	s := newSite(t, `
connections:
  config: sqlite:config.db
  office: `+box.Connection("imaps", "")+`
receive:
  partners: {from: [{table: select * from partners, connection: config}]}
send:
  out: {filter: POP3.From == "a@example.com", to: {file: "out/{{ Partner }}-%SourceFileName%"}}
`)
	s.database("config").Exec(t, `create table partners (Partner, connection, mail, mask); insert into partners values ('acme', 'office', 'INBOX', '*.csv')`)
	s.run(3, "run", "--once")
	equal(t, s.files("out"), map[string]string{"acme-may.csv": "1,2"})
	contains(t, s.suspended()[0].Error, "cut.csv", "ends before")
	equal(t, box.Count(""), 0)
}

func TestAQueueMovesToServiceBusByOneSetting(t *testing.T) {
	t.Parallel()
	certificate := testserver.NewCertificate(t)
	s := newSite(t, `
connections:
  bus: {url: "${BUS}", trust: '`+certificate.File+`'}
queues:
  sessions-orders: {sessions: true, connection: bus}
receive:
  drop: {from: [{files: in}]}
  back: {from: [{queue: sessions-orders}]}
send:
  announce: {filter: BTS.ReceivePortName == "drop", to: {queue: sessions-orders, session: "{{ body.name }}"}}
  out: {filter: BTS.ReceivePortName == "back", to: {file: "out/{{ SBMessaging.SessionId }}"}}
`)
	s.run(0, "check")
	s.env = append(s.env, "BUS=Endpoint=sb://127.0.0.1:"+testserver.ServiceBus(t, certificate)+"/;SharedAccessKeyName=test;SharedAccessKey="+testserver.BusKey)
	s.run(0, "check", "--connect")
	s.write("in/a.txt", `{"name":"a"}`)
	s.write("in/b.txt", `{"name":"b"}`)
	running := s.serve()
	s.await("both to come back", func() bool { return s.read("out/a")+s.read("out/b") == `{"name":"a"}{"name":"b"}` })
	contains(t, running.post(410, "/queues/sessions-orders/messages", "x"), "outside")
	_, said := s.run(1, "queue", "peek", "sessions-orders")
	contains(t, said, "outside")
	s.wantNowhere(testserver.BusKey)
}

func TestClaimsPassThroughARelayThatIsCutInMidFile(t *testing.T) {
	s := newClaims(t)
	const count = 20_000
	ftp, warehouse, certificate := testserver.FTP(t), testserver.Postgres(t).Database(t), testserver.NewCertificate(t)
	warehouse.Exec(t, s.read("warehouse.sql"))
	testserver.WriteFile(t, ftp.Folder, "claims.txt", claimLines(1, count))
	s.edit("trestle.yaml", "${PROVIDER:-file:drop}", "{url: '"+ftp.URL+"', via: plant}")
	s.edit("trestle.yaml", "${WAREHOUSE:-sqlite:warehouse.db}", "{url: '"+warehouse.URL+"', via: plant}")
	s.edit("trestle.yaml", "receive:", "relays:\n  plant:\nreceive:")
	running := s.serve("--tls-cert", certificate.File, "--tls-key", certificate.KeyFile)

	// The line is cut once while the file comes in, and twice while its rows go out.
	proxy := testserver.NewProxy(t, running.url[strings.LastIndex(running.url, ":")+1:])
	var in, out, cuts atomic.Int64
	proxy.Set(func(fromAgent bool, data []byte) ([]byte, bool) {
		passed, due := &out, cuts.Load() == 1 || cuts.Load() == 2
		if fromAgent {
			passed, due = &in, cuts.Load() == 0
		}
		if due && passed.Add(int64(len(data))) > 300_000 {
			passed.Store(0)
			cuts.Add(1)
			return data[:len(data)/2], false
		}
		return data, true
	})
	token, _ := s.run(0, "token", "--relay", "plant")
	agent := func(token string) *site {
		home := newSite(t, "")
		home.write("token", token)
		command := home.command("relay", "plant", "--server", "https://127.0.0.1:"+proxy.Port, "--trust", certificate.File,
			"--token-file", "token", "--allow", "127.0.0.1:1024-65535")
		log, err := os.Create(filepath.Join(home.dir, "server.log"))
		testserver.Must(t, err)
		command.Stderr = log
		testserver.Must(t, command.Start())
		t.Cleanup(func() { _, _ = command.Wait(), log.Close() })
		return home
	}
	stranger := agent("wrong")
	stranger.await("the refusal", func() bool { return strings.Contains(stranger.read("server.log"), "the token was refused") })
	agent(token)

	s.await("every claim", func() bool {
		left, _ := os.ReadDir(ftp.Folder)
		return len(left) == 0 && warehouse.Rows(t, "select count(*) from claims")[0] == fmt.Sprint(count)
	})
	equal(t, warehouse.Rows(t, "select count(distinct claim_id) from claims"), []string{fmt.Sprint(count)})
	equal(t, cuts.Load(), 3)
	equal(t, len(s.suspended()), 0)
	s.wantNowhere("Bearer " + strings.TrimSpace(token))
}
