package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
)

// Destination declares sending mail.
type Destination struct {
	To         expr.Template  `key:"mail" required:"true" help:"Mails each message to these addresses, with commas or semicolons between, at least once. Its Message-ID holds the message's id."`
	Connection string         `key:"connection" required:"true" help:"An smtp or smtps connection."`
	From       expr.Template  `key:"from" required:"true" help:"The sender's address."`
	CC         expr.Template  `key:"cc" help:"Further recipients."`
	BCC        expr.Template  `key:"bcc" help:"Recipients whom the mail does not name."`
	ReplyTo    expr.Template  `key:"reply_to" help:"Where answers should go."`
	Subject    expr.Template  `key:"subject" help:"The subject."`
	Text       *expr.Template `key:"text" help:"The mail's text. Without text, html or attach, that is the message's body."`
	HTML       *expr.Template `key:"html" help:"The mail's text as HTML. Values in it are escaped."`
	Attach     *expr.Template `key:"attach" help:"Attach the message's body under this file name."`
	Parts      bool           `key:"parts" help:"Attach the message's further parts, each under its name."`
}

// Build implements adapter.DestinationSettings.
func (d *Destination) Build(env *adapter.Env) (adapter.Destination, error) {
	if d.Text != nil && d.HTML != nil {
		return nil, errors.New("give either text or html")
	}
	for key, template := range map[string]expr.Template{"mail": d.To, "from": d.From, "cc": d.CC, "bcc": d.BCC, "reply_to": d.ReplyTo} {
		if text, constant := template.Constant(); constant {
			if _, err := parseAddresses(text); err != nil {
				return nil, setting.Wrong(key, err)
			}
		}
	}
	c, err := connection(env.Connections, d.Connection, "smtp", "smtps")
	return &sender{d, c}, setting.Wrong("connection", err)
}

type sender struct {
	*Destination
	c *conn.Connection
}

func (s *sender) Address() string { return s.c.Address() }
func (s *sender) Close() error    { return nil }

// Limit bounds what a crash can make the port send again, and stays below what servers take in one session.
func (s *sender) Limit() int { return 20 }

func (s *sender) Check(ctx context.Context) error {
	return s.session(ctx, func(*smtp.Client) {})
}

func (s *sender) session(ctx context.Context, work func(*smtp.Client)) error {
	var socket *line
	var client *smtp.Client
	err := s.c.SignIn(func() (err error) {
		if socket, err = dial(ctx, s.c); err == nil {
			client, err = s.greet(ctx, socket)
		}
		return err
	})
	if socket != nil {
		defer socket.hangUp()
	}
	if err == nil {
		work(client)
		_ = client.Quit() // every mail has had its answer
	}
	return err
}

func (s *sender) greet(ctx context.Context, socket *line) (client *smtp.Client, err error) {
	if socket.upgrade == nil {
		client = smtp.NewClient(socket)
	} else if client, err = smtp.NewClientStartTLS(socket, socket.upgrade); err != nil {
		return nil, noTLS(err)
	}
	host, _ := os.Hostname()
	if err := client.Hello(cmp.Or(host, "localhost")); err != nil {
		return nil, fault.Unreachable.Wrap(err)
	}
	token, err := tokenFor(ctx, s.c)
	switch user, password := s.c.Login(); {
	case err != nil:
		return nil, err
	case token != nil:
		err = client.Auth(token)
	case user != "" && client.SupportsAuth(sasl.Plain):
		err = client.Auth(sasl.NewPlainClient("", user, password))
	case user != "":
		err = client.Auth(sasl.NewLoginClient(user, password))
	}
	if answer, ok := errors.AsType[*smtp.SMTPError](err); ok && !answer.Temporary() {
		return nil, refusal(token, err)
	}
	return client, fault.Unreachable.Wrap(err)
}

func (s *sender) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	return s.session(ctx, func(client *smtp.Client) {
		usable := true
		for i, m := range attempt.Messages {
			if !usable {
				attempt.Errors[i] = adapter.ErrNotTried
			} else if err := s.send(client, m); err != nil {
				usable = attempt.Fail(i, err) && client.Reset() == nil
			}
		}
	})
}

// send mails to all the recipients or to none, so that a retry repeats the mail for nobody.
func (s *sender) send(client *smtp.Client, m *message.Message) error {
	l, err := s.compose(m)
	if fault.Of(err).Waits() {
		return err
	} else if err != nil {
		return fault.Permanent.Wrap(err)
	}
	international, _ := client.Extension("SMTPUTF8")
	international = international && strings.ContainsFunc(l.from+strings.Join(l.recipients, ""), func(r rune) bool { return r > '~' })
	if err := client.Mail(l.from, &smtp.MailOptions{UTF8: international}); err != nil {
		return judge("the sender "+l.from, err, fault.Unreachable)
	}
	for _, recipient := range l.recipients {
		if err := client.Rcpt(recipient, nil); err != nil {
			return judge("the recipient "+recipient, err, fault.Unreachable)
		}
	}
	data, err := client.Data()
	if err != nil {
		return judge("the mail", err, fault.Unreachable)
	}
	if err := l.write(data); err != nil {
		_ = client.Close() // any further command would end the text, and so send half a mail
		return fmt.Errorf("writing the mail: %w", err)
	}
	return judge("the mail", data.Close(), fault.Unknown)
}

// judge marks an error by the server's answer or, if none came, as unanswered.
func judge(what string, err error, unanswered fault.Class) error {
	const closing, needsLogin = 421, 530
	if err == nil {
		return nil
	}
	answer, answered := errors.AsType[*smtp.SMTPError](err)
	switch err = fmt.Errorf("%s: %w", what, err); {
	case !answered:
		return unanswered.Wrap(err)
	case answer.Code == closing:
		return fault.Unreachable.Wrap(err)
	case answer.Code == needsLogin:
		return fault.Refused.Wrap(err)
	case answer.Temporary():
		return err
	}
	return fault.Permanent.Wrap(err)
}
