package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

const schemaHead = `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:b="http://schemas.microsoft.com/BizTalk/2003" xmlns:p="urn:props" `

// shopSchema has a promoted Id and the distinguished fields Total and Note.
func shopSchema(root string) string {
	return strings.ReplaceAll(schemaHead+`><xs:annotation><xs:appinfo><b:imports><b:namespace prefix="p" uri="urn:props" location="Props.xsd"/></b:imports></xs:appinfo></xs:annotation>
<xs:element name="ROOT"><xs:annotation><xs:appinfo><b:properties><b:property name="p:Id" xpath="/ROOT/Id"/>
<b:property distinguished="true" xpath="/ROOT/Total"/><b:property distinguished="true" xpath="/ROOT/Note"/></b:properties></xs:appinfo></xs:annotation>
<xs:complexType><xs:sequence><xs:element name="Id" type="xs:string"/><xs:element name="Total" type="xs:int"/><xs:element name="Note" type="xs:string"/>
</xs:sequence></xs:complexType></xs:element></xs:schema>`, "ROOT", root)
}

func shopDocument(root, id string, total int) string {
	return fmt.Sprintf("<%s><Id>%s</Id><Total>%d</Total><Note>-</Note></%[1]s>", root, id, total)
}

// service returns an orchestration file whose body begins on line 8.
func service(name, declarations, parameters, body string) string {
	return `module Shop {
  internal porttype One { oneway Op { System.Xml.XmlDocument }; }; internal porttype Two { requestresponse Op { Order, Invoice, Refused = Order }; };
  internal correlationtype ById { Shop.Id }; internal messagetype Pack { System.String Label; body Order Main; };
  internal service longrunning transaction ` + name + ` {
    message Order o; message Invoice i; message System.Xml.XmlDocument x; System.String s; System.Int32 n; System.Xml.XmlDocument doc;
    ` + declarations + `
    body (` + parameters + `) {
` + body + "\n} } }"
}

const (
	inAndOut = "port implements One In; port uses One Out; "
	direct   = "[Microsoft.XLANGs.BaseTypes.DirectBinding()] "
	// say sends the variable s as a line of the log.
	say = ` construct x { x = new Microsoft.Samples.BizTalk.XlangCustomFormatters.RawString(s + "\n"); } send (Out.Op, x); `
)

// newShop is a BizTalk project whose orchestration Main starts with an order from the folder in.
func newShop(t *testing.T, declarations, body, more string) *site {
	t.Parallel()
	s := newSite(t, `
receive:
  in: {from: [{files: in, settle: 0s}], steps: [{decode: xml}]}
send:
  log: {ordered: true, to: {file: out/log, mode: append}}
workflows:
  main:
    orchestration: Main.odx
    ports: {In: in, Out: log}
`+more)
	project := "<Project>"
	for _, file := range []string{"Order.xsd", "Invoice.xsd", "Props.xsd", "Orders.xsd", "Bill.btm"} {
		project += fmt.Sprintf(`<Item Include="%s"><TypeName>%s</TypeName><Namespace>Shop</Namespace></Item>`, file, file[:len(file)-4])
	}
	s.write("Shop.btproj", project+"</Project>")
	s.write("Order.xsd", shopSchema("Order"))
	s.write("Invoice.xsd", shopSchema("Invoice"))
	s.write("Props.xsd", schemaHead+`targetNamespace="urn:props"><xs:annotation><xs:appinfo><b:schemaInfo schema_type="property"/></xs:appinfo></xs:annotation>
<xs:element name="Id" type="xs:string"/><xs:element name="Rank" type="xs:int"/></xs:schema>`)
	links := ""
	for i, field := range []string{"Id", "Total", "Note"} {
		const path = "/*[local-name()='&lt;Schema&gt;']/*[local-name()='%s']/*[local-name()='%s']"
		links += fmt.Sprintf(`<Link LinkID="%d" LinkFrom="`+path+`" LinkTo="`+path+`"/>`, i+1, "Order", field, "Invoice", field)
	}
	s.write("Bill.btm", `<mapsource><SrcTree><Reference Location="Order.xsd"/></SrcTree><TrgTree><Reference Location="Invoice.xsd"/></TrgTree>
<Pages><Page Name="1"><Links>`+links+`</Links><Functoids/></Page></Pages></mapsource>`)
	s.write("Main.odx", service("Main", inAndOut+declarations, "", body))
	return s
}

// drop runs the application on a file, in a process of its own, and returns the log.
func (s *site) drop(content string) string {
	s.Helper()
	s.write("in/a.xml", content)
	s.run(0, "run", "--once")
	return s.files("out")["log"]
}

const takeOrder = "activate receive (In.Op, o); "

func TestAnOrchestrationMapsDecidesAndWritesItsHistory(t *testing.T) {
	s := newShop(t, "", `activate ((Shop.Id != "skip")) receive (In.Op, o);
if (o.Total > 100) {
  construct i { transform (i) = Shop.Bill (o); i.Total = Shop.Tax.Add(o.Total); i(Shop.Id) = "I" + o(Id); xpath(i, "//Note") = "a<b"; }
  System.Diagnostics.EventLog.WriteEntry("Shop", "billed " + i.Total);
  send (Out.Op, i);
} else { terminate "too small";; }`, "")
	s.write("Tax.cs", "namespace Shop { public static class Tax { public static int Add(int n) { return n + n / 10; } } }")
	s.drop(shopDocument("Order", "1", 5))
	equal(t, strings.TrimSpace(s.drop(shopDocument("Order", "2", 200))), "<Invoice><Id>I2</Id><Total>220</Total><Note>a&lt;b</Note></Invoice>")
	history := ""
	for _, m := range s.records("messages", "--port", "main") {
		shown, _ := s.run(0, "show", m.ID)
		history += shown
	}
	contains(t, history, "too small", "Shop: billed 220", "map Shop.Bill")
}

func TestShapesAndExpressionsGiveWhatBizTalkDoes(t *testing.T) {
	t.Parallel()
	const fail = `throw new System.ArgumentException("no");`
	for name, c := range map[string]struct{ declarations, body, want string }{
		"loop and xpath": {"", `n = xpath(o, "count(/*/*)"); s = "";
			while (n > 0) { s = s + xpath(o, "name(/*/*[" + n + "])"); n = n - 1; }` + say, "NoteTotalId\n"},
		"nodes alias their document": {"System.Xml.XmlNode e;", `doc = o; e = doc.SelectSingleNode("//Note"); e.InnerXml = "<a>1</a>";
			e.AppendChild(doc.CreateElement("b")); e = null; delay new System.TimeSpan(1); s = doc.DocumentElement.LastChild.InnerText + doc.SelectNodes("//Note/*").Count;` + say, "12\n"},
		"context": {"", `construct i { transform (i) = Bill (o); } s = "" + (FILE.ReceivedFileName exists i);
			construct i { transform (i) = Bill (o); i(*) = o(*); i(Rank) = 2; } s = s + (FILE.ReceivedFileName exists i) + (i(Rank) + 1);` + say, "FalseTrue3\n"},
		"a copy is apart": {"message Order p;", `construct p { p = o; p.Total = 1; } s = o.Total + " " + p.Total;` + say, "7 1\n"},
		"parts":           {"message Pack p;", `construct p { p.Main = o; p.Label = "L"; p.Main.Note = "n"; } s = p.Label + p.Main.Note + p.Main.Total;` + say, "Ln7\n"},
		"catch by type": {"", `scope { body { scope { body { n = o(Rank); } exceptions { catch (System.SystemException e) { s = "wrong"; } } } }
			exceptions { catch (Microsoft.XLANGs.BaseTypes.MissingPropertyException e) { s = e.Message; } } }` + say,
			"There is no value associated with the property 'Shop.Rank' in the message.\n"},
		"an atomic scope rolls back": {"", `s = "before"; scope { body { scope atomic transaction A { body { s = "inside";` + say + fail + `} } }
			exceptions { catch {` + say + `} } } scope atomic transaction B { body { s = "kept";` + say + `} }`, "before\nkept\n"},
		"compensation": {"", `scope longrunning transaction T { body {
			scope atomic transaction A { body { } compensation () { s = "undo A";` + say + `} }
			scope atomic transaction B { body { } compensation () { s = "undo B";` + say + `} }
			scope atomic transaction C { body {` + fail + `} compensation () { s = "undo C";` + say + `} }
			} exceptions { catch (System.Exception e) { compensate T (); } } }`, "undo B\nundo A\n"},
		"a timeout wins a listen": {"correlation ById c;", `construct i { transform (i) = Bill (o); } scope { body { send (Out.Op, i, initialize c); } }
			listen { until receive (In.Op, i, c) { s = "wrong"; } timeout System.DateTime.UtcNow.AddMilliseconds(5) { s = "late " + c(Shop.Id); } }` + say,
			shopDocument("Invoice", "1", 7) + "late 1\n"},
		"parallel": {"", `parallel { task { n = n + 1; } task { n = n + 2; } } s = n.ToString();` + say, "3\n"},
		"a map in a variable": {"System.Type m;", `m = System.Type.GetType("Shop.Bill, Shop, Version=1.0.0.0");
			construct i { transform (i) = m (o); } s = i(BTS.MessageType);` + say, "Invoice\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, c.declarations, takeOrder+c.body, "")
			s.write("in/a.xml", shopDocument("Order", "1", 7))
			s.serve()
			s.await("the log "+c.want, func() bool { return len(s.files("out")["log"]) >= len(c.want) })
			equal(t, s.read("out/log"), c.want)
		})
	}
}

func TestAConvoyKeepsItsVariablesAcrossRestartsAndAssemblesAnEnvelope(t *testing.T) {
	s := newShop(t, "correlation ById c; Microsoft.XLANGs.Pipeline.SendPipelineInputMessages all; Microsoft.XLANGs.Pipeline.ReceivePipelineOutputMessages each;", `
activate receive (In.Op, o, initialize c);
all = new Microsoft.XLANGs.Pipeline.SendPipelineInputMessages(); all.Add(o); doc = o; n = 1;
while (n < 3) { listen {
  until receive (In.Op, o, c) { all.Add(o); n = n + 1; }
  timeout new System.TimeSpan(1, 0, 0) { n = 3; }
} }
construct x { x = null; Microsoft.XLANGs.Pipeline.XLANGPipelineManager.ExecuteSendPipeline(typeof(Shop.Join), all, x); }
each = Microsoft.XLANGs.Pipeline.XLANGPipelineManager.ExecuteReceivePipeline(typeof(Split), x);
s = doc.InnerText + xpath(x, "name(/*)");
while (each.MoveNext()) { construct o { o = null; each.GetCurrent(o); } s = s + " " + o.Total; }`+say, `
    pipelines:
      Shop.Join: [{encode: xml, envelope: Orders.xsd, charset: utf-16}]
      Shop.Split: [{decode: xml}]`)
	s.write("Orders.xsd", schemaHead+`><xs:annotation><xs:appinfo><b:schemaInfo is_envelope="yes"/></xs:appinfo></xs:annotation>
<xs:element name="Orders"><xs:annotation><xs:appinfo><b:recordInfo body_xpath="/Orders"/></xs:appinfo></xs:annotation>
<xs:complexType><xs:sequence><xs:any minOccurs="0" maxOccurs="unbounded"/></xs:sequence></xs:complexType></xs:element></xs:schema>`)
	for total, id := range []string{"a", "b", "a"} {
		equal(t, s.drop(shopDocument("Order", id, total)), "")
	}
	// The instance finishes on the version that it began with.
	s.edit("Main.odx", "while (n < 3)", "n = 5; while (n < 9)")
	equal(t, s.drop(shopDocument("Order", "a", 9)), "a0-Orders 0 2 9\n")
}

func TestOrchestrationsCallStartAndAskOneAnother(t *testing.T) {
	s := newShop(t, direct+"port uses Two Ask;", takeOrder+`
call Double (o, 2, out n); send (Ask.Op, o); receive (Ask.Op, i); exec Shop.Tell (i, "twice " + n);`, `
  double: {orchestration: Double.odx}
  price: {orchestration: Price.odx}
  tell: {orchestration: Tell.odx, ports: {Out: log}}`)
	s.write("Double.odx", service("Double", "", "message Order given, System.Int32 by, out System.Int32 result", "n = by; result = given.Total * n;"))
	s.write("Price.odx", service("Price", direct+"port implements Two Asked;", "", `activate ((BTS.Operation == "Op")) receive (Asked.Op, o);
construct i { transform (i) = Bill (o); i.Note = "priced"; } send (Asked.Op, i);`))
	s.write("Tell.odx", service("Tell", "port uses One Out;", "message Invoice given, System.String text", `s = given.Note + ", " + text;`+say))
	equal(t, s.drop(shopDocument("Order", "1", 21)), "priced, twice 42\n")
}

func TestAStartedOrchestrationAnswersItsOwnStarterThroughASelfCorrelatingPort(t *testing.T) {
	s := newShop(t, "[Microsoft.XLANGs.BaseTypes.DirectBinding(Microsoft.XLANGs.BaseTypes.DirectBinding.SelfCorrelating.On)] port implements One Back;",
		takeOrder+`exec Child (o, Back); receive (Back.Op, i); s = o.Total + "=" + i.Total;`+say, "  child: {orchestration: Child.odx}")
	s.write("Child.odx", service("Child", "", "message Order given, port uses One Parent", "construct i { transform (i) = Bill (given); } send (Parent.Op, i);"))
	s.write("in/b.xml", shopDocument("Order", "1", 2))
	equal(t, slices.Sorted(slices.Values(strings.Fields(s.drop(shopDocument("Order", "1", 1))))), []string{"1=1", "2=2"})
}

func TestAnOrchestrationAnswersARequestWithWhatAServiceRepliedOrItsFault(t *testing.T) {
	partner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		status, answer := http.StatusInternalServerError, "<s:Fault><faultcode>s:Server</faultcode><faultstring>closed</faultstring></s:Fault>"
		if strings.Contains(string(request), "<Id>good") {
			status, answer = http.StatusOK, shopDocument("Invoice", "1", 5)
		} else if strings.Contains(string(request), "<Id>typed") {
			answer = strings.Replace(answer, "</s:Fault>", "<detail>"+shopDocument("Order", "1", 6)+"</detail></s:Fault>", 1)
		}
		w.Header().Set("Content-Type", "text/xml")
		w.WriteHeader(status)
		fmt.Fprint(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>`+answer+"</s:Body></s:Envelope>")
	}))
	t.Cleanup(partner.Close)
	s := newShop(t, "port implements Two Asked; port uses Two Ask;", `activate receive (Asked.Op, o);
scope { body { send (Ask.Op, o); receive (Ask.Op, i); s = "total " + i.Total; } exceptions {
  catch (Ask.Op.Refused why) { s = "refused " + why.Total; }
  catch (System.Web.Services.Protocols.SoapException e) { s = e.Message; } } }
construct i { transform (i) = Bill (o); i.Note = s; } send (Asked.Op, i);`, "")
	s.edit("trestle.yaml", "Out: log}", "Asked: web, Ask: partner}")
	s.edit("trestle.yaml", "send:\n", "  web: {from: [{http: /ask, reply: true, auth: none}], steps: [{decode: xml}]}\nsend:\n  partner: {to: {http: '"+partner.URL+"', soap: '1.1', reply: true}}\n")
	output, _ := s.command("check").CombinedOutput()
	contains(t, string(output), "Main.odx:10", "faults: reply")
	s.edit("trestle.yaml", "soap: '1.1'", "soap: '1.1', faults: reply")
	server := s.serve()
	for id, want := range map[string]string{"good": "total 5", "typed": "refused 6", "other": "closed"} {
		contains(t, server.post(http.StatusOK, "/ask", shopDocument("Order", id, 1)), "<Note>"+want+"</Note>")
	}
}

func TestASuspendedOrchestrationGoesOnThroughADynamicPort(t *testing.T) {
	s := newShop(t, "port uses dynamic One Any;", takeOrder+`Any(Microsoft.XLANGs.BaseTypes.Address) = o(Id) + ".xml"; suspend "check " + o.Total; send (Any.Op, o);`, "")
	s.edit("trestle.yaml", "Out: log}", "Out: log, Any: any}")
	s.edit("trestle.yaml", "send:\n", "send:\n  any: {to: {file: \"out/{{ BTS.OutboundTransportLocation }}\"}}\n")
	s.write("in/a.xml", shopDocument("Order", "k", 3))
	s.command("run", "--once").Run() //nolint:errcheck // its status says that something is suspended
	suspended := s.suspended()
	equal(t, len(suspended), 1)
	shown, _ := s.run(0, "show", suspended[0].ID)
	contains(t, shown, "Main.odx:8", "check 3")
	s.run(0, "resume", suspended[0].ID)
	s.run(0, "run", "--once")
	equal(t, slices.Collect(maps.Keys(s.files("out"))), []string{"k.xml"})
}

func TestWhatAnOrchestrationCannotRunIsNamedWithItsLine(t *testing.T) {
	s := newShop(t, "port uses One Loose;", takeOrder+`
s = Vendor.Library.Call();
send (Loose.Op, o);
o.Total = 1;
s = o.Missing;
receive (In.Op, i);
construct i { transform (i) = Gone (o); }`, "")
	output, _ := s.command("check").CombinedOutput()
	contains(t, string(output), "Main.odx:9: Vendor.Library.Call is not available", "Main.odx:10: the port Loose is not bound",
		"Main.odx:11: o can be changed only where it is constructed", "Main.odx:12: o has no part or distinguished field Missing",
		"Main.odx:13: a receive that does not start", "Main.odx:14: no project of the application has the map Gone")
}
