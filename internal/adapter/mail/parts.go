package mail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"regexp"
	"strings"
	"time"
	"unicode"

	gomail "github.com/emersion/go-message/mail"
	"github.com/jhillyerd/enmime/v2"

	"trestle/internal/adapter"
	"trestle/internal/charset"
	"trestle/internal/message"
)

const (
	maxParts    = 1000
	maxForwards = 5 // mails inside mails
)

// part is something to take from a mail.
type part struct {
	*adapter.Arrival
	number string // its place in the mail, whatever the mask
}

// parse leaves contents raw, because the parser would otherwise guess at the character set of a text attachment and change its bytes.
func parse(data []byte) (*enmime.Part, error) {
	return enmime.NewParser(enmime.RawContent(true), enmime.MaxMIMEParts(maxParts)).ReadParts(bytes.NewReader(data))
}

// split returns what arrives of a mail or, if that is nothing, what to tell the operator. A mail that cannot be read arrives whole, to be suspended.
func (l *location) split(data []byte) (parts []part, left adapter.Left) {
	whole := &adapter.Arrival{Name: "mail", Data: data, ContentType: "message/rfc822"}
	root, err := parse(data)
	if err == nil {
		whole.Properties = describe(root)
		from, _ := whole.Properties.Get("POP3.From")
		subject, _ := whole.Properties.Get("POP3.Subject")
		whole.Name = fmt.Sprintf("mail %.80q from %.80s", subject.Text, from.Text)
	}
	left = adapter.Left{Name: whole.Name, Reason: "it has no text", Fault: true}
	switch {
	case l.Take == "mail":
		return []part{{whole, "mail"}}, left
	case err == nil && l.Take == "body":
		parts, err = textOf(root, whole)
	case err == nil:
		left.Reason = "it has no attachment that matches " + strings.Join(l.Mask, ", ")
		parts, err = l.attachments(root, whole, "")
	}
	if err != nil {
		whole.Properties = whole.Properties.With(message.Fault, fmt.Sprintf("the mail cannot be read: %.300s", err))
		return []part{{whole, "mail"}}, left
	}
	return parts, left
}

func describe(root *enmime.Part) (properties message.Properties) {
	add := func(name, text string) {
		if text != "" {
			properties = properties.With(name, strings.ToValidUTF8(text, "\uFFFD"))
		}
	}
	for _, field := range []string{"From", "To", "CC", "Reply-To"} {
		var addresses []string
		list, _ := enmime.ParseAddressList(root.Header.Get(field))
		for _, address := range list {
			addresses = append(addresses, address.Address)
		}
		add("POP3."+strings.ReplaceAll(field, "-", ""), cmp.Or(strings.Join(addresses, ", "), root.Header.Get(field)))
	}
	add("POP3.Subject", enmime.DecodeRFC2047(root.Header.Get("Subject")))
	var header gomail.Header
	header.Set("Date", root.Header.Get("Date"))
	if date, err := header.Date(); err == nil && !date.IsZero() {
		properties = append(properties, message.Property{Name: "POP3.Date", Value: message.Value{Kind: message.Time, Text: date.Format(time.RFC3339)}})
	}
	return properties
}

// attachments finds every part with a matching name, whatever its type or disposition, also in mail that was forwarded.
func (l *location) attachments(root *enmime.Part, whole *adapter.Arrival, within string) (parts []part, _ error) {
	for i, p := range root.DepthMatchAll(func(*enmime.Part) bool { return true }) {
		name, number := fileName(p), fmt.Sprint(within, "/", i)
		wanted := p.FirstChild == nil && (name != "" || p.Disposition == "attachment") && l.matches(name)
		if !wanted && p.ContentType != "message/rfc822" {
			continue
		}
		data, err := content(p)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(name, "a part"), err)
		}
		if wanted {
			arrival := &adapter.Arrival{Name: cmp.Or(name, whole.Name), Data: data, ContentType: p.ContentType, Properties: whole.Properties}
			if p.Charset != "" {
				arrival.ContentType = mime.FormatMediaType(p.ContentType, map[string]string{"charset": p.Charset})
			}
			if name != "" {
				arrival.Properties = arrival.Properties.With(message.ReceivedFileName, name).With("MIME.FileName", name)
			}
			parts = append(parts, part{arrival, number})
			continue
		}
		inner, err := l.forwarded(data, whole, number)
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

func (l *location) forwarded(data []byte, whole *adapter.Arrival, number string) ([]part, error) {
	if strings.Count(number, "/") > maxForwards {
		return nil, fmt.Errorf("it holds mail within mail more than %d deep", maxForwards)
	}
	root, err := parse(data)
	if err != nil {
		return nil, err
	}
	return l.attachments(root, whole, number)
}

// fileName is a part's name without any folder that its sender put before it.
func fileName(p *enmime.Part) string {
	name := cmp.Or(extendedName(p.Header.Get("Content-Disposition")), p.FileName, extendedName(p.Header.Get("Content-Type")))
	return strings.TrimSpace(strings.ToValidUTF8(name[strings.LastIndexAny(name, `/\`)+1:], "\uFFFD"))
}

var extendedStart = regexp.MustCompile(`(?i)(name\*(?:0\*)?="?)([\w-]+)'`)

// extendedName reads a name in the encoding of RFC 2231, of which package mime drops any that does not claim to be UTF-8.
func extendedName(header string) string {
	found := extendedStart.FindStringSubmatch(header)
	if found == nil {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(extendedStart.ReplaceAllString(header, "${1}utf-8'"))
	name, _ := charset.Decode([]byte(cmp.Or(parameters["filename"], parameters["name"])), found[2])
	return string(name)
}

// textOf returns the plain text, or else the HTML, as UTF-8.
func textOf(root *enmime.Part, whole *adapter.Arrival) ([]part, error) {
	for _, kind := range []string{"text/plain", "text/html", "text/xml", "application/xml", "application/json"} {
		p := root.DepthMatchFirst(func(p *enmime.Part) bool {
			return cmp.Or(p.ContentType, "text/plain") == kind && p.FileName == "" && p.Disposition != "attachment"
		})
		if p == nil {
			continue
		}
		data, err := content(p)
		// XML names its own encoding, and text that claims to be ASCII is often UTF-8.
		if err == nil && p.Charset != "" && !strings.EqualFold(p.Charset, "us-ascii") && !strings.HasSuffix(kind, "xml") {
			data, err = charset.Decode(data, p.Charset)
		}
		return []part{{&adapter.Arrival{Name: whole.Name, Data: data, ContentType: kind, Properties: whole.Properties}, "body"}}, err
	}
	return nil, nil
}

func content(p *enmime.Part) ([]byte, error) {
	for around := p; around != nil; around = around.Parent {
		for _, flaw := range around.Errors {
			if flaw.Name == enmime.ErrorMissingBoundary {
				return nil, errors.New("the mail ends before its last part does")
			}
		}
	}
	switch encoding := strings.ToLower(strings.TrimSpace(p.Header.Get("Content-Transfer-Encoding"))); encoding {
	case "base64":
		text := bytes.TrimRight(bytes.Map(dropSpace, p.Content), "=")
		return base64.RawStdEncoding.AppendDecode(nil, text)
	case "quoted-printable":
		return io.ReadAll(quotedprintable.NewReader(bytes.NewReader(p.Content)))
	case "", "7bit", "8bit", "binary":
		return p.Content, nil
	default:
		return nil, fmt.Errorf("the transfer encoding %q is not supported", encoding)
	}
}

func dropSpace(r rune) rune {
	if unicode.IsSpace(r) {
		return -1
	}
	return r
}
