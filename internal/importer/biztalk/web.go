package biztalk

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/importer/draft"
)

var spanParts = regexp.MustCompile(`^(?:(\d{1,4})\.)?(\d+):(\d+):(\d+)`)

// timeSpan reads .NET's [d.]hh:mm:ss. It gives 0 for anything else, such as Infinite.
func timeSpan(text string) (span time.Duration) {
	if parts := spanParts.FindStringSubmatch(text); parts != nil {
		for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
			count, _ := strconv.Atoi(parts[i+1]) // the days may be left out
			span += time.Duration(count) * unit
		}
	}
	return span
}

// checkMessageBody refuses WCF's ways of picking a body out of a message, or wrapping one.
func (t translator) checkMessageBody(tr transport) {
	for _, name := range []string{"InboundBodyLocation", "OutboundBodyLocation"} {
		if value := tr.settings.text(name); value != "" && value != "UseBodyElement" {
			t.open(tr.at, "The adapter's "+name+" is "+value+".", "Do the same with a map among the port's steps or replies.")
		}
	}
	if behaviours, _ := tr.settings.child("EndpointBehaviorConfiguration").nested(); behaviours.child("*").exists() {
		t.open(tr.at, "The endpoint has the WCF behaviour "+behaviours.child("*").name()+".", "Give credentials in the connection, and headers in the destination.")
	}
}

// restOperation returns the one operation of a WCF-WebHttp transport.
func (t translator) restOperation(tr transport) (method, template string) {
	text := tr.settings.text("HttpMethodAndUrl")
	if !strings.HasPrefix(text, "<") && !tr.settings.child("HttpMethodAndUrl/*").exists() {
		return strings.ToUpper(text), ""
	}
	operations := t.nested(tr.settings.child("HttpMethodAndUrl")).all("Operation")
	if len(operations) > 1 {
		t.open(tr.at, "The adapter has several operations, and only the first is written here.", "Make a location or a send port for each.")
	} else if len(operations) == 0 {
		return "", ""
	}
	return strings.ToUpper(operations[0].attribute("Method")), operations[0].attribute("Url")
}

func withoutDefault(method string) string { return strings.TrimPrefix(method, "POST") }

func (t translator) httpSource(tr transport) draft.Map {
	route, method := tr.address, ""
	if strings.Contains(route, "://") {
		_, route, _ = splitURL(route)
	}
	if file, query, found := strings.Cut(route, "?"); found {
		route = file + "/" + url.PathEscape(query)
		t.differs(tr.at, "Locations are told apart by their paths, so the query of the address has become the path's last part.")
	}
	if tr.kind() == "WCF-WEBHTTP" {
		var template string
		if method, template = t.restOperation(tr); strings.ContainsAny(template, "{?") {
			t.open(tr.at, "The URL has variables.", "Write {Name} in the path or list it under `query`, and copy it to its property with a set step.")
		} else if template != "" {
			route += "/" + strings.TrimPrefix(template, "/")
		}
	}
	t.checkMessageBody(tr)
	t.refuse(tr, "Have a workflow give the reply, and the location its own login.", "LoopBack", "UseSSO")
	t.differs(tr.at, "Unless the port routes its failures, a request in which no record is accepted is answered 422 with the cause, and is not suspended.")
	t.differs(tr.at, "Trestle listens itself, without IIS. Callers need the token that `trestle token` prints, unless you change `auth`.")
	isSOAP := tr.kind() != "HTTP" && tr.kind() != "WCF-WEBHTTP"
	if isSOAP {
		t.checkSOAPSecurity(tr)
		t.differs(tr.at, "No WSDL is published.")
	}
	return draft.Of("http", "/"+strings.ReplaceAll(strings.TrimPrefix(route, "/"), " ", "%20")).With("method", withoutDefault(method)).With("soap", isSOAP).With("reply", tr.twoWay)
}

// security returns the mode and the kind of client credential, from the adapter's settings or its binding's.
func (t translator) security(tr transport) (mode, credential string) {
	binding := t.nested(tr.settings.child("BindingConfiguration"))
	mode = cmp.Or(tr.settings.text("SecurityMode"), binding.child("security").attribute("mode"), binding.child("security").attribute("authenticationMode"))
	if mode == "" && tr.kind() == "WCF-WSHTTP" {
		mode = "Message"
	}
	if mode == "None" {
		return mode, ""
	}
	return mode, cmp.Or(tr.settings.text("TransportClientCredentialType"), tr.settings.text("AuthenticationScheme"),
		binding.child("security/transport").attribute("clientCredentialType"),
		binding.child("httpTransport").attribute("authenticationScheme"), binding.child("httpsTransport").attribute("authenticationScheme"))
}

func (t translator) checkSOAPSecurity(tr transport) {
	if mode, _ := t.security(tr); !slices.Contains([]string{"", "None", "Transport", "TransportCredentialOnly"}, mode) {
		t.open(tr.at, "The security mode "+mode+" needs WS-Security.", "Use TLS with a password or a certificate. A user name token can go in soap_header.")
	}
	if strings.EqualFold(tr.settings.text("MessageEncoding"), "Mtom") {
		t.open(tr.at, "There is no MTOM encoding.", "Have the service accept text.")
	}
}

func (t translator) httpConnection(tr transport, server url.URL) string {
	t.refuse(tr, "Give the connection the login or the proxy's relay.", "UseSSO", "UseAcsAuthentication", "UseSasAuthentication", "ProxyAddress", "ProxyName")
	switch _, credential := t.security(tr); credential {
	case "", "None", "Anonymous":
	case "Basic":
		return t.connect(tr, server, draft.Map{}.With("user", tr.settings.text("UserName")), "password")
	case "Certificate":
		return t.connect(tr, server, nil, "certificate", "key")
	default:
		t.open(tr.at, "HTTP cannot sign in with "+credential+" authentication.", "Give the connection a password, a token, a certificate or OAuth2.")
	}
	return t.connect(tr, server, nil)
}

func (t translator) httpDestination(tr transport) draft.Map {
	server, route, query := splitURL(tr.address)
	s, method, options := tr.settings, "", draft.Map{}
	switch tr.kind() {
	case "HTTP":
		options = draft.Of("headers", draft.Of("Content-Type", cmp.Or(s.text("ContentType"), "text/xml")))
	case "WCF-WEBHTTP":
		var template string
		method, template = t.restOperation(tr)
		template, more, _ := strings.Cut(t.withProperties(tr, template), "?")
		if query = strings.Trim(query+"&"+more, "&"); template != "" {
			route = strings.TrimSuffix(route, "/") + "/" + strings.TrimPrefix(template, "/")
		}
		options = options.With("headers", t.headers(s.text("HttpHeaders")))
	default:
		options = t.soapOptions(tr)
	}
	t.checkMessageBody(tr)
	timeout := cmp.Or(timeSpan(s.text("SendTimeout")), time.Duration(s.number("RequestTimeout", 0))*time.Second)
	if timeout == time.Minute {
		timeout = 0
	}
	to := draft.Of("http", draft.Literal(cmp.Or(route, "/"))+t.query(query)).With("connection", t.httpConnection(tr, server)).With("method", withoutDefault(method))
	return append(to, options...).With("timeout", timeout).With("reply", tr.twoWay)
}

var slot = regexp.MustCompile(`\{[^{}]+\}`)

// withProperties turns the {variable} slots of a URL into expressions.
func (t translator) withProperties(tr transport, template string) string {
	variables := t.nested(tr.settings.child("VariablePropertyMapping")).all("Variable")
	return slot.ReplaceAllStringFunc(template, func(written string) string {
		for _, v := range variables {
			if !strings.EqualFold("{"+v.attribute("Name")+"}", written) {
				continue
			}
			for _, file := range t.schemas.Files() {
				if namespace, _, _ := t.copies.TypeName(file.Path); file.Namespace == v.attribute("PropertyNamespace") {
					return "{{ " + strings.TrimPrefix(namespace+"."+v.attribute("PropertyName"), ".") + " }}"
				}
			}
		}
		t.open(tr.at, "No property schema defines what fills "+written+" in the URL.", "Write the property's name in {{ }}.")
		return written
	})
}

// query makes a variable of each constant, since any of them may be a key.
func (t translator) query(query string) (written draft.Expanded) {
	separator := "?"
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if value == "" || strings.HasPrefix(value, "{{") && strings.HasSuffix(value, "}}") {
			written += draft.Literal(separator + pair)
		} else {
			written += draft.Literal(separator+name+"=") + t.Variable(t.entry.Name+"_"+name, "", "the query parameter "+name+" of the "+t.entry.Title()+", escaped as in a URL")
		}
		separator = "&"
	}
	return written
}

// headers makes a variable of each value that may be a secret.
func (t translator) headers(lines string) (headers draft.Map) {
	for line := range strings.Lines(lines) {
		name, value, found := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); !found {
			continue
		}
		if slices.Contains([]string{"content-type", "accept", "user-agent"}, strings.ToLower(name)) {
			headers = headers.With(name, strings.TrimSpace(value))
		} else {
			headers = headers.With(name, t.Variable(t.entry.Name+"_"+name, "", "the header "+name+" of the "+t.entry.Title()))
		}
	}
	return headers
}

func (t translator) soapOptions(tr transport) draft.Map {
	t.checkSOAPSecurity(tr)
	version := "1.1"
	if tr.kind() == "WCF-WSHTTP" || tr.settings.is("UseSoap12") {
		version = "1.2"
	}
	addressing := tr.kind() == "WCF-WSHTTP"
	switch tr.kind() {
	case "SOAP":
		t.open(tr.at, "The SOAP adapter calls through a .NET proxy class, which wraps the message's parts.", "Map the message to the operation's request element, and give its action.")
	case "WCF-CUSTOMHTTP":
		binding := t.nested(tr.settings.child("BindingConfiguration"))
		for _, part := range binding.all("*") {
			if !slices.Contains([]string{"textMessageEncoding", "httpTransport", "httpsTransport", "security"}, part.name()) {
				t.open(tr.at, "The custom binding's "+part.name()+" has no counterpart.", "Have the service accept plain SOAP.")
			}
		}
		spelt := cmp.Or(binding.child("textMessageEncoding").attribute("messageVersion"), "Soap12WSAddressing10")
		if addressing = spelt != "Soap11" && spelt != "Soap12"; !strings.HasPrefix(spelt, "Soap11") {
			version = "1.2"
		}
	}
	if tr.twoWay && tr.settings.is("PropagateFaultMessage") {
		t.differs(tr.at, "A SOAP fault fails its request. With `faults: reply` it is published as the reply.")
	}
	return draft.Of("soap", version).With("addressing", addressing).With("action", t.action(tr))
}

// operation is an action, with the name that an orchestration's port gives it.
type operation struct{ name, action string }

func (t translator) actions(tr transport) (operations []operation) {
	static := tr.settings.child("StaticAction")
	if text := static.value(); text != "" && text[0] != '<' {
		return []operation{{"", text}}
	}
	for _, e := range t.nested(static).all("Operation") {
		operations = append(operations, operation{e.attribute("Name"), e.attribute("Action")})
	}
	t.operations[t.entry] = operations
	return operations
}

// action returns the SOAP action, or a template that picks it by the orchestration's operation.
func (t translator) action(tr transport) string {
	operations := t.actions(tr)
	switch len(operations) {
	case 0:
		return ""
	case 1:
		return operations[0].action
	}
	var choices strings.Builder
	for _, o := range operations {
		fmt.Fprintf(&choices, "BTS.Operation == %q ? %q : ", o.name, o.action)
	}
	return "{{ " + choices.String() + "WCF.Action }}"
}
