package biztalk

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/importer/draft"
)

const sqlNamespace = "http://schemas.microsoft.com/Sql/2008/05/"

// bindingSetting returns an attribute of WCF-Custom's binding, which WCF-SQL has as a setting of its own.
func (t translator) bindingSetting(tr transport, name string) string {
	return cmp.Or(t.nested(tr.settings.child("BindingConfiguration")).attribute(name), tr.settings.text(name))
}

// database returns the connection for mssql://server/instance/database, and the address's parameters.
func (t translator) database(tr transport) (connection string, parameters url.Values) {
	server, rest, query := splitURL(tr.address)
	instance, name, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
	if server.Host == "." || strings.EqualFold(server.Host, "(local)") {
		server.Host = "localhost"
	}
	server.Scheme, server.Host, server.Path = "sqlserver", strings.Replace(server.Host, ",", ":", 1), instance
	server.RawQuery = url.Values{"database": {strings.Trim(name, "/")}}.Encode()
	t.checkMessageBody(tr)
	t.differs(tr.at, "SQL Server is reached with TLS, and needs the table trestle_receipts unless the port says `delivery: at-least-once`.")
	parameters, _ = url.ParseQuery(query) // what cannot be read is not InboundId
	if user := tr.settings.text("UserName"); user != "" {
		return t.login(tr, server, user, nil), parameters
	}
	t.differs(tr.at, "The port signed in as the host's Windows account. Here it needs a login, or Entra ID.")
	return t.connect(tr, server, nil, "user", "password"), parameters
}

// lookupDatabase returns the connection for the Database Lookup functoids of some maps, or "" if they have none.
func (t translator) lookupDatabase(at element, maps []string) string {
	if !slices.ContainsFunc(maps, func(file string) bool { return t.mapsWithLookups[file] }) {
		return ""
	}
	t.differs(at, "Database Lookup functoids use the connection in trestle.yaml, not the connection strings in the maps.")
	return t.connect(transport{at: at}, url.URL{Scheme: "sqlserver", Host: "localhost"}, nil, "user", "password")
}

func (t translator) sqlSource(tr transport) draft.Map {
	connection, parameters := t.database(tr)
	seconds, _ := strconv.Atoi(t.bindingSetting(tr, "pollingIntervalInSeconds")) // without it, the default is BizTalk's
	from := draft.Of("poll", t.bindingSetting(tr, "pollingStatement")).With("connection", connection).With("every", time.Duration(seconds)*time.Second)
	if !strings.EqualFold(t.bindingSetting(tr, "useAmbientTransaction"), "false") { // BizTalk asks only within a transaction
		from = from.With("available", t.bindingSetting(tr, "polledDataAvailableStatement"))
	}
	from = append(from, draft.Of("drain", isTrue(t.bindingSetting(tr, "pollWhileDataFound")))...)
	switch operation := cmp.Or(t.bindingSetting(tr, "inboundOperationType"), "Polling"); operation {
	case "XmlPolling":
		return from.With("root", t.xmlRoot(tr))
	case "TypedPolling":
		id := ""
		for name := range parameters {
			if strings.EqualFold(name, "InboundId") {
				id = parameters.Get(name)
			}
		}
		return from.With("root", sqlNamespace+"TypedPolling/"+id+"#TypedPolling").With("shape", "typed")
	case "Polling":
		return from.With("root", sqlNamespace+"Polling/#Polling").With("shape", "dataset")
	default:
		t.open(tr.at, "There is no SQL "+operation+".", "Poll the table instead.")
		return from
	}
}

func (t translator) xmlRoot(tr transport) string {
	return strings.Trim(t.bindingSetting(tr, "xmlStoredProcedureRootNodeNamespace")+"#"+t.bindingSetting(tr, "xmlStoredProcedureRootNodeName"), "#")
}

var sqlAction = regexp.MustCompile(`^((Table|View)Op/(Insert|Select|Update|Delete)/|(Typed)?Procedure/|CompositeOperation$)`)

func (t translator) sqlDestination(tr transport) draft.Map {
	connection, _ := t.database(tr)
	if isTrue(t.bindingSetting(tr, "useDatabaseNameInXsdNamespace")) {
		t.open(tr.at, "The requests' namespaces hold the database's name.", "Generate the schemas without useDatabaseNameInXsdNamespace.")
	}
	if isTrue(t.bindingSetting(tr, "allowIdentityInsert")) {
		t.open(tr.at, "Inserts may not give identity values.", "Use a sql destination that sets IDENTITY_INSERT.")
	}
	var actions []string
	for _, operation := range t.actions(tr) {
		if actions = append(actions, operation.action); !sqlAction.MatchString(operation.action) {
			t.open(tr.at, "The action "+operation.action+" is not one that wcf_sql runs.", "Write the statement in a sql destination, whose reply takes FOR XML as it is.")
		}
	}
	if actions == nil {
		actions = []string{"CompositeOperation"}
		t.open(tr.at, "The port names no action.", "List under wcf_sql the actions that its messages may ask for.")
	}
	t.differs(tr.at, "In what the database returns, a NULL column is left out, and a datetime has no zone.")
	return draft.Of("wcf_sql", draft.OneOrList(actions)).With("connection", connection).With("reply", tr.twoWay)
}
