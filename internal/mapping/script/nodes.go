package script

import (
	"fmt"
	"iter"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/culture"
	"trestle/internal/xml/xpath"
)

// iterator is an XPathNodeIterator, which is how a method takes a node-set.
type iterator struct {
	nodes    []xpath.Node
	position int
}

// navigator is an XPathNavigator that stays on its node.
type navigator struct{ xpath.Node }

var (
	navigatorType = &vm.Type{
		Name: "System.Xml.XPath.XPathNavigator",
		Format: func(_ *vm.Machine, v vm.Value, _ string, _ *culture.Culture) string {
			return vm.As[*navigator](v).Value()
		},
	}
	iteratorType = &vm.Type{Name: "System.Xml.XPath.XPathNodeIterator", Element: navigatorType, Each: eachNode}
)

func eachNode(_ *vm.Machine, v vm.Value) iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		for _, node := range vm.As[*iterator](v).nodes {
			if !yield(vm.Value{R: &navigator{node}}) {
				return
			}
		}
	}
}

func onlyNode(v xpath.Value) *navigator {
	nodes := v.NodeSet()
	if len(nodes) != 1 {
		vm.Halt(fmt.Errorf("an XPathNavigator needs one node, not %d", len(nodes)))
	}
	return &navigator{nodes[0]}
}

func addNodes(u *vm.Universe) {
	u.Add(iteratorType, func(d *vm.Members) {
		d.Def("int Count", vm.F1(func(_ *vm.Machine, i *iterator) int { return len(i.nodes) }))
		d.Def("int CurrentPosition", vm.F1(func(_ *vm.Machine, i *iterator) int { return i.position }))
		d.Def("This Clone()", vm.F1(func(_ *vm.Machine, i *iterator) *iterator { return new(*i) }))
		d.Def("bool MoveNext()", vm.F1(func(_ *vm.Machine, i *iterator) bool {
			more := i.position < len(i.nodes)
			i.position = min(i.position+1, len(i.nodes))
			return more
		}))
		d.Def("XPathNavigator Current", vm.F1(func(_ *vm.Machine, i *iterator) *navigator {
			if i.position == 0 {
				vm.Throw(vm.InvalidOperationException, "Enumeration has not started. Call MoveNext.")
			}
			return &navigator{i.nodes[i.position-1]}
		}))
	})
	u.Add(navigatorType, func(d *vm.Members) {
		d.Def("string Value", vm.F1(func(m *vm.Machine, n *navigator) string { return m.Made(n.Value()) }))
		d.Def("string Name", vm.F1(func(_ *vm.Machine, n *navigator) string { return n.Name().Qualified() }))
		d.Def("string LocalName", vm.F1(func(_ *vm.Machine, n *navigator) string { return n.Name().Local }))
		d.Def("string NamespaceURI", vm.F1(func(_ *vm.Machine, n *navigator) string { return n.Name().Space }))
		d.Def("string GetAttribute(string, string)", vm.F3(func(_ *vm.Machine, n *navigator, local, space string) string {
			value, _ := n.Doc.Attribute(n.At, space, local)
			return value
		}))
	})
}
