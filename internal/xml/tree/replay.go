package tree

// Sink receives a document piece by piece. Builder and Writer are sinks.
// An element's declarations come first, then its attributes, then its content.
type Sink interface {
	Start(name *Name)
	Declare(prefix *Name, space string)
	Attribute(name *Name, value string)
	Text(value string)
	Leaf(name *Name, value string)
	Comment(value string)
	Instruction(target *Name, value string)
	End()
}

// Replay sends n and all that it contains to a sink. An element brings the declarations that it inherits.
func (d *Doc) Replay(n Node, to Sink) {
	open, end := None, d.End(n)
	for at := max(n, Root+1); at < end; {
		here := &d.nodes[at]
		switch here.kind() {
		case Element:
			if at != n && Node(here.from) == at+1 && Node(here.to) == at+2 && d.nodes[at+1].kind() == Text {
				to.Leaf(d.nameOf(here), d.textOf(&d.nodes[at+1]))
				at++
			} else {
				d.replayStart(at, to, at == n)
				open, at = at, Node(here.from)-1
			}
		case Text:
			to.Text(d.textOf(here))
		case Comment:
			to.Comment(d.textOf(here))
		case Instruction:
			to.Instruction(d.nameOf(here), d.textOf(here))
		case Attribute:
			to.Attribute(d.nameOf(here), d.textOf(here))
		default:
			to.Declare(d.nameOf(here), d.textOf(here))
		}
		for at++; open > Root && open >= n && Node(d.nodes[open].to) == at; open = d.nodes[open].parent {
			to.End()
		}
	}
}

func (d *Doc) replayStart(n Node, to Sink, inherit bool) {
	to.Start(d.Name(n))
	a, end := n+1, d.Content(n)
	for ; a < end && d.nodes[a].kind() == Namespace; a++ {
		if !inherit {
			to.Declare(d.Name(a), d.Value(a))
		}
	}
	if inherit {
		for declared := range d.Declarations(n) {
			if space := d.Value(declared); space != "" || declared > n {
				to.Declare(d.Name(declared), space)
			}
		}
	}
	for ; a < end; a++ {
		to.Attribute(d.Name(a), d.textOf(&d.nodes[a]))
	}
}
