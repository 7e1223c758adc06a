package xlang

import (
	"fmt"
	"slices"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/workflow/xlang/odx"
	"trestle/internal/xml/tree"
)

// faultVariable holds the operation whose response was a SOAP fault, and that response.
const faultVariable = "$fault"

var soapNamespaces = []string{"http://schemas.xmlsoap.org/soap/envelope/", "http://www.w3.org/2003/05/soap-envelope"}

// faultField returns the child of a Fault that has a name, in the spelling of either version of SOAP.
func faultField(doc *tree.Doc, names ...string) tree.Node {
	for child := range doc.Elements(doc.RootElement()) {
		if slices.Contains(names, doc.Name(child).Local) {
			return child
		}
	}
	return tree.None
}

// throwFault throws if a response is a SOAP fault.
func throwFault(r *run, response *envelope, operation string) {
	doc, err := response.Body.Tree()
	if err != nil {
		return // it need not be XML
	}
	if root := doc.Name(doc.RootElement()); root.Local != "Fault" || !slices.Contains(soapNamespaces, root.Space) {
		return
	}
	r.Share(faultVariable, map[string]any{operation: &response.Message})
	reason := ""
	if field := faultField(doc, "faultstring", "Reason"); field != tree.None {
		reason = strings.Clone(tree.TrimSpace(doc.Value(field)))
	}
	vm.Throw(soapException, reason)
}

// faultAs returns the last fault of an operation as a message of a type, or nil if it is not one.
func faultAs(r *run, operation string, roots []*schema.Type) *envelope {
	response, ok := variable[map[string]any](r.Thread, faultVariable)[operation].(*message.Message)
	if !ok {
		return nil
	}
	e := enclose(response)
	if roots == nil {
		return e
	}
	doc := part{e, 0}.tree()
	detail := faultField(doc, "detail", "Detail")
	if detail == tree.None {
		return nil
	}
	for child := range doc.Elements(detail) {
		if slices.ContainsFunc(roots, func(t *schema.Type) bool { return t.Element.Name.Key == doc.Name(child).Key }) {
			e.SetTree(standalone(doc, child))
			return e
		}
	}
	return nil
}

// catchFault compiles a handler for Port.Operation.Fault, and returns the jump at its end.
func (c *compiler) catchFault(handler *odx.Statement, caught *symbol) (exits []int, err error) {
	port, err := c.named(handler.Code[:1], "port")
	if err != nil {
		return nil, err
	}
	operation, faultType := handler.Code.At(2), ""
	for _, o := range port.port.operations {
		for _, declared := range o.Faults {
			if o.Name == operation && declared.Name == handler.Code.At(4) {
				faultType = declared.Type
			}
		}
	}
	if faultType == "" {
		return nil, fmt.Errorf("no port type declares the fault %s", handler.Code)
	}
	if i := slices.IndexFunc(port.port.bound, func(name string) bool { return !c.RepliesWithFaults(name) }); i >= 0 {
		return nil, fmt.Errorf("to catch %s, give the destination of %s the setting `faults: reply`", handler.Code, port.port.bound[i])
	}
	l, err := c.layoutOf(port.port.declaredIn, faultType)
	if err != nil {
		return nil, err
	}
	named := c.declare(odx.Declaration{Line: handler.Line, Kind: "message", Type: documentType.Name, Name: handler.Name})
	named.layout, operation = l, port.Name+"."+operation
	c.when("", computed(c, func(r *run) bool {
		return vm.As[*vm.Instance](r.get(caught)).Type == soapException && faultAs(r, operation, l.parts[0].roots) != nil
	}), func() {
		c.do("catch", func(r *run) { r.put(named, vm.Value{R: faultAs(r, operation, l.parts[0].roots)}) })
		c.block(handler.Body)
		exits = append(exits, c.emit("", nil))
	})
	return exits, nil
}
