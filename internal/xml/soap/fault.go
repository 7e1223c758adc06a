package soap

import (
	"fmt"
	"strings"

	"trestle/internal/xml/tree"
)

// The codes of a fault, as SOAP 1.2 spells them.
const (
	Sender         = "Sender"
	Receiver       = "Receiver"
	MustUnderstand = "MustUnderstand"
)

// Fault is a SOAP fault of either version.
type Fault struct {
	Code, Reason string
	Detail       []byte // XML
}

func (f *Fault) Error() string { return fmt.Sprintf("SOAP fault %s: %.500s", f.Code, f.Reason) }

// Final reports whether the fault blames the request, so that repeating it is useless.
func (f *Fault) Final() bool {
	return f.Code == Sender || f.Code == MustUnderstand || f.Code == "VersionMismatch" || f.Code == "DataEncodingUnknown"
}

// Fault returns the fault in the Body, or nil.
func (e *Envelope) Fault() *Fault { return ReadFault(e.doc, e.payload) }

// ReadFault returns the fault that an element is, or nil.
func ReadFault(doc *tree.Doc, at tree.Node) *Fault {
	if at == tree.None || doc.Name(at).Local != "Fault" {
		return nil
	}
	var f Fault
	var detail tree.Node
	switch Version(doc.Name(at).Space) {
	case V11:
		f.Code, f.Reason, detail = text(doc, at, "faultcode"), text(doc, at, "faultstring"), child(doc, at, "detail")
	case V12:
		f.Code, f.Reason, detail = text(doc, at, "Code", "Value"), text(doc, at, "Reason", "Text"), child(doc, at, "Detail")
	default:
		return nil
	}
	f.Code = f.Code[strings.Index(f.Code, ":")+1:]
	switch general, _, _ := strings.Cut(f.Code, "."); general {
	case "Client":
		f.Code = Sender
	case "Server":
		f.Code = Receiver
	}
	if detail != tree.None {
		for element := range doc.Elements(detail) {
			f.Detail = doc.AppendXML(f.Detail, element)
		}
	}
	return &f
}

// Element writes the fault for the Body of an envelope that Wrap makes.
func (f *Fault) Element(v Version) []byte {
	code, detail := Receiver, ""
	if f.Code == MustUnderstand {
		code = f.Code
	} else if f.Final() {
		code = Sender
	}
	if v == V12 {
		if f.Detail != nil {
			detail = "<s:Detail>" + string(f.Detail) + "</s:Detail>"
		}
		return fmt.Appendf(nil, `<s:Fault><s:Code><s:Value>s:%s</s:Value></s:Code><s:Reason><s:Text xml:lang="en">%s</s:Text></s:Reason>%s</s:Fault>`,
			code, Escape(f.Reason), detail)
	}
	if f.Detail != nil {
		detail = "<detail>" + string(f.Detail) + "</detail>"
	}
	code = strings.NewReplacer(Sender, "Client", Receiver, "Server").Replace(code)
	return fmt.Appendf(nil, `<s:Fault><faultcode>s:%s</faultcode><faultstring>%s</faultstring>%s</s:Fault>`, code, Escape(f.Reason), detail)
}
