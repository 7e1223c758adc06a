package mail

import (
	"context"
	"errors"
	"strings"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files"
	"trestle/internal/conn"
	"trestle/internal/setting"
)

// Source declares a mail location.
type Source struct {
	Folder     string        `key:"mail" required:"true" help:"Takes the mail in this folder of a mailbox, exactly once. POP3 has only INBOX. Messages get POP3.From, POP3.To, POP3.CC, POP3.ReplyTo, POP3.Subject and POP3.Date, and attachments FILE.ReceivedFileName."`
	Connection string        `key:"connection" required:"true" help:"An imaps, imap, pop3s or pop3 connection."`
	Take       string        `key:"take" default:"attachments" oneof:"attachments body mail" help:"What arrives: each attachment that matches the mask, the mail's text, or the whole mail as it was sent. A mail that has no such part stays, and status names it."`
	Mask       []string      `key:"mask" default:"*" help:"Which attachments to take. * and ? are wildcards; a mask matches the whole name, in any letter case."`
	After      string        `key:"after" default:"delete" oneof:"delete move leave" help:"What becomes of a mail once it is stored. One that is left is not taken again."`
	Archive    string        `key:"archive" help:"IMAP: the folder that mail is moved to. Giving it implies after: move."`
	Every      time.Duration `key:"every" default:"1m" help:"The time between looks."`
	MaxSize    setting.Size  `key:"max_size" default:"100MiB" help:"A larger mail stays, and status names it."`
}

// Build implements adapter.SourceSettings.
func (s *Source) Build(env *adapter.Env) (adapter.Source, error) {
	c, err := connection(env.Connections, s.Connection, "imaps", "imap", "pop3s", "pop3")
	if err != nil {
		return nil, setting.Wrong("connection", err)
	}
	l := &location{Source: s, c: c, pop3: c.URL != nil && strings.HasPrefix(c.URL.Scheme, "pop3"), passed: map[string]adapter.Left{}}
	switch {
	case l.pop3 && (s.Archive != "" || !strings.EqualFold(s.Folder, "INBOX")):
		return nil, errors.New("POP3 has no folders: write `mail: INBOX`, and no archive")
	case s.After == "move" && s.Archive == "":
		return nil, setting.Wrong("after", errors.New("move needs `archive`"))
	case s.Archive != "" && (s.After == "leave" || strings.EqualFold(s.Archive, s.Folder)):
		return nil, setting.Wrong("archive", errors.New("it must be another folder, and mail cannot be both moved and left"))
	case s.Every <= 0:
		return nil, setting.Wrong("every", errors.New("it must be longer than nothing"))
	}
	l.matches, err = files.Matcher(s.Mask)
	return l, setting.Wrong("mask", err)
}

type location struct {
	*Source
	c       *conn.Connection
	pop3    bool
	matches func(name string) bool
	passed  map[string]adapter.Left // by id: mail that was read and holds nothing to take
}

// item is a mail in a listing.
type item struct {
	id     string // lasts between sessions, and has no space
	number uint32 // what this session's commands call it
	size   int64
}

// mailbox is one session with a server.
type mailbox interface {
	open(ctx context.Context, c *conn.Connection) error
	list() ([]item, error)
	// fetch returns more than limit bytes of a mail that is larger, and nil for one that has gone.
	fetch(mail item, limit int64) ([]byte, error)
	// remove is the last call before close.
	remove(items []item) error
	close()
}

func (l *location) Address() string {
	if l.c.Settings.Account != "" {
		return l.c.Address() + "/" + l.c.Settings.Account + "/" + l.Folder
	}
	return l.c.Address() + "/" + l.Folder
}

func (l *location) Close() error {
	clear(l.passed)
	return nil
}

func (l *location) Check(ctx context.Context) error {
	return l.visit(ctx, func(mailbox, []item) error { return nil })
}

func (l *location) visit(ctx context.Context, work func(mailbox, []item) error) error {
	var box mailbox
	err := l.c.SignIn(func() error {
		socket, err := dial(ctx, l.c)
		if err != nil {
			return err
		}
		if box = (&pop3Box{line: socket}); !l.pop3 {
			box = &imapBox{line: socket, folder: l.Folder, archive: l.Archive, readOnly: l.After == "leave"}
		}
		return box.open(ctx, l.c)
	})
	if box != nil {
		defer box.close()
	}
	if err != nil {
		return err
	}
	items, err := box.list()
	if err != nil {
		return err
	}
	return work(box, items)
}
