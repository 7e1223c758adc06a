package xslt

import (
	"fmt"
	"strconv"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// call compiles a call of one of XSLT's or the host's functions. It returns nil for one of XPath's.
// A call that cannot run is noted and passed over, so that all of them are reported at once.
func (k *compiler) call(e element, name *tree.Name, args []*xpath.Code) (code *xpath.Code) {
	f, hosted := k.function(e, name)
	if f.Build == nil {
		if name.Space == "" && xpath.IsFunction(name.Local) {
			return nil
		}
		err := fmt.Errorf("there is no function %s()", name.Qualified())
		if name.Space != "" {
			err = fmt.Errorf("%w in %s", err, name.Space)
		}
		k.unavailable(e, name, err)
		return failing(err)
	}
	k.sheet.usesHost = k.sheet.usesHost || hosted && name.Space != ""
	if err := xpath.Try(func() { code = f.Compile(name.Qualified(), args) }); err != nil {
		k.problem(e, err)
		return failing(err)
	}
	return code
}

func (k *compiler) function(e element, name *tree.Name) (f xpath.Function, hosted bool) {
	if k.Function != nil {
		if f = k.Function(name); f.Build != nil {
			return f, true
		}
	}
	at := func(build func(element, []*xpath.Code) *xpath.Code, least, most int) xpath.Function {
		return xpath.Function{Min: least, Max: most, Build: func(args []*xpath.Code) *xpath.Code { return build(e, args) }}
	}
	switch name.Space {
	case "":
		f = map[string]xpath.Function{
			"current":             {Build: current},
			"generate-id":         {Max: 1, Build: generateID},
			"unparsed-entity-uri": {Min: 1, Max: 1, Build: unparsedEntityURI},
			"document":            at(k.documentCall, 1, 2),
			"key":                 at(k.keyCall, 2, 2),
			"format-number":       at(k.formatNumberCall, 2, 3),
			"system-property":     at(k.systemProperty, 1, 1),
			"element-available":   at(k.elementAvailable, 1, 1),
			"function-available":  at(k.functionAvailable, 1, 1),
		}[name.Local]
	case MicrosoftNamespace, exsltNamespace:
		if name.Local == "node-set" {
			f = xpath.Function{Min: 1, Max: 1, Build: nodeSet}
		}
	}
	return f, false
}

func current([]*xpath.Code) *xpath.Code {
	return xpath.OfNode(func(c *xpath.Context, _ node) node { return runOf(c).current })
}

func generateID(args []*xpath.Code) *xpath.Code {
	first := func(_ *xpath.Context, n node) node { return n }
	if len(args) == 1 {
		first = args[0].NeedNodes("generate-id()").First
	}
	return xpath.OfString(func(c *xpath.Context, n node) string {
		if n = first(c, n); n.Doc == nil {
			return ""
		}
		id := strconv.AppendInt(append(c.Scratch(), "id"...), int64(n.At), 10)
		if n.Doc != runOf(c).root.Doc {
			id = strconv.AppendInt(append(id, 'd'), int64(c.Rank(n.Doc)), 10)
		}
		if n.Declaration != 0 {
			id = strconv.AppendInt(append(id, 'n'), int64(n.Declaration+1), 10)
		}
		return c.Keep(id)
	})
}

func unparsedEntityURI(args []*xpath.Code) *xpath.Code {
	name := args[0].String
	return xpath.OfString(func(c *xpath.Context, n node) string { return n.Doc.EntityLocation(name(c, n)) })
}

func nodeSet(args []*xpath.Code) *xpath.Code {
	value := args[0].Value
	return xpath.OfValue(xpath.NodeSet, func(c *xpath.Context, n node) xpath.Value {
		v := value(c, n)
		if v.Type < xpath.NodeSet {
			text := xpath.Value{Type: xpath.Fragment, Str: v.String()}.NodeSet()[0]
			if v = (xpath.Value{Type: xpath.NodeSet}); text.Doc.Len() > 1 {
				v.Nodes = []node{{Doc: text.Doc, At: tree.Root + 1}}
			}
		}
		return xpath.Value{Type: xpath.NodeSet, Nodes: v.NodeSet()}
	})
}

// byName compiles an argument that is a qualified name. What it stands for is found at once if it is constant.
func byName[T any](e element, arg *xpath.Code, find func(*tree.Name) T) func(*xpath.Context, node) T {
	lookup := func(qualified string) T {
		name, err := e.expand(qualified)
		if err != nil {
			xpath.Fail(err)
		}
		return find(name)
	}
	if arg.Constant != nil {
		found := lookup(arg.Constant.String())
		return func(*xpath.Context, node) T { return found }
	}
	return func(c *xpath.Context, n node) T { return lookup(arg.String(c, n)) }
}

// probe notes a name that the stylesheet asks about, which excuses its use elsewhere.
func (k *compiler) probe(e element, arg *xpath.Code) {
	if arg.Constant != nil {
		k.probed[k.key(e, arg.Constant.String())] = true
	}
}

func (k *compiler) systemProperty(e element, args []*xpath.Code) *xpath.Code {
	k.probe(e, args[0])
	return xpath.OfStored(xpath.Any, byName(e, args[0], func(name *tree.Name) xpath.Value {
		switch name.Key {
		case versionKey:
			return xpath.Value{Type: xpath.Number, Num: 1}
		case tree.KeyOf(Namespace, "vendor"):
			return xpath.Value{Str: "Trestle"}
		}
		return xpath.Value{}
	}))
}

func (k *compiler) elementAvailable(e element, args []*xpath.Code) *xpath.Code {
	k.probe(e, args[0])
	return xpath.OfBool(byName(e, args[0], func(name *tree.Name) bool {
		space, _ := e.resolve(name.Prefix)
		return space == Namespace && k.instructionCompiler(name.Local) != nil
	}))
}

func (k *compiler) functionAvailable(e element, args []*xpath.Code) *xpath.Code {
	k.probe(e, args[0])
	return xpath.OfBool(byName(e, args[0], func(name *tree.Name) bool {
		f, _ := k.function(e, name)
		return f.Build != nil || name.Space == "" && xpath.IsFunction(name.Local)
	}))
}
