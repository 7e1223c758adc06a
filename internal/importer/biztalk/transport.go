package biztalk

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"trestle/internal/importer/draft"
)

// transport is an adapter with its address and settings.
type transport struct {
	at               element
	adapter, address string // the adapter's name is in upper case
	settings         element
	twoWay           bool
}

func (t translator) transport(owner element, kind, data string, twoWay bool) transport {
	tr := transport{
		at: owner.child("Address"), adapter: strings.ToUpper(owner.child(kind).attribute("Name")), address: owner.text("Address"),
		settings: t.nested(owner.child(data)), twoWay: twoWay,
	}
	if inner := tr.settings.child("AdapterConfig"); inner.exists() {
		tr.settings = t.nested(inner)
	}
	if unknown := token.FindString(tr.address + tr.settings.text("UserName") + tr.settings.text("SMTPHost")); unknown != "" {
		t.open(tr.at, "The token "+unknown+" has no value in a SettingsFileGenerator.xml.", "Import again with that file among the sources, or write the value in.")
	}
	return tr
}

// kind names the protocol. WCF-Custom stands for whichever binding it has.
func (tr transport) kind() string {
	switch binding := strings.ToLower(tr.settings.text("BindingType")); {
	case strings.HasPrefix(strings.ToLower(tr.address), "mssql:"):
		return "WCF-SQL"
	case !strings.HasPrefix(tr.adapter, "WCF-CUSTOM"):
		return tr.adapter
	case binding == "custombinding" && strings.HasPrefix(strings.ToLower(tr.address), "http"):
		return "WCF-CUSTOMHTTP"
	default:
		return "WCF-" + strings.ToUpper(strings.TrimSuffix(binding, "binding"))
	}
}

func (t translator) source(tr transport) draft.Map {
	switch tr.kind() {
	case "FILE":
		return t.fileSource(tr)
	case "FTP", "SFTP":
		return t.remoteSource(tr)
	case "POP3":
		return t.mailSource(tr)
	case "HTTP", "WCF-WEBHTTP", "SOAP", "WCF-BASICHTTP", "WCF-WSHTTP":
		return t.httpSource(tr)
	case "WCF-SQL":
		return t.sqlSource(tr)
	case "SB-MESSAGING":
		return t.queueSource(tr)
	}
	t.unknownAdapter(tr)
	return draft.Of("files", t.ownFolder())
}

func (t translator) destination(tr transport) draft.Map {
	switch tr.kind() {
	case "FILE":
		return t.fileDestination(tr)
	case "FTP", "SFTP":
		return t.remoteDestination(tr)
	case "SMTP":
		return t.mailDestination(tr)
	case "HTTP", "WCF-WEBHTTP", "SOAP", "WCF-BASICHTTP", "WCF-WSHTTP", "WCF-CUSTOMHTTP":
		return t.httpDestination(tr)
	case "WCF-SQL":
		return t.sqlDestination(tr)
	case "SB-MESSAGING":
		return t.queueDestination(tr)
	}
	t.unknownAdapter(tr)
	return t.ownFile()
}

func (t translator) unknownAdapter(tr transport) {
	t.open(tr.at, fmt.Sprintf("Trestle has no %s adapter. A local folder stands in its place.", cmp.Or(tr.kind(), "such")),
		"Reach that system through files, HTTP, SQL, mail or a queue.")
}

// folder returns the variable that stands for a Windows folder. Ports that shared a folder get the same one.
func (im *importer) folder(windows string) draft.Expanded {
	key := strings.ToLower(path.Clean(strings.ReplaceAll(windows, `\`, "/")))
	if im.folders[key] == "" {
		im.folders[key] = im.newFolder(path.Base(strings.ReplaceAll(windows, `\`, "/")), "the folder "+windows)
	}
	return im.folders[key]
}

func (im *importer) newFolder(name, about string) draft.Expanded {
	local := draft.Unused("ports/"+strings.TrimRight(draft.FitName(name), ". "), "-", func(local string) bool {
		return slices.ContainsFunc(im.Variables, func(v draft.Variable) bool { return strings.EqualFold(v.Default, local) })
	})
	return im.Variable(path.Base(local)+"_FOLDER", local, about)
}

// ownFolder is for a port that had no address.
func (t translator) ownFolder() draft.Expanded {
	return t.newFolder(t.entry.Name, "the folder of the "+t.entry.Title())
}

func (t translator) ownFile() draft.Map { return draft.Of("file", t.ownFolder()+"/%MessageID%.xml") }

// splitAddress splits a path after the last separator that comes before any macro.
func splitAddress(address string) (folder, name string) {
	fixed, _, _ := strings.Cut(address, "%")
	at := strings.LastIndexAny(fixed, `\/`)
	return address[:max(at, 0)], strings.ReplaceAll(address[at+1:], `\`, "/")
}

func mask(windows string) string {
	if windows == "*.*" || windows == "*" { // to Windows, the first matches names without a dot too
		return ""
	}
	return windows
}

func (t translator) fileSource(tr transport) draft.Map {
	folder, name := splitAddress(tr.address)
	t.noteShareLogin(tr)
	return draft.Of("files", t.folder(folder)).With("mask", mask(name))
}

func (t translator) fileDestination(tr transport) draft.Map {
	folder, name := splitAddress(tr.address)
	t.noteShareLogin(tr)
	return draft.Of("file", t.folder(folder)+"/"+draft.Literal(name)).With("mode", map[string]string{"0": "append", "2": "overwrite"}[tr.settings.text("CopyMode")])
}

func (t translator) noteShareLogin(tr transport) {
	if tr.settings.text("Username") != "" {
		t.differs(tr.at, "The share had a login of its own. Mount it, and set the folder's variable.")
	}
}

// connect returns the name of the connection to a server, which ports with the same login share.
// Each of secrets is a key whose value becomes a variable.
func (t translator) connect(tr transport, server url.URL, options draft.Map, secrets ...string) string {
	server.User = nil
	key := fmt.Sprint(strings.ToLower(server.String()), options, secrets)
	c := t.connections[key]
	if c == nil {
		host, _, _ := strings.Cut(server.Hostname(), ".")
		c = t.Add(draft.Connections, strings.ToLower(strings.TrimSuffix(server.Scheme+"-"+host, "-")), tr.at.place())
		c.Body = append(draft.Of("url", t.Variable(c.Name+"_URL", server.String(), "the server of the connection "+c.Name)), options...)
		for _, secret := range secrets {
			c.Body = c.Body.With(secret, t.Variable(c.Name+"_"+secret, "", "the "+secret+" for "+server.String()))
		}
		t.connections[key] = c
	}
	t.entry.Uses = append(t.entry.Uses, c)
	return c.Name
}

// login is connect for a user, who has a password unless there is none.
func (t translator) login(tr transport, server url.URL, user string, options draft.Map) string {
	if user == "" {
		return t.connect(tr, server, options)
	}
	return t.connect(tr, server, append(draft.Of("user", user), options...), "password")
}

var urlParts = regexp.MustCompile(`^(?:(\w[\w.+-]*)://)?(?:[^/?]*@)?([^/?]*)([^?]*)\??(.*)$`)

// splitURL is lenient, since addresses hold macros, masks and spaces. It drops any login.
func splitURL(address string) (server url.URL, rest, query string) {
	parts := urlParts.FindStringSubmatch(strings.ReplaceAll(address, "\n", ""))
	return url.URL{Scheme: strings.ToLower(parts[1]), Host: parts[2]}, parts[3], parts[4]
}

// refuse makes an open item of each of some settings that has a value.
func (t translator) refuse(tr transport, remedy string, names ...string) {
	for _, name := range names {
		if value := strings.ToLower(tr.settings.text(name)); !slices.Contains([]string{"", "0", "false", "none", "nofirewall"}, value) {
			t.open(tr.at, "The adapter's setting "+name+" has no counterpart.", remedy)
		}
	}
}

func pollingInterval(settings element, unit string, otherwise time.Duration) time.Duration {
	units := map[string]time.Duration{"seconds": time.Second, "minutes": time.Minute, "hours": time.Hour, "days": 24 * time.Hour}
	return cmp.Or(time.Duration(settings.number("pollingInterval", 0))*cmp.Or(units[strings.ToLower(settings.text(unit))], time.Second), otherwise)
}
