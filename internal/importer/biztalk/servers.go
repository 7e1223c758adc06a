package biztalk

import (
	"cmp"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"trestle/internal/importer/draft"
)

// remote returns the connection of an FTP or SFTP transport, and the folder and name under it.
func (t translator) remote(tr transport) (connection, folder, name string) {
	s := tr.settings
	server, rest, query := splitURL(tr.address)
	if query != "" { // a mask's wildcard
		rest += "?" + query
	}
	folder, name = path.Split(rest)
	if folder = strings.TrimPrefix(folder, "/"); strings.HasPrefix(folder, "/") || strings.HasPrefix(s.text("FolderPath"), "/") {
		server.Path = map[string]string{"FTP": "//", "SFTP": "/"}[tr.adapter]
	} else if tr.adapter == "SFTP" {
		server.Path = "/~/"
	}
	folder = strings.Trim(folder, "/")
	t.refuse(tr, "Do without it, or reach the server through a relay.", "beforeGet", "afterGet", "beforePut", "afterPut", "firewallType", "ProxyAddress")
	t.refuse(tr, "Put the login in the connection.", "ssoAffiliateApplication", "AffiliateApplicationName")
	if tr.adapter == "SFTP" {
		server.Scheme = "sftp"
		secrets := map[string][]string{"PublicKeyAuthentication": {"key"}, "MultiFactorAuthentication": {"key", "password"}}[s.text("ClientAuthenticationMode")]
		if secrets == nil {
			secrets = []string{"password"}
		}
		t.differs(tr.at, "The server's host key is always checked, by its SHA256 fingerprint. A PuTTY key must be converted to OpenSSH's form.")
		return t.connect(tr, server, draft.Of("user", s.text("UserName")), append(secrets, "hostkey")...), folder, name
	}
	if server.Scheme = "ftp"; s.is("useSsl") {
		server.Scheme = "ftps"
	}
	if strings.EqualFold(s.text("representationType"), "ASCII") {
		t.differs(tr.at, "FTP transfers are binary, so line ends are not converted.")
	}
	if !s.is("passiveMode") {
		t.differs(tr.at, "FTP is always passive.")
	}
	implicit := s.is("useSsl") && strings.EqualFold(s.text("ftpsConnMode"), "Implicit")
	return t.login(tr, server, s.text("userName"), draft.Map{}.With("implicit", implicit)), folder, name
}

func (t translator) remoteSource(tr transport) draft.Map {
	s := tr.settings
	connection, folder, name := t.remote(tr)
	from := draft.Of("files", cmp.Or(folder, ".")).With("connection", connection).With("mask", mask(cmp.Or(s.text("fileMask"), name))).
		With("every", pollingInterval(s, map[string]string{"FTP": "pollingUnitOfMeasure", "SFTP": "PollingIntervalUnit"}[tr.adapter], 0))
	if s.is("RetainAfterDownload") || s.text("deleteAfterDownload") != "" && !s.is("deleteAfterDownload") {
		t.differs(tr.at, "Files that are left on the server are taken once more on the first run, and after that only when they change.")
		return from.With("after", "leave")
	}
	return from
}

func (t translator) remoteDestination(tr transport) draft.Map {
	connection, folder, name := t.remote(tr)
	mode := "overwrite"
	if tr.settings.is("appendIfExists") {
		mode = "append"
	}
	return draft.Of("file", path.Join(folder, cmp.Or(tr.settings.text("targetFileName"), name))).With("connection", connection).With("mode", mode)
}

func (t translator) mailSource(tr transport) draft.Map {
	s := tr.settings
	server := url.URL{Scheme: "pop3", Host: s.text("mailServer")}
	if s.is("sslRequired") {
		server.Scheme = "pop3s"
	}
	if s.number("serverPort", 0) != 0 {
		server.Host += ":" + s.text("serverPort")
	}
	if scheme := s.text("authenticationScheme"); scheme != "" && !strings.EqualFold(scheme, "Basic") {
		t.open(tr.at, "POP3 cannot sign in with "+scheme+".", "Use a password over TLS, or OAuth2.")
	}
	t.differs(tr.at, "Mail needs TLS unless the connection says `cleartext: true`.")
	take := "body"
	if s.text("applyMIME") != "" && !s.is("applyMIME") {
		take = "mail"
	} else if s.number("bodyPartIndex", 0) > 1 || s.text("bodyPartContentType") != "" {
		take = "attachments"
		t.differs(tr.at, "Every attachment becomes a message, not one part by its index or content type. Give a mask to choose among them.")
	}
	return draft.Of("mail", "INBOX").With("connection", t.login(tr, server, s.text("userName"), nil)).With("take", take).
		With("every", pollingInterval(s, "pollingUnitOfMeasure", 5*time.Minute))
}

func (t translator) mailDestination(tr transport) draft.Map {
	s, user := tr.settings, ""
	switch s.text("SMTPAuthenticate") {
	case "1":
		user = s.text("Username")
	case "2":
		t.open(tr.at, "SMTP cannot sign in with NTLM.", "Give the connection a user and password, or OAuth2.")
	}
	t.refuse(tr, "Give the mail's text or html in the destination.", "EmailBodyFile", "Attachments")
	if s.is("ReadReceipt") || s.is("DeliveryReceipt") {
		t.differs(tr.at, "Mail asks for no receipts.")
	}
	t.differs(tr.at, "Mail needs TLS unless the connection says `cleartext: true`.")
	// The server and the sender may be settings of the handler, which no binding file holds.
	from := draft.Literal(s.text("From"))
	if from == "" {
		from = t.sender()
	}
	to := draft.Of("mail", cmp.Or(s.text("To"), strings.TrimPrefix(tr.address, "mailto:"))).
		With("connection", t.login(tr, url.URL{Scheme: "smtp", Host: cmp.Or(s.text("SMTPHost"), "localhost")}, user, nil)).
		With("from", from).With("cc", s.text("CC")).With("text", s.text("EmailBodyText")).
		With("subject", "{{ SMTP.Subject ?? "+strconv.Quote(s.text("Subject"))+" }}")
	if parts := s.number("MessagePartsAttachments", 0); parts > 0 {
		to = to.With("attach", attachmentName).With("parts", parts == 2)
	}
	return to
}

const attachmentName = `{{ MIME.FileName ?? "body" }}`

func (t translator) sender() draft.Expanded {
	return t.Variable(t.entry.Name+"_FROM", "trestle@localhost", "the sender of the "+t.entry.Title())
}

func (t translator) serviceBus(tr transport) (connection, entity string) {
	server, rest, _ := splitURL(tr.address)
	if tr.settings.is("UseAcsAuthentication") {
		t.differs(tr.at, "The access control service is retired. Give the connection a shared access key.")
	}
	if tr.settings.text("CustomBrokeredPropertyNamespace") != "" {
		t.open(tr.at, "The broker's custom properties are not matched to a property schema.", "List them under `properties` to send them. They arrive as Queue.Name.")
	}
	return t.login(tr, server, cmp.Or(tr.settings.text("SharedAccessKeyName"), "RootManageSharedAccessKey"), nil), strings.Trim(rest, "/")
}

func (t translator) queueSource(tr transport) draft.Map {
	connection, entity := t.serviceBus(tr)
	topic, subscription := entity, ""
	if parts := strings.Split(entity, "/"); len(parts) > 2 && strings.EqualFold(parts[len(parts)-2], "subscriptions") {
		topic, subscription = path.Join(parts[:len(parts)-2]...), parts[len(parts)-1]
	}
	return draft.Of("queue", topic).With("connection", connection).With("subscription", subscription).With("sessions", tr.settings.is("IsSessionful"))
}

func (t translator) queueDestination(tr transport) draft.Map {
	connection, entity := t.serviceBus(tr)
	s := tr.settings
	if s.text("DefaultContentType") != "" {
		t.differs(tr.at, "A message's content type is that of its last encode step, not DefaultContentType.")
	}
	t.refuse(tr, "Give `at` or `id` in the destination.", "DefaultScheduledEnqueueTimeUtc", "DefaultMessageId")
	return draft.Of("queue", entity).With("connection", connection).With("session", s.text("DefaultSessionId")).With("label", s.text("DefaultLabel")).
		With("correlation", s.text("DefaultCorrelationId")).With("reply_to", s.text("DefaultReplyTo")).With("ttl", timeSpan(s.text("DefaultTimeToLive")))
}
