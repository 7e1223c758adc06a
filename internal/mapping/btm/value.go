package btm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/xml/tree"
)

// evaluation computes the value of one link. A value mapping moves its cursor into a test, so that all that follows is guarded.
type evaluation struct {
	*compiler
	at   *cursor
	done map[*box]expr
}

func (c *compiler) evaluate(in input, at *cursor) expr {
	return (&evaluation{c, at, map[*box]expr{}}).value(in)
}

func (c *compiler) newVariable(out *markup) (*markup, string) {
	c.variables++
	name := "var:v" + strconv.Itoa(c.variables)
	return out.xsl("variable", "name", name), "$" + name
}

// bind computes an expression once. Its failures are laid to a functoid, if one is given.
func (c *compiler) bind(out *markup, x expr, f *box) expr {
	if x.isConstant {
		return x
	}
	variable, name := c.newVariable(out)
	if variable.set("select", x.source); f != nil {
		variable.at(c.place(f))
	}
	x.source = name
	return x
}

func (e *evaluation) value(in input) expr {
	switch {
	case in.box != nil:
		return e.functoid(in.box)
	case in.node == nil:
		return literal(in.constant)
	case in.nameOnly:
		return literal(in.node.name.Local)
	}
	return e.read(e.at.scope, in.node, in.textStep())
}

// textStep leads from a source node to its value.
func (in input) textStep() string {
	if in.node.attribute || in.deep {
		return ""
	}
	return "/text()"
}

func (e *evaluation) values(inputs []input) (values []expr) {
	for _, in := range inputs {
		values = append(values, e.value(in))
	}
	return values
}

// functoid computes a functoid once for each turn of the loop if that cannot be told from computing it for each link.
func (e *evaluation) functoid(f *box) expr {
	known, out := e.at.known, e.at.head
	if f.traits&ordered != 0 {
		known = e.done
	}
	x, ok := known[f]
	if ok || e.isSpent() {
		return x
	}
	if x = e.compute(f); f.traits&ordered != 0 {
		out = e.at.out
	}
	if canFail := f.role == scripting || f.role == lookup || f.role == lookupResult || f.function == addDays; canFail || f.outputs > 1 {
		x = e.bind(out, x, f)
	}
	known[f] = x
	return x
}

func (e *evaluation) compute(f *box) expr {
	switch f.role {
	case plain, lookupResult:
		return call("functoid:"+f.function, e.values(f.inputs)...)
	case logical:
		return e.test(f)
	case concatenate:
		return joined(e.values(f.inputs))
	case valueMapping, flattening:
		test := e.value(f.inputs[0])
		*e.at = e.at.when(test.isTrue())
		return e.value(f.inputs[1])
	case assert:
		return e.value(f.inputs[2]) // as in a release build
	case iteration:
		return expr{source: "position()"}
	case recordCount:
		return e.recordCount(f)
	case index:
		return e.index(f)
	case cumulative:
		return e.cumulative(f)
	case tableExtractor:
		return e.cell(f)
	case lookup:
		args := e.values(f.used())
		return call("functoid:"+f.function, literal(f.id), args[0], literal(""), args[1], args[2])
	case scripting:
		return call(e.method(f), e.texts(f.inputs)...)
	case unsupported:
	default:
		e.problemf("%s gives no value, so it must be linked straight to the target", f)
	}
	return literal("")
}

func (e *evaluation) texts(inputs []input) []expr {
	texts := e.values(inputs)
	for i := range texts {
		texts[i] = texts[i].asText()
	}
	return texts
}

func joined(values []expr) expr {
	switch len(values) {
	case 0:
		return literal("")
	case 1:
		return values[0].asText()
	}
	x := call("concat", values...)
	x.isText = true
	return x
}

func (e *evaluation) test(f *box) (x expr) {
	switch source := f.inputs[0].node; {
	case f.function == existence && source != nil:
		x = call("boolean", e.read(e.at.scope, source, ""))
	case f.function == existence:
		x = call("boolean", e.value(f.inputs[0]))
	case f.function == isNil && source != nil:
		x = e.isNil(source, e.at.scope)
	case f.function == isNil:
		e.problemf("%s must be linked from a node of the source", f)
		x = call("false")
	default:
		x = call("functoid:"+f.function, e.values(f.inputs)...)
	}
	x.isBoolean = true
	return x
}

func (c *compiler) isNil(n *node, s *scope) expr {
	return expr{source: c.read(s, n, "/@xsi:nil").asText().source + " = 'true'", isBoolean: true}
}

func (c *compiler) absolute(n *node) string {
	var steps []string
	for _, step := range n.below(nil) {
		steps = append(steps, c.names.step(step))
	}
	return "/" + strings.Join(steps, "/")
}

func (e *evaluation) recordCount(f *box) expr {
	source := f.inputs[0].node
	if source == nil {
		e.problemf("%s must be linked from a node of the source", f)
		return literal("")
	}
	if _, ok := e.totals[f]; !ok {
		e.totals[f] = e.bind(e.globals, call("count", expr{source: e.absolute(source)}), f)
	}
	return e.totals[f]
}

func (e *evaluation) index(f *box) expr {
	in, indexed := f.inputs[0], f.indexed()
	if len(indexed) == 0 {
		return e.value(in)
	}
	out := e.at.head
	numbers := e.values(f.inputs[1:])
	if f.traits&ordered != 0 {
		out = e.at.out
	}
	above := indexed[len(indexed)-1].parent
	path := e.between(e.at.at, above)
	for _, n := range in.node.below(above) {
		path += "/" + e.names.step(n)
		if i := slices.Index(indexed, n); i >= 0 {
			path += "[" + e.position(numbers[i], out) + "]"
		}
	}
	return expr{source: strings.TrimPrefix(path, "./") + in.textStep()}
}

// position spells a predicate, in which the context is no longer the loop's.
func (c *compiler) position(number expr, out *markup) string {
	if n, err := strconv.Atoi(strings.TrimSpace(number.constant)); err == nil {
		return strconv.Itoa(n)
	}
	return c.bind(out, call("number", number), nil).source
}

var itemName = tree.NewName("", "item", "")

// cumulative computes a total over the whole document only once, unless its chain could tell.
func (e *evaluation) cumulative(f *box) expr {
	within := f.within()
	if within != nil || f.traits&varies != 0 {
		return e.total(f, within, *e.at)
	}
	if _, ok := e.totals[f]; !ok {
		e.totals[f] = e.bind(e.globals, e.total(f, nil, cursor{out: e.globals}), f)
	}
	return e.totals[f]
}

func (e *evaluation) total(f *box, within *node, at cursor) expr {
	in, function := f.inputs[0], "functoid:"+f.function
	path := e.absolute
	if within != nil {
		path = func(n *node) string { return e.between(at.at, within) + "/" + e.between(within, n) }
	}
	var ends []*node
	for _, source := range in.feeds() {
		ends = append(ends, source.end(true))
	}
	each := cmp.Or(choosePath(ends, cmp.Or(within, e.source.root)), e.source.root)
	if in.node != nil && !in.nameOnly && !in.deep && f.function != average { // an average counts the absent too
		if in.node == each {
			return call(function, expr{source: path(in.node)})
		}
		return call(function, expr{source: path(in.node)}, literal("single"))
	}
	items, name := e.newVariable(at.out)
	inner := enter(items.xsl("for-each", "select", path(each)), each, at.scope)
	inner.isDetached = true
	item := e.evaluate(in, &inner)
	inner.out.add(&markup{name: itemName}).value(item)
	return call(function, expr{source: "msxsl:node-set(" + name + ")/item"})
}
