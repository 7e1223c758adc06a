package btm

import (
	"cmp"
	"slices"
	"strings"

	"trestle/internal/xml/tree"
)

// element is an element of a .btm file. An absent one has no doc, attributes or children.
type element struct {
	doc *tree.Doc
	at  tree.Node
}

func (e element) name() string { return e.doc.Name(e.at).Local }

func (e element) get(attribute string) (value string) {
	if e.doc != nil {
		value, _ = e.doc.Attribute(e.at, "", attribute)
	}
	return value
}

// all returns the elements at the end of a path of names, in which * is any.
func (e element) all(path ...string) (found []element) {
	if e.doc == nil {
		return nil
	} else if len(path) == 0 {
		return []element{e}
	}
	for at := range e.doc.Elements(e.at) {
		if child := (element{e.doc, at}); path[0] == "*" || child.name() == path[0] {
			found = append(found, child.all(path[1:]...)...)
		}
	}
	return found
}

func (e element) child(path ...string) element { return append(e.all(path...), element{})[0] }

func isYes(value string) bool {
	return strings.EqualFold(value, "yes") || strings.EqualFold(value, "true")
}

// input is where a value comes from: a source node, a functoid, or else a constant.
type input struct {
	node     *node
	box      *box
	constant string
	nameOnly bool // it copies the node's name
	deep     bool // it copies the text of all that the node contains
}

func (in input) is(r role) bool { return in.box != nil && in.box.role == r }

// box is a functoid on the map.
type box struct {
	element
	kind
	id, page string
	inputs   []input
	cells    map[string]input // the inputs by their Guid
	outputs  int
	script   script

	visiting, surveyed bool
	traits             trait
	feeds              []feed
	tables             []*box // those whose cells it depends on
}

func (f *box) String() string {
	text := "functoid " + f.id + " (" + f.title
	if label := f.get("Label"); label != "" {
		text += ` "` + label + `"`
	}
	if f.page != "" {
		text += ", on " + f.page
	}
	return text + ")"
}

// input returns an empty constant for one that is not there.
func (f *box) input(i int) input {
	if i < len(f.inputs) {
		return f.inputs[i]
	}
	return input{}
}

func (c *compiler) links() []element { return c.root.all("Pages", "Page", "Links", "Link") }

// readGraph reads the functoids, and hangs links and constants on the target's nodes.
func (c *compiler) readGraph() {
	boxes, pages := map[string]*box{}, c.root.all("Pages", "Page")
	for _, page := range pages {
		for _, e := range page.all("Functoids", "Functoid") {
			f := &box{element: e, kind: kindOf(e), id: e.get("FunctoidID"), cells: map[string]input{}}
			if len(pages) > 1 {
				f.page = page.get("Name")
			}
			if f.role == scripting {
				c.readScript(f)
			}
			boxes[f.id], c.functoids = f, append(c.functoids, f)
		}
	}
	if c.source == nil || c.target == nil {
		return
	}
	byID, drawn := map[string]element{}, map[[3]string]bool{}
	for _, link := range c.links() {
		byID[link.get("LinkID")] = link
		if ends := [3]string{link.get("LinkFrom"), link.get("LinkTo"), link.get("Compiler-Copy-Directive")}; isPath(ends[1]) && !drawn[ends] {
			drawn[ends] = true
			c.attach(link, boxes)
		}
	}
	for _, f := range c.functoids {
		c.readInputs(f, byID, boxes)
	}
	for _, value := range c.root.all("TreeValues", "ConstantValues", "Value") {
		// The editor keeps the constants of nodes that have left the schema.
		if to, err := c.target.find(value.get("Query")); err == nil {
			to.constant, to.hasConstant = value.get("value"), true
			if to.markUsed(); to.constant == "<empty>" {
				to.constant = ""
			}
		}
	}
}

func isPath(end string) bool { return strings.HasPrefix(end, "/") }

func (c *compiler) attach(link element, boxes map[string]*box) {
	from := c.origin(link, boxes)
	to, err := c.target.find(link.get("LinkTo"))
	if err != nil {
		c.problemf("link %s: %w", link.get("LinkID"), err)
	} else if from != (input{}) {
		to.links = append(to.links, from)
		to.markUsed()
	}
}

// origin returns where a link begins, or nothing if that is at fault.
func (c *compiler) origin(link element, boxes map[string]*box) input {
	id, from := link.get("LinkID"), link.get("LinkFrom")
	if directive := cmp.Or(link.get("Compiler-Directive"), "None"); !strings.EqualFold(directive, "None") {
		c.problemf("link %s: Trestle lacks the level matching %q; draw its loops with Looping functoids", id, directive)
	}
	if !isPath(from) {
		f := boxes[from]
		if f == nil {
			c.problemf("link %s comes from functoid %s, which the map lacks", id, from)
			return input{}
		}
		f.outputs++
		return input{box: f}
	}
	n, err := c.source.find(from)
	if err != nil {
		c.problemf("link %s: %w", id, err)
		return input{}
	}
	directive := strings.ToLower(link.get("Compiler-Copy-Directive"))
	return input{node: n, nameOnly: directive == "copyname", deep: !slices.Contains([]string{"", "none", "copyname"}, directive)}
}

func (c *compiler) readInputs(f *box, links map[string]element, boxes map[string]*box) {
	for _, parameter := range f.all("Input-Parameters", "Parameter") {
		in := input{constant: parameter.get("Value")}
		if strings.EqualFold(parameter.get("Type"), "link") {
			link, ok := links[in.constant]
			if !ok {
				c.problemf("%s takes link %s, which the map lacks", f, in.constant)
				continue
			}
			in = c.origin(link, boxes)
		}
		f.inputs, f.cells[strings.ToLower(parameter.get("Guid"))] = append(f.inputs, in), in
	}
}

// checkFunctoids reports what it can of a map whose links cannot be followed.
func (c *compiler) checkFunctoids() {
	for _, f := range c.functoids {
		if f.role == unsupported {
			c.problemf("%s: %s", f, f.excuse)
		}
	}
}
