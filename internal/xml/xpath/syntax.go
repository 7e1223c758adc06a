package xpath

import "trestle/internal/xml/tree"

// Syntax is a parsed expression: a *Literal, *Numeral, *Variable, *Call, *Binary, *Negation, *Filter or *Path.
type Syntax interface{ syntax() }

type (
	// Literal is quoted text.
	Literal struct{ Text string }
	// Numeral is a number as written.
	Numeral struct{ Text string }
	// Variable is a $name.
	Variable struct{ Name *tree.Name }
	// Call applies a function.
	Call struct {
		Name *tree.Name
		Args []Syntax
	}
	// Binary applies an operator, which Op holds as written.
	Binary struct {
		Op          string
		Left, Right Syntax
	}
	// Negation is a leading minus.
	Negation struct{ Operand Syntax }
	// Filter applies predicates to a node-set in document order.
	Filter struct {
		Nodes      Syntax
		Predicates []Syntax
	}
	// Path takes steps from the root if Absolute, else from Start, or from the context node if that is nil.
	Path struct {
		Absolute bool
		Start    Syntax
		Steps    []Step
	}
)

func (*Literal) syntax()  {}
func (*Numeral) syntax()  {}
func (*Variable) syntax() {}
func (*Call) syntax()     {}
func (*Binary) syntax()   {}
func (*Negation) syntax() {}
func (*Filter) syntax()   {}
func (*Path) syntax()     {}

// Step is one step of a path. Predicates that only test local-name() and namespace-uri() are folded into Test.
type Step struct {
	Axis       Axis
	Test       Test
	Predicates []Syntax
	Folded     bool
}

// Axis is the direction of a step.
type Axis uint8

// The axes. Those from Parent on run backwards.
const (
	Child Axis = iota
	Attribute
	Self
	Namespace
	Descendant
	DescendantOrSelf
	FollowingSibling
	Following
	Parent
	Ancestor
	AncestorOrSelf
	PrecedingSibling
	Preceding
)

var axes = map[string]Axis{
	"child": Child, "attribute": Attribute, "self": Self, "namespace": Namespace,
	"descendant": Descendant, "descendant-or-self": DescendantOrSelf,
	"following-sibling": FollowingSibling, "following": Following,
	"parent": Parent, "ancestor": Ancestor, "ancestor-or-self": AncestorOrSelf,
	"preceding-sibling": PrecedingSibling, "preceding": Preceding,
}

// AnyKind is the Kind of the test node().
const AnyKind tree.Kind = 255

// Test says which nodes a step keeps.
type Test struct {
	Kind     tree.Kind
	Local    string // empty for any
	Space    string
	AnySpace bool
}

var (
	anyNode   = Test{Kind: AnyKind, AnySpace: true}
	nodeTypes = map[string]tree.Kind{
		"node": AnyKind, "text": tree.Text, "comment": tree.Comment, "processing-instruction": tree.Instruction,
	}
)

// fold moves leading predicates about the name into the test, which makes BizTalk's paths as quick as any.
func (s *Step) fold() {
	if s.Test.Kind != tree.Element && s.Test.Kind != tree.Attribute {
		return
	}
	for len(s.Predicates) > 0 {
		test := s.Test
		if !test.narrow(s.Predicates[0]) {
			return
		}
		s.Test, s.Predicates, s.Folded = test, s.Predicates[1:], true
	}
}

func (t *Test) narrow(predicate Syntax) bool {
	b, ok := predicate.(*Binary)
	if !ok {
		return false
	}
	if b.Op == "and" {
		return t.narrow(b.Left) && t.narrow(b.Right)
	}
	call, isFunction := b.Left.(*Call)
	value, isLiteral := b.Right.(*Literal)
	if b.Op != "=" || !isFunction || !isLiteral || call.Name.Space != "" {
		return false
	}
	switch {
	case len(call.Args) > 1 || len(call.Args) == 1 && !isDot(call.Args[0]):
		return false
	case call.Name.Local == "local-name" && t.Local == "" && value.Text != "":
		t.Local = value.Text
	case call.Name.Local == "namespace-uri" && t.AnySpace:
		t.Space, t.AnySpace = value.Text, false
	default:
		return false
	}
	return true
}

func isDot(s Syntax) bool {
	p, ok := s.(*Path)
	return ok && !p.Absolute && p.Start == nil && len(p.Steps) == 1 && p.Steps[0].isBare(Self)
}

// isBare reports whether the step is axis::node().
func (s *Step) isBare(axis Axis) bool {
	return s.Axis == axis && s.Test == anyNode && len(s.Predicates) == 0
}

// Operands returns the parts of s that are evaluated at the same context node as s, so not its predicates.
func Operands(s Syntax) []Syntax {
	switch s := s.(type) {
	case *Call:
		return s.Args
	case *Binary:
		return []Syntax{s.Left, s.Right}
	case *Negation:
		return []Syntax{s.Operand}
	case *Filter:
		return []Syntax{s.Nodes}
	case *Path:
		if s.Start != nil {
			return []Syntax{s.Start}
		}
	}
	return nil
}

// usesPosition reports whether s calls position() or last() for its own context.
func usesPosition(s Syntax) bool {
	if isCall(s, "position") || isCall(s, "last") {
		return true
	}
	for _, operand := range Operands(s) {
		if usesPosition(operand) {
			return true
		}
	}
	return false
}

// Accepts reports whether a name passes the test, whatever the kind of its node.
func (t Test) Accepts(name *tree.Name) bool {
	return (t.Local == "" || t.Local == name.Local) && (t.AnySpace || t.Space == name.Space)
}
