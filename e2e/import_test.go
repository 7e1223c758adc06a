package e2e

import (
	"fmt"
	"html"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"trestle/internal/testserver"
)

// bakery makes a folder whose src holds the example project. The import goes into the second site.
func bakery(t *testing.T) (source, imported *site) {
	t.Helper()
	source = newSite(t, "")
	testserver.Must(t, os.CopyFS(filepath.Join(source.dir, "src"), os.DirFS("../examples/biztalk")))
	return source, &site{T: t, dir: filepath.Join(source.dir, "app"), env: source.env}
}

func bodies(files map[string]string) string {
	return strings.Join(slices.Sorted(maps.Values(files)), "\n")
}

func TestTheExampleProjectRunsAsImported(t *testing.T) {
	t.Parallel()
	source, s := bakery(t)
	before := source.files("src")
	source.run(0, "import", "src", "-o", "app")
	equal(t, source.files("src"), before)
	equal(t, s.read("biztalk/OrderToTicket.btm"), before["OrderToTicket.btm"])
	s.write("ports/In/monday.csv", before["monday.csv"])
	s.run(0, "run", "--once")
	contains(t, bodies(s.files("ports/Counter")), "\uFEFF<?xml", "<For>Harbour</For><Bake>rye</Bake><Loaves>40</Loaves>")
	contains(t, bodies(s.files("ports/Night")), "<Loaves>250</Loaves>")
	contains(t, bodies(s.files("ports/Rejects")), "spelt")
	contains(t, s.read("IMPORT.md"), "receive port Orders", "IN_FOLDER", `D:\\Bakery\\In`)

	_, refusal := source.run(1, "import", "src", "-o", "app")
	contains(t, refusal, "exists already")
}

func TestAnOpenItemDisablesItsPortAndTheRestRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, old, changed, says, disabled string }{
		"component": {"ReceiveOrders.btp", "Microsoft.BizTalk.Component.FFDasmComp", "Acme.Unzip", "ReceiveOrders.btp:6: receive port Orders: The pipeline component Acme.Unzip", "Orders"},
		"adapter":   {"Bindings.xml", `<TransportType Name="FILE"`, `<TransportType Name="MSMQ"`, "Bindings.xml:7: send port Counter: Trestle has no MSMQ adapter", "Counter"},
		"property":  {"Bindings.xml", "Bakery.Loaves", "BTS.AckType", "BTS.AckType, which nothing here sets", "Counter"},
		"macro":     {"Bindings.xml", "%MessageID%", "%Weather%", "%Weather%", "Counter"},
		"filter":    {"Bindings.xml", "Bakery.Loaves", "not a name", "not a name", ""},
		"map":       {"OrderToTicket.btm", "</Pages>", "", "The map cannot run", "Orders"},
		"schema":    {"Order.xsd", "</xs:schema>", "", "Order.xsd.broken: The schema does not load", "Orders"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, s := bakery(t)
			source.edit("src/"+c.file, c.old, c.changed)
			_, said := source.run(3, "import", "src", "-o", "app")
			contains(t, said, c.says, "Runs: send port NightShift")
			disabled := ""
			for _, part := range s.records("check") {
				if strings.Contains(s.read("trestle.yaml"), part.Name+":\n    enabled: false") {
					disabled += part.Name
				}
			}
			equal(t, disabled, c.disabled)
			s.run(0, "run", "--once")
		})
	}
}

func TestWhatIsNotBizTalkIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("factory/pipeline.json", `{"something": "else"}`)
	_, said := s.run(1, "import", "factory", "-o", "app")
	contains(t, said, "there is no BizTalk project")
	if _, err := os.Stat(filepath.Join(s.dir, "app")); err == nil {
		t.Error("the folder was left behind")
	}
}

// properties spells an adapter's settings as a binding file holds them.
func properties(pairs ...string) string {
	text := ""
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf(`<%s vt="8">%s</%[1]s>`, pair[0], html.EscapeString(pair[1]))
	}
	return html.EscapeString("<CustomProps>" + text + "</CustomProps>")
}

func boundSend(name, adapter, address, settings, more string) string {
	return fmt.Sprintf(`<SendPort Name=%q IsStatic="true"><PrimaryTransport><Address>%s</Address><TransportType Name=%q/>
		<TransportTypeData>%s</TransportTypeData></PrimaryTransport>%s</SendPort>`, name, html.EscapeString(address), adapter, settings, more)
}

func boundLocation(name, adapter, address, settings, more string) string {
	return fmt.Sprintf(`<ReceiveLocation Name=%q><Address>%s</Address><ReceiveLocationTransportType Name=%q/>
		<ReceiveLocationTransportTypeData>%s</ReceiveLocationTransportTypeData>%s</ReceiveLocation>`, name, html.EscapeString(address), adapter, settings, more)
}

func bindingFile(locations, sendPorts, groups string) string {
	return `<BindingInfo><SendPortCollection>` + sendPorts + `</SendPortCollection><DistributionListCollection>` + groups +
		`</DistributionListCollection><ReceivePortCollection><ReceivePort Name="In/Out"><ReceiveLocations>` + locations +
		`</ReceiveLocations></ReceivePort></ReceivePortCollection></BindingInfo>`
}

func TestEveryAdapterIsImportedWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	config := func(inner string) string {
		return properties("AdapterConfig", "<Config>"+inner+"<password>"+secret+"</password></Config>")
	}
	s := newSite(t, "")
	s.write("bindings.xml", bindingFile(
		boundLocation("ftp", "FTP", "ftp://ftp.invalid:21/in/*.csv", config("<userName>u</userName><pollingInterval>2</pollingInterval><pollingUnitOfMeasure>Minutes</pollingUnitOfMeasure>"),
			"<ReceiveLocationServiceWindowEnabled>true</ReceiveLocationServiceWindowEnabled><ReceiveLocationFromTime>2000-01-01T22:00:00</ReceiveLocationFromTime><ReceiveLocationToTime>2000-01-01T05:59:59</ReceiveLocationToTime>")+
			boundLocation("pop", "POP3", "POP3://mail.invalid#u", config("<mailServer>mail.invalid</mailServer><userName>u</userName><sslRequired>true</sslRequired>"), "")+
			boundLocation("http", "HTTP", "/app/BTSHTTPReceive.dll?orders", "", "")+
			boundLocation("soap", "WCF-BasicHttp", "/Orders/Service.svc", "", "")+
			boundLocation("bus", "SB-Messaging", "sb://bus.invalid/news/subscriptions/all", properties("SharedAccessKeyName", "k", "SharedAccessKey", secret), "")+
			boundLocation("sql", "WCF-Custom", "mssql://db.invalid//Shop?InboundId=New", properties("UserName", "u", "Password", secret,
				"BindingConfiguration", `<binding inboundOperationType="TypedPolling" pollingStatement="exec take" />`), ""),
		boundSend("sftp", "SFTP", "sftp://sftp.invalid:22/out/%MessageID%.xml", properties("UserName", "u", "Password", secret, "AppendIfExists", "-1"), "")+
			boundSend("smtp", "SMTP", "mailto:desk@example.com", properties("Subject", `Say "hi"`, "SMTPHost", "mail.invalid", "SMTPAuthenticate", "1", "Username", "u", "Password", secret), "")+
			boundSend("rest", "WCF-WebHttp", "https://u:"+secret+"@api.invalid/v1?code="+secret, properties("HttpMethodAndUrl", "PUT", "HttpHeaders", "X-Key: "+secret), "")+
			boundSend("soap", "WCF-BasicHttp", "https://api.invalid/S.svc", properties("StaticAction", `<BtsActionMapping><Operation Name="A" Action="urn:a"/><Operation Name="B" Action="urn:b"/></BtsActionMapping>`), "")+
			boundSend("bus", "SB-Messaging", "sb://bus.invalid/orders", properties("SharedAccessKeyName", "k", "SharedAccessKey", secret), "<OrderedDelivery>true</OrderedDelivery>")+
			boundSend("sql", "WCF-SQL", "mssql://db.invalid//Shop?", properties("UserName", "u", "Password", secret, "StaticAction", "TableOp/Insert/dbo/T"),
				`<SecondaryTransport><Address>C:\Spare\%MessageID%.xml</Address><TransportType Name="FILE"/></SecondaryTransport>`), ""))
	out, said := s.run(0, "import", "bindings.xml", "-o", "app", "--json")
	if written := out + said + bodies(s.files("app")); strings.Contains(written, secret) {
		t.Fatal("a secret was copied:", written)
	}
	contains(t, s.read("app/trestle.yaml"), "password: ${FTP_FTP_PASSWORD}", "every: 2m", "opens: '22:00'", "closes: '59 59 05 * * *'", "pop3s://mail.invalid",
		"http: /app/BTSHTTPReceive.dll/orders", "soap: true", "subscription: all", "TypedPolling/New#TypedPolling", "mode: append", "method: PUT",
		"http: /v1?code=${REST_CODE}", `BTS.Operation == "B" ? "urn:b"`, "on_failure: continue", "wcf_sql: TableOp/Insert/dbo/T", "backup:")
	equal(t, strings.Count(s.read("app/trestle.yaml"), "sqlserver://db.invalid?database=Shop"), 1)
	s.run(0, "-C", "app", "check")
}

func TestTokensGroupsAndSharedFoldersKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("src/SettingsFileGenerator.xml", `<Workbook xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet><Table>
		<Row><Cell><Data>Drop</Data></Cell><Cell ss:Index="3"><Data>C:\Drop</Data></Cell></Row></Table></Worksheet></Workbook>`)
	filter := `<Filter><Filter><Group><Statement Property="BTS.ReceivePortName" Operator="0" Value="In/Out"/></Group></Filter></Filter>`
	s.write("src/PortBindingsMaster.xml", bindingFile(
		boundLocation("text", "FILE", `${Drop}\*.txt`, "", "")+boundLocation("xml", "FILE", `c:\drop\*.xml`, "", `<ReceivePipeline Name="XMLReceive"/>`),
		"<!-- ifdef ${_xml_preprocess} -->\n<!-- "+boundSend("a", "FILE", `C:\A\Out\%SourceFileName%`, "", "")+" -->\n<!-- else -->\n<SendPort Name='a'/>\n<!-- endif -->"+
			boundSend("b", "FILE", `C:\B\Out\%SourceFileName%`, "", ""),
		`<DistributionList Name="both"><SendPorts><SendPortRef Name="a"/><SendPortRef Name="b"/></SendPorts>`+filter+`</DistributionList>`))
	s.run(0, "import", "src", "-o", "app")
	s.write("app/ports/Drop/1.txt", "plain")
	s.write("app/ports/Drop/2.xml", "<A/>")
	s.run(0, "-C", "app", "run", "--once")
	for _, folder := range []string{"Out", "Out-2"} {
		equal(t, s.files("app/ports/"+folder), map[string]string{"1.txt": "plain", "2.xml": "<A/>"})
	}
}

func TestOnlyWhatTheSourcesReferToIsTakenFromTheProject(t *testing.T) {
	t.Parallel()
	source, s := bakery(t)
	source.write("site/Bindings.xml", source.read("src/Bindings.xml"))
	source.write("other/Unused.xsd", "not a schema")
	source.run(0, "import", "site", "--project", ".", "-o", "app")
	equal(t, slices.Sorted(maps.Keys(s.files("biztalk"))), []string{"Order.xsd", "OrderToTicket.btm", "Orders.btproj", "Properties.xsd", "ReceiveOrders.btp", "Ticket.xsd"})
}

func TestAMessageThatNoPortMapTakesPassesAndJSONCanKeepItsRoot(t *testing.T) {
	t.Parallel()
	s, _ := bakery(t)
	s.write("trestle.yaml", `
receive: {in: {from: {files: in}, steps: [{map: src/OrderToTicket.btm, unmatched: pass}]}}
send: {out: {filter: "true", steps: [{encode: json, keep_root: true}], to: {file: out/a.json}}}`)
	s.write("in/a.xml", "<A><b>1</b></A>")
	s.run(0, "run", "--once")
	equal(t, s.read("out/a.json"), `{"A":{"b":"1"}}`+"\n")
}

func TestHelperClassesAreCopiedOnlyIfTheyAreNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("src/Relay.odx", strings.Replace(relayOrchestration, `@"file://C:\Relay\North\copy-%SourceFileName%"`, `@"C:\Out\" + Bakery.Tools.Names.Next()`, 1))
	s.write("lib/Names.cs", "namespace Bakery.Tools\n{\n  public class Names { public static string Next() { return Words.First; } }\n}")
	s.write("lib/Words.cs", "namespace Bakery.Tools\n{\n  public class Words { public const string First = \"first.xml\"; }\n}")
	s.write("lib/Other.cs", "namespace Bakery.Tools\n{\n  public class Other { }\n}")
	s.run(0, "import", "src", "--project", ".", "-o", "app")
	equal(t, slices.Sorted(maps.Keys(s.files("app/biztalk/lib"))), []string{"Names.cs", "Words.cs"})
	s.write("app/ports/Early/a.xml", "<A/>")
	s.run(0, "-C", "app", "run", "--once")
	equal(t, s.files("app/ports/Chosen/Out"), map[string]string{"first.xml": "<A/>"})
}

func TestAnUnboundPortReadsTheFlatFilesOfItsMessages(t *testing.T) {
	t.Parallel()
	source, s := bakery(t)
	source.remove("src/Bindings.xml")
	source.edit("src/Orders.btproj", "<Map ", `<XLang Include="Take.odx"/><Map `)
	source.write("src/Take.odx", `#if __DESIGNER_DATA
#endif // __DESIGNER_DATA
module Bakery {
	internal porttype Orders { oneway Pass { Order }; };
	internal service Take {
		port implements Orders In; port uses Orders Out; message Order order;
		body () { activate receive (In.Pass, order); send (Out.Pass, order); }
	}
}`)
	source.run(0, "import", "src", "-o", "app")
	s.write("ports/In/a.csv", "Harbour,rye,40\n")
	s.run(0, "run", "--once")
	contains(t, bodies(s.files("ports/Out")), "<Bread>rye</Bread>")
}

func TestInstructionsCanReplaceAMessagesOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
receive: {in: {from: {files: in}}}
send: {out: {filter: "true", steps: [{encode: xml, instructions: "<?new?>", drop_instructions: true}], to: {file: a.xml}}}`)
	s.write("in/a.xml", "<?old?><A/>")
	s.run(0, "run", "--once")
	equal(t, s.read("a.xml"), "<?new?><A/>")
}

const relayOrchestration = `#if __DESIGNER_DATA
#endif // __DESIGNER_DATA
module Bakery
{
    internal porttype Any { oneway Pass { System.Xml.XmlDocument }; };
    internal service Relay
    {
        [Microsoft.XLANGs.BaseTypes.PhysicalBinding("FILE", "C:\\Relay\\Early\\*.xml", typeof(Microsoft.BizTalk.DefaultPipelines.XMLReceive))]
        port implements Any In;
        [Microsoft.XLANGs.BaseTypes.LogicalBinding()]
        port uses Any Unbound;
        [Microsoft.XLANGs.BaseTypes.PhysicalBinding(typeof(Microsoft.BizTalk.DefaultPipelines.PassThruTransmit))]
        port uses dynamic Any Chosen;
        message System.Xml.XmlDocument note;
        body ()
        {
            activate receive (In.Pass, note);
            send (Unbound.Pass, note);
            Chosen(Microsoft.XLANGs.BaseTypes.Address) = @"file://C:\Relay\North\copy-%SourceFileName%";
            send (Chosen.Pass, note);
        }
    }
}`

func TestEarlyBoundUnboundAndDynamicPortsGetLocalFolders(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("src/Relay.odx", relayOrchestration)
	s.run(0, "import", "src", "-o", "app")
	s.write("app/ports/Early/a.xml", "<A/>")
	s.run(0, "-C", "app", "run", "--once")
	equal(t, bodies(s.files("app/ports/Unbound")), "<A/>")
	equal(t, s.files("app/ports/Chosen/North"), map[string]string{"copy-a.xml": "<A/>"})
}

func TestAReceivePortsRepliesPassThroughItsSteps(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
receive:
  ask:
    from: {http: /ask, auth: none, reply: true}
    replies: [{encode: xml, instructions: "<?style plain?>"}]
send:
  answer:
    filter: BTS.ReceivePortName == "ask"
    to: {sql: select 42 as n, connection: db, reply: A}
connections: {db: "sqlite:answers.db"}`)
	s.database("answers").Exec(t, "create table t (n int)")
	equal(t, s.serve().post(200, "/ask", "<Q/>"), "<?style plain?><A><row><n>42</n></row></A>")
}
