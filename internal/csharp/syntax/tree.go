// Package syntax parses C#. What it cannot read becomes a Bad node, so that the rest of a file stays usable.
package syntax

import "strings"

// Line is where a node begins.
type Line int

// At returns the line.
func (l Line) At() int { return int(l) }

// Expr is an expression.
type Expr interface{ At() int }

// Stmt is a statement. An expression is one too.
type Stmt interface{ At() int }

// Bad stands for text that is not C#, or is of a kind that cannot run.
type Bad struct {
	Line
	Cause string
}

func (b *Bad) Error() string { return b.Cause }

// Type is a type as written: a dotted name with any type arguments, or an array or nullable form of Element.
type Type struct {
	Name    string // "[]" or "?" if there is an Element
	Args    []*Type
	Element *Type
}

func (t *Type) String() string {
	if t.Element != nil {
		return t.Element.String() + t.Name
	}
	if t.Args == nil {
		return t.Name
	}
	args := make([]string, len(t.Args))
	for i, arg := range t.Args {
		args[i] = arg.String()
	}
	return t.Name + "<" + strings.Join(args, ", ") + ">"
}

// The expressions.
type (
	// Literal is a number as written, or the value of a string or character.
	Literal struct {
		Line
		Kind Kind
		Text string
	}
	// Name is an identifier, or a keyword such as this, null or int.
	Name struct {
		Line
		Text string
	}
	// Select is X.Name.
	Select struct {
		Line
		X    Expr
		Name string
	}
	// IfNotNull is X?.Then, in which the name Receiver stands for X.
	IfNotNull struct {
		Line
		X, Then Expr
	}
	// Call is X(Args).
	Call struct {
		Line
		X    Expr
		Args []Expr
	}
	// Index is X[Args].
	Index struct {
		Line
		X    Expr
		Args []Expr
	}
	// Reference is an out or ref argument, which declares X if it has a Type.
	Reference struct {
		Line
		Type *Type
		X    Expr
	}
	// Unary applies an operator, or checked or unchecked.
	Unary struct {
		Line
		Op      string
		X       Expr
		Postfix bool
	}
	// Binary applies an operator.
	Binary struct {
		Line
		Op   string
		X, Y Expr
	}
	// Assign is X = Y, or X Op= Y.
	Assign struct {
		Line
		Op   string
		X, Y Expr
	}
	// Choice is If ? Then : Else.
	Choice struct {
		Line
		If, Then, Else Expr
	}
	// TypeOp is a cast, is, as or default, as Op says.
	TypeOp struct {
		Line
		Op   string
		Type *Type
		X    Expr
	}
	// New makes an object or an array, whose size is its argument. Type is nil for new[].
	New struct {
		Line
		Type  *Type
		Args  []Expr
		Items *Braces
	}
	// Braces is an initializer.
	Braces struct {
		Line
		Items []Expr
	}
)

// Receiver is a name that no program can spell.
const Receiver = "?"

// The statements.
type (
	// Block is a list of statements. Mode may be checked or unchecked.
	Block struct {
		Line
		Mode string
		List []Stmt
	}
	// Declare declares variables.
	Declare struct {
		Line
		Const     bool
		Type      *Type
		Variables []Variable
	}
	// If has a nil Else if it has none.
	If struct {
		Line
		Test       Expr
		Then, Else Stmt
	}
	// Loop is for, while or do.
	Loop struct {
		Line
		Start, Next []Stmt
		Test        Expr
		TestsLast   bool
		Body        Stmt
	}
	// Each is foreach.
	Each struct {
		Line
		Type *Type
		Name string
		In   Expr
		Body Stmt
	}
	// Switch is switch.
	Switch struct {
		Line
		X        Expr
		Sections []Section
	}
	// Jump is break, continue, return or throw.
	Jump struct {
		Line
		Word string
		X    Expr
	}
	// Try has a nil Finally if it has none.
	Try struct {
		Line
		Body, Finally *Block
		Catches       []Catch
	}
)

// Variable is a declared name, with any first value.
type Variable struct {
	Name  string
	Value Expr
}

// Section is part of a switch. A nil label is default.
type Section struct {
	Labels []Expr
	List   []Stmt
}

// Catch is a catch clause. All but its Body may be missing.
type Catch struct {
	Type *Type
	Name string
	When Expr
	Body *Block
}

// Using is a using directive.
type Using struct {
	Alias, Name string
	Static      bool
}

// Class is a declared type.
type Class struct {
	Line
	Word            string // class, enum, struct or interface
	Namespace, Name string
	Partial         bool
	Usings          []Using
	Bases           []*Type
	Members         []*Member
	Nested          []*Class
	Unread          []*Bad // members that could not be parsed
}

// MemberKind says what a member is.
type MemberKind uint8

// The kinds of member. An indexer is a property named Item, with parameters.
const (
	Field MemberKind = iota
	Property
	Method
	Constructor
)

// Member is a member of a class or enum. An operator is a method named by its symbol.
type Member struct {
	Line
	Kind                            MemberKind
	Name                            string
	Type                            *Type
	Static, Const, Public, Override bool
	Params                          []Param
	Value                           Expr  // of a field, or of a property that stores its own value
	Body, Setter                    Stmt  // a property's Body is its getter
	Chain                           *Call // of this or base, from a constructor
}

// Param is a parameter.
type Param struct {
	Name        string
	Type        *Type
	ByRef, Rest bool
	Default     Expr
}
