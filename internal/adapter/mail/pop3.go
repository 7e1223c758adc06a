package mail

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// pop3Box speaks RFC 1939 itself: the Go libraries lack STLS and OAuth2, and net/textproto changes a mail's line ends.
type pop3Box struct {
	*line
	reader *bufio.Reader
}

// pop3Error is an answer other than +OK.
type pop3Error string

func (e pop3Error) Error() string { return string(e) }

func (b *pop3Box) answer() error {
	text, err := b.reader.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(text, []byte("+")) {
		return pop3Error(bytes.TrimSpace(text))
	} else if err == nil && !bytes.HasPrefix(text, []byte("+OK")) {
		return errContinue
	}
	return err
}

var errContinue = errors.New("the server expects more")

func (b *pop3Box) ask(command string) error {
	if strings.ContainsAny(command, "\r\n") {
		return pop3Error("a user name or password holds a line break")
	}
	if _, err := io.WriteString(b.Conn, command+"\r\n"); err != nil {
		return err
	}
	return b.answer()
}

// askLines returns an answer of many lines, of which it keeps little more than limit bytes.
func (b *pop3Box) askLines(command string, limit int64) (data []byte, err error) {
	if err := b.ask(command); err != nil {
		return nil, err
	}
	for atStart := true; ; atStart = err == nil {
		var piece []byte
		if piece, err = b.reader.ReadSlice('\n'); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if atStart && piece[0] == '.' {
			if piece = piece[1:]; string(piece) == "\r\n" {
				return data, nil
			}
		}
		if int64(len(data)) <= limit {
			data = append(data, piece...)
		}
	}
}

func (b *pop3Box) open(ctx context.Context, c *conn.Connection) error {
	token, err := tokenFor(ctx, c)
	if err != nil {
		return err
	}
	b.reader = bufio.NewReaderSize(b.Conn, 32<<10)
	if err := b.answer(); err != nil {
		return fault.Unreachable.Wrap(err)
	}
	if b.upgrade != nil {
		if err := b.ask("STLS"); err != nil {
			return noTLS(err)
		}
		b.Conn = tls.Client(b.Conn, b.upgrade)
		b.reader.Reset(b.Conn)
	}
	if user, password := c.Login(); token != nil {
		err = b.authenticate(token)
	} else if err = b.ask("USER " + user); err == nil {
		err = b.ask("PASS " + password)
	}
	answer, refused := errors.AsType[pop3Error](err)
	for _, passing := range []string{"[IN-USE]", "[LOGIN-DELAY]", "[SYS/TEMP]"} {
		refused = refused && !strings.Contains(string(answer), passing)
	}
	if refused {
		return refusal(token, err)
	}
	return fault.Unreachable.Wrap(err)
}

// authenticate sends the token on a line of its own, as Microsoft 365 requires.
func (b *pop3Box) authenticate(token *xoauth2) error {
	mechanism, response, _ := token.Start()
	err := b.ask("AUTH " + mechanism)
	for _, next := range []string{base64.StdEncoding.EncodeToString(response), ""} {
		if errors.Is(err, errContinue) {
			err = b.ask(next)
		}
	}
	return err
}

func (b *pop3Box) list() ([]item, error) {
	const longestListing = 64 << 20
	ids, err := b.askLines("UIDL", longestListing)
	if err != nil {
		return nil, fmt.Errorf("UIDL: %w", err)
	}
	listing, err := b.askLines("LIST", longestListing)
	sizes := map[uint32]int64{}
	for text := range strings.Lines(string(listing)) {
		var mail item
		if _, err := fmt.Sscan(text, &mail.number, &mail.size); err == nil {
			sizes[mail.number] = mail.size
		}
	}
	var items []item
	for text := range strings.Lines(string(ids)) {
		var mail item
		if _, err := fmt.Sscan(text, &mail.number, &mail.id); err != nil {
			return nil, fmt.Errorf("UIDL gave the line %.80q", text)
		}
		mail.size = sizes[mail.number]
		items = append(items, mail)
	}
	return items, err
}

func (b *pop3Box) fetch(mail item, limit int64) ([]byte, error) {
	return b.askLines(fmt.Sprint("RETR ", mail.number), limit)
}

// remove ends the session, since only that makes a POP3 server delete.
func (b *pop3Box) remove(items []item) error {
	for _, mail := range items {
		if err := b.ask(fmt.Sprint("DELE ", mail.number)); err != nil {
			return err
		}
	}
	defer b.hangUp()
	return b.ask("QUIT")
}

func (b *pop3Box) close() {
	if b.reader != nil {
		_ = b.ask("QUIT") // it frees the mailbox sooner than hanging up does
	}
	b.hangUp()
}
