package testserver

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// MailPassword opens every mailbox of a MailServer.
const MailPassword = "mail-secret"

// MailServer is Dovecot. Ports has one for each of imap, imaps, pop3 and pop3s.
type MailServer struct {
	Ports       map[string]string
	Certificate Certificate
	home        string
}

// Dovecot starts a mail server that has a mailbox for any user. It asks introspect, a URL, about OAuth2 tokens (RFC 7662).
func Dovecot(t testing.TB, introspect string) *MailServer {
	t.Helper()
	program := Program(t, "dovecot", "apt-get install dovecot-imapd dovecot-pop3d")
	s := &MailServer{Ports: map[string]string{}, Certificate: NewCertificate(t), home: Folder(t)}
	user, group := serversAccount(t)
	var services strings.Builder
	for _, protocol := range []string{"imap", "pop3"} {
		s.Ports[protocol], s.Ports[protocol+"s"] = FreePort(t), FreePort(t)
		fmt.Fprintf(&services, "service %[1]s-login {\nchroot=\ninet_listener %[1]s {\nport=%[2]s\n}\ninet_listener %[1]ss {\nport=%[3]s\n}\n}\n",
			protocol, s.Ports[protocol], s.Ports[protocol+"s"])
	}
	oauth := WriteFile(t, s.home, "oauth.conf",
		"introspection_mode=post\nintrospection_url="+introspect+"\nusername_attribute=username\nactive_attribute=active\nactive_value=true\n")
	config := WriteFile(t, s.home, "dovecot.conf", strings.Join([]string{
		"base_dir=" + s.home + "/run", "state_dir=" + s.home + "/run", "log_path=" + s.home + "/log", "listen=127.0.0.1", "protocols=imap pop3",
		"default_internal_user=" + user, "default_login_user=" + user, "default_internal_group=" + group, "first_valid_uid=1",
		"ssl_cert=<" + s.Certificate.File, "ssl_key=<" + s.Certificate.KeyFile, "auth_mechanisms=plain xoauth2", "auth_failure_delay=0",
		"mail_location=maildir:~", "mail_fsync=never", "maildir_very_dirty_syncs=no",
		"passdb {\ndriver=oauth2\nmechanisms=xoauth2\nargs=" + oauth + "\n}",
		"passdb {\ndriver=static\nmechanisms=plain\nargs=password=" + MailPassword + "\n}",
		"userdb {\ndriver=static\nargs=uid=" + user + " gid=" + group + " home=" + s.home + "/%u\n}",
		"service anvil {\nchroot=\nunix_listener anvil-auth-penalty {\nmode=0\n}\n}", services.String(),
	}, "\n"))
	Serve(t, Command(s.home, program, "-F", "-c", config), s.Ports["pop3s"], nil)
	return s
}

// Mailbox is one user's Maildir.
type Mailbox struct {
	User, Folder string
	server       *MailServer
	t            testing.TB
}

// NewMailbox makes an empty mailbox.
func (s *MailServer) NewMailbox(t testing.TB) *Mailbox {
	t.Helper()
	user := strings.ToLower(rand.Text())
	m := &Mailbox{User: user, Folder: filepath.Join(s.home, user), server: s, t: t}
	m.Rebuild()
	return m
}

var mailSerial atomic.Int64

// Rebuild empties the mailbox. It gets another UIDVALIDITY, and numbers its mail from 1 again.
func (m *Mailbox) Rebuild() {
	m.t.Helper()
	Must(m.t, os.RemoveAll(m.Folder))
	for _, folder := range []string{"", "new", "cur", "tmp"} {
		Must(m.t, os.Mkdir(filepath.Join(m.Folder, folder), 0o700))
		Must(m.t, handOver(filepath.Join(m.Folder, folder)))
	}
	WriteFile(m.t, m.Folder, "dovecot-uidlist", fmt.Sprintf("3 V%d N1\n", time.Now().Unix()+mailSerial.Add(1)))
}

// Connection is a YAML value for the `connections` section, with any further settings, such as ", cleartext: true".
func (m *Mailbox) Connection(scheme, more string) string {
	if !strings.Contains(more, "password:") {
		more += ", user: " + m.User + ", password: " + MailPassword
	}
	return fmt.Sprintf("{url: '%s://127.0.0.1:%s', trust: '%s'%s}", scheme, m.server.Ports[scheme], m.server.Certificate.File, more)
}

// Add delivers a mail.
func (m *Mailbox) Add(mail string) {
	m.t.Helper()
	name := fmt.Sprintf("%d.M%09d.test", time.Now().Unix(), mailSerial.Add(1))
	Must(m.t, os.Rename(WriteFile(m.t, filepath.Join(m.Folder, "tmp"), name, mail), filepath.Join(m.Folder, "new", name)))
}

// Count counts the mail in a folder, or in the inbox for "".
func (m *Mailbox) Count(folder string) int {
	fresh, _ := os.ReadDir(filepath.Join(m.Folder, "."+folder, "new"))
	seen, _ := os.ReadDir(filepath.Join(m.Folder, "."+folder, "cur"))
	return len(fresh) + len(seen)
}
