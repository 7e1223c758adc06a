package mail

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

// authority issues tokens for the mailbox that a client's id names, and tells Dovecot whose they are.
type authority struct {
	url    string
	issued atomic.Int64
	tokens sync.Map
}

func (a *authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, active := a.tokens.Load(r.FormValue("token"))
	answer := map[string]any{"active": active, "username": user}
	if client, _, _ := r.BasicAuth(); r.URL.Path == "/token" {
		token := fmt.Sprint("token", a.issued.Add(1))
		a.tokens.Store(token, client)
		answer = map[string]any{"access_token": token, "expires_in": 3600}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

var (
	servers testserver.Shared
	tokens  authority
	dovecot = testserver.Once(&servers, func(t testing.TB) *testserver.MailServer {
		server := httptest.NewServer(&tokens)
		t.Cleanup(server.Close)
		tokens.url = server.URL
		return testserver.Dovecot(t, server.URL+"/introspect")
	})
)

func TestMain(m *testing.M) {
	defer servers.Stop()
	m.Run()
}

func setup(connection, more string) adaptertest.Setup {
	return adaptertest.Setup{Connections: "c: " + connection, Kind: &Source{}, Entry: "{mail: INBOX, connection: c" + more + "}"}
}

func mailOf(parts ...string) string {
	return "From: =?utf-8?q?Zo=C3=AB?= <zoe@example.com>\r\nSubject: =?iso-8859-1?q?M=E4rz?=\r\nDate: Sat, 2 Jan 2027 10:00:00 +0100\r\nMIME-Version: 1.0\r\n" +
		"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n" + strings.Join(parts, "\r\n--b\r\n") + "\r\n--b--\r\n"
}

func attached(name, text string) string {
	return "Content-Disposition: attachment; filename=\"" + name + "\"\r\nContent-Type: text/plain\r\nContent-Transfer-Encoding: base64\r\n\r\n" +
		base64.StdEncoding.EncodeToString([]byte(text))
}

func property(l *adaptertest.Location, name string) (values []string) {
	for _, arrival := range l.Arrivals() {
		value, _ := arrival.Properties.Get(name)
		values = append(values, value.Text)
	}
	return values
}

func TestMailboxesConform(t *testing.T) {
	for _, c := range [][2]string{{"imaps", ""}, {"imap", ", archive: Done"}, {"pop3", ""}, {"pop3s", ", after: leave"}} {
		t.Run(c[0]+c[1], func(t *testing.T) {
			t.Parallel()
			adaptertest.Source(t, func(t *testing.T) adaptertest.SourceRig {
				box := dovecot(t).NewMailbox(t)
				rig := adaptertest.SourceRig{Setup: setup(box.Connection(c[0], ""), c[1])}
				// Each mail has two attachments, so that a stop can fall between them.
				rig.Add = func(name, text string) { box.Add(mailOf(attached(name, "+"+text), attached("second"+name, "-"+text))) }
				halves := map[string]int{}
				rig.Texts = func(body string) []string {
					if body[0] == '+' {
						halves[body[1:]]++
						return nil
					} else if halves[body[1:]]--; halves[body[1:]] != 0 {
						t.Errorf("the first attachment of %.20s came %d times too often", body, halves[body[1:]])
					}
					return []string{body[1:]}
				}
				if !strings.Contains(c[1], "leave") {
					rig.Waiting = func() int { return box.Count("") }
				}
				return rig
			})
		})
	}
}

func TestARebuiltMailboxLosesNothing(t *testing.T) {
	for _, scheme := range []string{"imap", "pop3"} {
		box := dovecot(t).NewMailbox(t)
		l := adaptertest.NewLocation(t, setup(box.Connection(scheme, ", cleartext: true"), ", after: leave"))
		for _, text := range []string{"before", "after"} {
			box.Rebuild()
			box.Add(mailOf(attached("a.csv", text)))
			l.Drain()
		}
		adaptertest.Equal(t, scheme, l.Bodies(), "before", "after")
		if receipts, _ := l.Receipts(t.Context()); len(receipts) != 1 {
			t.Errorf("receipts: %v", receipts)
		}
	}
}

func TestEveryAttachmentThatMatchesArrivesUnchanged(t *testing.T) {
	for _, scheme := range []string{"imaps", "pop3s"} {
		box := dovecot(t).NewMailbox(t)
		box.Add(mailOf(
			"Content-Type: text/plain\r\n\r\nSee attached.",
			attached("=?utf-8?b?"+base64.StdEncoding.EncodeToString([]byte("März.CSV"))+"?=", "word"),
			"Content-Type: text/csv; charset=windows-1252\r\nContent-Disposition: inline;\r\n filename*0*=utf-8''%C3%A9t;\r\n filename*1*=%C3%A9.csv\r\n"+
				"Content-Transfer-Encoding: quoted-printable\r\n\r\ncaf=E9\r\nb",
			"Content-Type: application/octet-stream; name=two words.csv\r\n\r\n.dot\r\n..\r\nend",
			"Content-Type: text/csv\r\nContent-Disposition: attachment; filename*=iso-8859-1''%FC.csv\r\n\r\nlatin",
			attached("logo.png", "no"), attached(`../../up.csv`, "up"),
			"Content-Type: message/rfc822\r\n\r\n"+strings.NewReplacer("boundary=b", "boundary=c", "--b", "--c").Replace(mailOf(attached("inner.csv", "forwarded"))),
		))
		box.Add(mailOf(attached("other.pdf", "no")))
		l := adaptertest.NewLocation(t, setup(box.Connection(scheme, ""), ", mask: '*.csv'"))
		l.Drain()
		adaptertest.Equal(t, "names", property(l, message.ReceivedFileName), "März.CSV", "été.csv", "two words.csv", "ü.csv", "up.csv", "inner.csv")
		adaptertest.Equal(t, "bodies", l.Bodies(), "word", "caf\xe9\r\nb", ".dot\r\n..\r\nend", "latin", "up", "forwarded")
		adaptertest.Equal(t, "headers", []string{property(l, "POP3.From")[0], property(l, "POP3.Subject")[0], property(l, "POP3.Date")[0]},
			"zoe@example.com", "März", "2027-01-02T10:00:00+01:00")
		if left := l.Drain().Left; len(left) != 1 || !strings.Contains(left[0].Name, "März") || !strings.Contains(left[0].Reason, "*.csv") || box.Count("") != 1 {
			t.Errorf("left: %v", left)
		}
	}
}

func TestBrokenMailArrivesWithItsCauseAndLargeMailStays(t *testing.T) {
	box := dovecot(t).NewMailbox(t)
	box.Add(strings.TrimSuffix(mailOf("Content-Type: text/csv; name=a.csv\r\n\r\nhalf a fi"), "\r\n--b--\r\n"))
	box.Add(mailOf(attached("b.csv", "text") + "!?"))
	box.Add(mailOf(attached("c.csv", strings.Repeat("x", 5000))))
	box.Add(mailOf(attached("d.csv", "sound")))
	l := adaptertest.NewLocation(t, setup(box.Connection("imaps", ""), ", max_size: 4KiB, archive: Done"))
	left, causes := l.Drain().Left, property(l, message.Fault)
	if len(causes) != 3 || !strings.Contains(causes[0], "ends before") || !strings.Contains(causes[1], "b.csv") || causes[2] != "" {
		t.Errorf("causes: %q", causes)
	}
	if len(left) != 1 || !strings.Contains(left[0].Reason, "max_size") || box.Count("") != 1 || box.Count("Done") != 3 {
		t.Errorf("left: %v", left)
	}
}

func TestTheTextOrTheWholeMailCanBeTaken(t *testing.T) {
	mail := mailOf("Content-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\ncaf=E9", attached("a.csv", "no"))
	for take, want := range map[string]string{"body": "café", "mail": mail} {
		box := dovecot(t).NewMailbox(t)
		box.Add(mail)
		l := adaptertest.NewLocation(t, setup(box.Connection("pop3s", ""), ", take: "+take))
		l.Drain()
		adaptertest.Equal(t, take, l.Bodies(), want)
	}
}

func TestReadingGoesOnAfterATokenHasExpired(t *testing.T) {
	for _, scheme := range []string{"imaps", "pop3s"} {
		box := dovecot(t).NewMailbox(t)
		l := adaptertest.NewLocation(t, setup(box.Connection(scheme,
			fmt.Sprintf(", token_url: '%s/token', user: %s, password: client-secret, account: %[2]s", tokens.url, box.User)), ""))
		box.Add(mailOf(attached("a", "first")))
		l.Drain()
		tokens.tokens.Clear()
		box.Add(mailOf(attached("a", "second")))
		if _, err := l.Poll(); fault.Of(err) != fault.Unreachable {
			t.Fatalf("with the old token: %v", err)
		}
		l.Drain()
		adaptertest.Equal(t, scheme, l.Bodies(), "first", "second")
	}
}

func TestAWrongPasswordOrAnUnknownCertificateStopsTheLogin(t *testing.T) {
	box := dovecot(t).NewMailbox(t)
	for _, scheme := range []string{"imap", "pop3"} {
		if _, err := adaptertest.NewLocation(t, setup(box.Connection(scheme, ", user: a, password: wrong"), "")).Poll(); fault.Of(err) != fault.Refused {
			t.Errorf("%s: %v", scheme, err)
		}
		untrusted := strings.Replace(box.Connection(scheme, ""), dovecot(t).Certificate.File, testserver.NewCertificate(t).File, 1)
		if _, err := adaptertest.NewLocation(t, setup(untrusted, "")).Poll(); fault.Of(err) != fault.Unreachable || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("%s: %v", scheme, err)
		}
	}
}
