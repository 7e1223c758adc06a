package mail

import (
	"crypto/tls"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

type posted struct{ recipients, data string }

type postOffice struct {
	connection string
	mu         sync.Mutex
	mails      []posted
}

type counter struct {
	office     *postOffice
	conn       *smtp.Conn
	recipients []string
}

func (*counter) AuthMechanisms() []string             { return []string{sasl.Plain} }
func (*counter) Mail(string, *smtp.MailOptions) error { return nil }
func (*counter) Logout() error                        { return nil }
func (c *counter) Reset()                             { c.recipients = nil }

func (*counter) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, _, password string) error {
		if password != "smtp-secret" {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (c *counter) Rcpt(to string, _ *smtp.RcptOptions) error {
	if code := map[string]int{"nobody@example.com": 550, "full@example.com": 452}[to]; code != 0 {
		return &smtp.SMTPError{Code: code, Message: "no"}
	}
	c.recipients = append(c.recipients, to)
	return nil
}

func (c *counter) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	c.office.mu.Lock()
	defer c.office.mu.Unlock()
	if c.office.mails = append(c.office.mails, posted{strings.Join(c.recipients, " "), string(data)}); c.recipients[0] == "silent@example.com" {
		return c.conn.Conn().Close()
	}
	return err
}

func newPostOffice(t *testing.T, secure bool) *postOffice {
	office, listener, certificate := new(postOffice), testserver.Listen(t), testserver.NewCertificate(t)
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &counter{office: office, conn: c}, nil }))
	if server.AllowInsecureAuth = !secure; secure {
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate.TLS}}
	}
	go func() { _ = server.Serve(listener) }()
	office.connection = "c: {url: 'smtp://" + listener.Addr().String() + "', trust: '" + certificate.File + "', user: u, password: smtp-secret}"
	return office
}

func (o *postOffice) setup(more string) adaptertest.Setup {
	return adaptertest.Setup{Connections: o.connection, Kind: &Destination{}, Entry: "{mail: '{{ To }}', connection: c, from: Us <us@example.com>" + more + "}"}
}

func (o *postOffice) all() []posted {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.mails
}

func read(mail posted, take string) []part {
	parts, _ := (&location{Source: &Source{Take: take}, matches: func(string) bool { return true }}).split([]byte(mail.data))
	return parts
}

func TestSMTPConforms(t *testing.T) {
	adaptertest.Destination(t, func(t *testing.T) adaptertest.DestinationRig {
		office := newPostOffice(t, true)
		return adaptertest.DestinationRig{
			Setup: office.setup(""), InOrder: true,
			Message: func(text string) *message.Message { return adaptertest.Message(text, "To", "a@example.com") },
			Bad:     func() *message.Message { return adaptertest.Message("bad", "To", "a@example.com; nobody@example.com") },
			Arrived: func() (texts []string) {
				for _, mail := range office.all() {
					texts = append(texts, strings.TrimSpace(string(read(mail, "body")[0].Data)))
				}
				return texts
			},
		}
	})
}

func TestValuesInAMailStayText(t *testing.T) {
	office := newPostOffice(t, true)
	m := adaptertest.Message("a\n\xff\x00.\r\n", "To", "a@example.com;b@example.com;", "Name", "<Zoë>\r\nBcc: spy@example.com")
	adaptertest.NewPort(t, office.setup(", bcc: hidden@example.com, subject: 'For {{ Name }}', html: '<b>{{ Name }}</b>', attach: März.csv")).MustSend(m)
	mail := office.all()[0]
	file := read(mail, "attachments")[0]
	subject, _ := file.Properties.Get("POP3.Subject")
	adaptertest.Equal(t, "mail", []string{mail.recipients, subject.Text, file.Name, string(file.Data), string(read(mail, "body")[0].Data)},
		"a@example.com b@example.com hidden@example.com", "For <Zoë> Bcc: spy@example.com", "März.csv", "a\n\xff\x00.\r\n", "<b>&lt;Zoë&gt;\r\nBcc: spy@example.com</b>")
	if strings.Contains(mail.data, "hidden@") || !strings.Contains(mail.data, "<"+m.ID.String()+"@example.com>") {
		t.Error(mail.data)
	}
}

func TestTheServersAnswerDecidesWhatHappensNext(t *testing.T) {
	port := adaptertest.NewPort(t, newPostOffice(t, true).setup(""))
	for to, want := range map[string]fault.Class{
		"nobody@example.com": fault.Permanent, "full@example.com": fault.Passing, "silent@example.com": fault.Unknown, "a@example.com>\r\nRSET": fault.Permanent,
	} {
		if results := port.Send(adaptertest.Message("a", "To", to), adaptertest.Message("b", "To", "b@example.com")); results[0] == nil || fault.Of(results[0]) != want || results[1] != nil {
			t.Errorf("%q: %v", to, results)
		}
	}
}

func TestNothingIsSentWithoutTLSUnlessTheConnectionSaysSo(t *testing.T) {
	office, m := newPostOffice(t, false), adaptertest.Message("a", "To", "a@example.com")
	if _, err := adaptertest.NewPort(t, office.setup("")).Try(m); fault.Of(err) != fault.Unreachable || !strings.Contains(err.Error(), "cleartext") {
		t.Fatal(err)
	}
	office.connection = strings.Replace(office.connection, "user:", "cleartext: true, user:", 1)
	adaptertest.NewPort(t, office.setup("")).MustSend(m)
	office.connection = strings.Replace(office.connection, "smtp-secret", "wrong", 1)
	if _, err := adaptertest.NewPort(t, office.setup("")).Try(m); fault.Of(err) != fault.Refused || len(office.all()) != 1 {
		t.Fatal(err)
	}
}
