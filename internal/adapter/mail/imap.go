package mail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

type imapBox struct {
	*line
	client          *imapclient.Client
	folder, archive string
	readOnly        bool
}

func (b *imapBox) open(ctx context.Context, c *conn.Connection) error {
	token, err := tokenFor(ctx, c)
	if err != nil {
		return err
	}
	if b.upgrade == nil {
		b.client = imapclient.New(b.Conn, nil)
	} else if b.client, err = imapclient.NewStartTLS(b.Conn, &imapclient.Options{TLSConfig: b.upgrade}); err != nil {
		return noTLS(err)
	}
	if err = b.client.WaitGreeting(); err != nil {
		return fault.Unreachable.Wrap(err)
	}
	if token != nil {
		err = b.client.Authenticate(token)
	} else {
		err = b.client.Login(c.Login()).Wait()
	}
	if answer, ok := errors.AsType[*imap.Error](err); ok && answer.Code != imap.ResponseCodeUnavailable {
		return refusal(token, err)
	}
	return fault.Unreachable.Wrap(err)
}

func (b *imapBox) list() ([]item, error) {
	folder, err := b.client.Select(b.folder, &imap.SelectOptions{ReadOnly: b.readOnly}).Wait()
	if err != nil {
		return nil, fmt.Errorf("opening the folder %s: %w", b.folder, err)
	} else if folder.NumMessages == 0 {
		return nil, nil
	}
	found, err := b.client.Fetch(imap.UIDSet{{Start: 1}}, &imap.FetchOptions{UID: true, Flags: true, RFC822Size: true}).Collect()
	var items []item
	for _, m := range found {
		if !slices.Contains(m.Flags, imap.FlagDeleted) {
			items = append(items, item{id: fmt.Sprint(folder.UIDValidity, ".", m.UID), number: uint32(m.UID), size: m.RFC822Size})
		}
	}
	return items, err
}

func (b *imapBox) fetch(mail item, limit int64) (data []byte, err error) {
	command := b.client.Fetch(imap.UIDSetNum(imap.UID(mail.number)), &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{{Peek: true}}})
	for m := command.Next(); m != nil; m = command.Next() {
		for part := m.Next(); part != nil; part = m.Next() {
			if section, ok := part.(imapclient.FetchItemDataBodySection); ok && section.Literal != nil {
				data, err = io.ReadAll(io.LimitReader(section.Literal, limit+1))
			}
		}
	}
	// The command fails if the connection ended before the whole mail had come.
	return data, errors.Join(err, command.Close())
}

func (b *imapBox) remove(items []item) error {
	var uids imap.UIDSet
	for _, mail := range items {
		uids.AddNum(imap.UID(mail.number))
	}
	if b.archive != "" {
		_ = b.client.Create(b.archive, nil).Wait() // it mostly exists, and otherwise the next command says why not
		if b.client.Caps().Has(imap.CapMove) {
			_, err := b.client.Move(uids, b.archive).Wait()
			return err
		}
		// The client's own substitute for MOVE deletes without waiting to hear that the copy was made.
		if _, err := b.client.Copy(uids, b.archive).Wait(); err != nil {
			return err
		}
	}
	err := b.client.Store(uids, &imap.StoreFlags{Op: imap.StoreFlagsAdd, Silent: true, Flags: []imap.Flag{imap.FlagDeleted}}, nil).Close()
	if err != nil || !b.client.Caps().Has(imap.CapUIDPlus) { // a plain EXPUNGE would also purge what other people have marked
		return err
	}
	return b.client.UIDExpunge(uids).Close()
}

func (b *imapBox) close() {
	if b.client != nil {
		_ = b.client.Logout().Wait() // a courtesy
		_ = b.client.Close()
	}
	b.hangUp()
}

// refusedByServer tells a command that the server turned down from a connection that failed.
func refusedByServer(err error) bool {
	_, byIMAP := errors.AsType[*imap.Error](err)
	_, byPOP3 := errors.AsType[pop3Error](err)
	return byIMAP || byPOP3
}
