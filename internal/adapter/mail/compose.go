package mail

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"mime"
	netmail "net/mail"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	gomessage "github.com/emersion/go-message"
	gomail "github.com/emersion/go-message/mail"

	"trestle/internal/expr"
	"trestle/internal/message"
)

// letter is a mail whose templates are filled in, so that writing it can fail only with the store or the server.
type letter struct {
	from        string
	recipients  []string
	header      gomail.Header
	text        io.Reader
	textType    string
	attachments []attachment
}

type attachment struct {
	name, contentType string
	body              message.Body
}

func (d *Destination) compose(m *message.Message) (*letter, error) {
	l := &letter{textType: "text/plain"}
	if err := d.address(l, m); err != nil {
		return nil, err
	}
	subject, err := d.Subject.Text(m)
	if err != nil {
		return nil, fmt.Errorf("subject: %w", err)
	}
	l.header.SetSubject(strings.Join(strings.FieldsFunc(subject, unicode.IsControl), " "))
	l.header.SetDate(time.Now())
	l.header.SetMessageID(m.ID.String() + l.from[strings.LastIndex(l.from, "@"):])
	l.header.Set("Auto-Submitted", "auto-generated") // so that no out-of-office reply comes back
	if err := d.fillText(l, m); err != nil {
		return nil, err
	}
	if d.Attach != nil {
		name, err := d.Attach.Text(m)
		if err != nil {
			return nil, fmt.Errorf("attach: %w", err)
		}
		l.attachments = append(l.attachments, attachment{name, m.MediaType(), m.Body})
	}
	for i := 0; d.Parts && i < len(m.Parts); i++ {
		l.attachments = append(l.attachments, attachment{m.Parts[i].Name, "application/octet-stream", m.Parts[i].Body})
	}
	return l, nil
}

func (d *Destination) address(l *letter, m *message.Message) error {
	for _, field := range []struct {
		name     string
		template expr.Template
	}{{"From", d.From}, {"To", d.To}, {"Cc", d.CC}, {"Bcc", d.BCC}, {"Reply-To", d.ReplyTo}} {
		text, err := field.template.Text(m)
		var list []*netmail.Address
		if err == nil {
			list, err = parseAddresses(text)
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", field.name, err)
		case field.name == "From" && len(list) != 1:
			return fmt.Errorf("from: %q must be one address", text)
		case field.name == "From":
			l.from = list[0].Address
		case field.name != "Reply-To":
			for _, recipient := range list {
				if !slices.Contains(l.recipients, recipient.Address) {
					l.recipients = append(l.recipients, recipient.Address)
				}
			}
		}
		if field.name != "Bcc" {
			l.header.SetAddressList(field.name, list)
		}
	}
	if l.recipients == nil {
		return errors.New("the mail has no recipient")
	}
	return nil
}

// parseAddresses also takes the semicolons that Outlook and BizTalk put between addresses.
func parseAddresses(text string) ([]*netmail.Address, error) {
	list := strings.Trim(strings.ReplaceAll(text, ";", ","), ", \t\r\n")
	if list == "" {
		return nil, nil
	}
	addresses, err := netmail.ParseAddressList(list)
	if err != nil || slices.ContainsFunc(addresses, func(a *netmail.Address) bool { return strings.ContainsAny(a.Address, " <>\t") }) {
		return nil, fmt.Errorf("%.200q is not a list of mail addresses", text)
	}
	return addresses, nil
}

func (d *Destination) fillText(l *letter, m *message.Message) (err error) {
	var text string
	switch {
	case d.HTML != nil:
		l.textType = "text/html"
		text, err = d.HTML.Escaped(m, func(value string) (string, error) { return html.EscapeString(value), nil })
	case d.Text != nil:
		text, err = d.Text.Text(m)
	case d.Attach == nil:
		data, err := m.Body.Bytes()
		if l.text = bytes.NewReader(data); err == nil && !utf8.Valid(data) {
			err = errors.New("the body is not UTF-8 text: give it a file name with `attach`")
		}
		return err
	}
	if l.text = strings.NewReader(text); err != nil {
		return fmt.Errorf("the text: %w", err)
	}
	return nil
}

func (l *letter) write(to io.Writer) error {
	var header gomessage.Header
	if l.attachments == nil {
		header = l.header.Header
	}
	header.SetContentType(l.textType, map[string]string{"charset": "utf-8"})
	header.Set("Content-Transfer-Encoding", "quoted-printable")
	if l.attachments == nil {
		return writePart(func(h gomessage.Header) (*gomessage.Writer, error) { return gomessage.CreateWriter(to, h) }, header, l.text)
	}
	l.header.SetContentType("multipart/mixed", nil)
	mixed, err := gomessage.CreateWriter(to, l.header.Header)
	if err == nil {
		err = writePart(mixed.CreatePart, header, l.text)
	}
	for i := 0; err == nil && i < len(l.attachments); i++ {
		err = writePart(mixed.CreatePart, l.attachments[i].header(), l.attachments[i].body.Open())
	}
	if err != nil {
		return err
	}
	return mixed.Close()
}

func (a *attachment) header() (h gomessage.Header) {
	kind, _, _ := mime.ParseMediaType(a.contentType)
	if strings.HasPrefix(kind, "multipart/") || strings.HasPrefix(kind, "message/") { // these may not be sent in base64
		kind = ""
	}
	h.SetContentType(cmp.Or(kind, "application/octet-stream"), nil)
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	h.Set("Content-Transfer-Encoding", "base64")
	return h
}

func writePart(create func(gomessage.Header) (*gomessage.Writer, error), header gomessage.Header, content io.Reader) error {
	w, err := create(header)
	if err == nil {
		_, err = io.Copy(w, content)
	}
	if err != nil {
		return err
	}
	return w.Close()
}
