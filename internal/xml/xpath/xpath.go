// Package xpath compiles XPath 1.0 to typed closures over package tree.
package xpath

import (
	"slices"
	"sync"

	"trestle/internal/xml/tree"
)

// Options say what the names in an expression mean. The zero value gives plain XPath 1.0.
// The hooks run at compile time, and report a fault with Fail.
type Options struct {
	// Namespace resolves a prefix.
	Namespace func(prefix string) (string, bool)
	// AnyNamespace makes a name without a prefix match in any namespace.
	AnyNamespace bool
	// Variable returns the code that reads a variable, or nil if there is no such variable.
	Variable func(name *tree.Name) *Code
	// Function returns the code of a call, or nil to leave it to the core functions.
	Function func(name *tree.Name, args []*Code) *Code
	// Arithmetic, if set, compiles + - * div and mod. A negation reaches it as a subtraction from 0.
	Arithmetic func(op string, left, right *Code) *Code
	// Order, if set, compiles < <= > and >=.
	Order func(op string, left, right *Code) *Code
}

// Expr is a compiled expression, safe to share between goroutines.
type Expr struct {
	Source string
	Syntax Syntax
	*Code
}

// Compile parses and compiles an expression.
func Compile(source string, options Options) (*Expr, error) {
	syntax, err := Parse(source, options)
	if err != nil {
		return nil, err
	}
	e := &Expr{Source: source, Syntax: syntax}
	if err := Try(func() { e.Code = (&compiler{Options: options}).compile(syntax) }); err != nil {
		return nil, inExpression(source, err)
	}
	return e, nil
}

// Try runs f, and returns the error of any call of Fail in it.
func Try(f func()) (err error) {
	defer Catch(&err)
	f()
	return nil
}

var contexts = sync.Pool{New: func() any { return new(Context) }}

func borrowContext() *Context {
	c := contexts.Get().(*Context)
	c.Reset()
	return c
}

// returnContext pools a context, unless what is left on its stack would keep a large document alive.
func returnContext(c *Context, doc *tree.Doc) {
	if doc.Size() < 1<<20 {
		contexts.Put(c)
	}
}

// Text evaluates the expression at a node, as text. Only an empty node-set is not found.
// The text may point into the document's memory.
func (e *Expr) Text(doc *tree.Doc, at tree.Node) (text string, found bool, err error) {
	defer Catch(&err)
	c, n := borrowContext(), Node{Doc: doc, At: at}
	if e.Type == NodeSet {
		first := e.First(c, n)
		text, found = first.Value(), first.Doc != nil
	} else {
		text, found = e.String(c, n), true
	}
	returnContext(c, doc)
	return text, found, nil
}

// Evaluate evaluates the expression at a node.
func (e *Expr) Evaluate(doc *tree.Doc, at tree.Node) (v Value, err error) {
	defer Catch(&err)
	c := borrowContext()
	v = e.Value(c, Node{Doc: doc, At: at})
	v.Nodes = slices.Clone(v.Nodes)
	returnContext(c, doc)
	return v, nil
}
