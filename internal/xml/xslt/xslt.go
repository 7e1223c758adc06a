// Package xslt is the transform engine: XSLT 1.0, compiled to closures.
//
// A stylesheet's tree is the form that every kind of map compiles to. Front ends that generate one
// may use these attributes of ExtensionNamespace:
//
//	place  on any element: what errors in and under it give as their place, instead of a file and line
//	value  on a literal element or xsl:attribute: an expression for its text. Nothing is written for an
//	       empty node-set, and a nil source gives a nil element
//	group  on xsl:for-each: an expression; the body runs for the first node with each value,
//	       and $group holds all the nodes with that value
package xslt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// The namespaces that the engine knows.
const (
	Namespace          = "http://www.w3.org/1999/XSL/Transform"
	ExtensionNamespace = "urn:trestle:xslt"
	MicrosoftNamespace = "urn:schemas-microsoft-com:xslt"
	exsltNamespace     = "http://exslt.org/common"
)

// ValueOrder is a data-type for xsl:sort: what reads as a number sorts as one, before all other text.
const ValueOrder = "trestle:value"

// Options connect a stylesheet to its host. Every one may be left out.
type Options struct {
	// Path names the stylesheet in errors, and is the base of its references.
	Path string
	// Open reads what xsl:import, xsl:include or document() in the file from refers to, and gives its path.
	// Nothing else is ever read.
	Open func(from, reference string) (path string, data []byte, err error)

	// Script is given every msxsl:script block, in order, before any call of Function.
	Script func(Script) error
	// Function finds a function that XSLT lacks, or replaces one that it has. A nil Build means that there is none.
	// Build reports a call that cannot run with xpath.Fail, as the code that it makes reports a fault.
	Function func(name *tree.Name) xpath.Function

	// AnyNamespace, Arithmetic and Order are as in xpath.Options.
	AnyNamespace      bool
	Arithmetic, Order func(op string, left, right *xpath.Code) *xpath.Code
	// ImplicitParameters makes each undeclared variable a parameter, which is an empty node-set unless it is given.
	ImplicitParameters bool
}

// Script is an msxsl:script block.
type Script struct {
	Namespace  string // that of its implements-prefix
	Language   string
	Source     string
	Usings     []string // from msxsl:using
	Assemblies []string // from msxsl:assembly
	Path       string
	Line       int    // on which Source begins
	Place      string // what a front end calls the block, if anything
}

// Error is a fault in a stylesheet, or in a run of it. Compile joins all that it finds.
type Error struct {
	Place string // the file and line, or what a front end gave
	Err   error
}

func (e *Error) Error() string { return e.Place + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Stylesheet is a compiled stylesheet, safe to share between goroutines.
type Stylesheet struct {
	start     *mode
	globals   []*global
	implicit  []string
	format    format
	spaces    []spaceRule
	places    []string
	roots     []xpath.Test
	documents documents
	usesRaw   bool // it disables output escaping somewhere
	usesHost  bool // it calls extension functions, whose text may hold what XML forbids

	runs sync.Pool
}

// CompileText compiles a stylesheet's file, in any encoding.
func CompileText(data []byte, options Options) (*Stylesheet, error) {
	doc, err := (&tree.Parser{KeepLines: true}).Parse(data)
	if err != nil {
		return nil, &Error{options.Path, err}
	}
	return Compile(doc, options)
}

// Compile compiles a stylesheet. Its error lists everything that cannot run.
func Compile(doc *tree.Doc, options Options) (*Stylesheet, error) {
	k := newCompiler(options)
	k.load(&file{path: options.Path, doc: doc}, nil)
	k.compileDeclarations()
	if problems := k.allProblems(); len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return k.sheet, nil
}

// Roots lists the root elements that the stylesheet is written for. It is empty if that cannot be told.
func (s *Stylesheet) Roots() []xpath.Test { return s.roots }

// ImplicitParameters lists the variables that the option of that name made parameters.
func (s *Stylesheet) ImplicitParameters() []string { return s.implicit }

// Method is the output method that the stylesheet declares: "xml", "html", "text" or "".
func (s *Stylesheet) Method() string { return s.format.method }

// IsStyled reports whether the stylesheet asks for more of its result's text than a tree can hold.
func (s *Stylesheet) IsStyled() bool { return s.usesRaw || !s.format.isPlain() || !s.format.isUTF8() }

// Parameters supplies the values of a stylesheet's parameters.
type Parameters interface {
	Parameter(name string) (xpath.Value, bool)
}

// Input is what one transform works on.
type Input struct {
	Doc        *tree.Doc
	Parameters Parameters
	// Now fixes the clock that functions read, unless it is zero.
	Now time.Time
	// Message receives the text of each xsl:message that does not end the transform.
	Message func(string)
	// TimeLimit replaces xpath.DefaultTimeLimit unless it is zero.
	TimeLimit time.Duration
	// Context, if set, can end a long transform. Functions that wait get it from ContextOf.
	Context context.Context
}

// Transform returns the result as a tree, which may have no root element, or several.
func (s *Stylesheet) Transform(in Input) (*tree.Doc, error) {
	if s.usesRaw && s.format.method != methodText {
		return s.reparsed(in)
	}
	r := s.begin(in)
	defer r.end()
	r.result.beginTree()
	if err := r.transform(); err != nil {
		return nil, err
	}
	return r.result.builder.Finish(), nil
}

// reparsed gives the tree that a reader of the result's text would see, since unescaped text may be markup.
func (s *Stylesheet) reparsed(in Input) (*tree.Doc, error) {
	text, err := s.write(nil, in, &format{method: methodXML, omitDeclaration: true})
	if err != nil {
		return nil, err
	}
	doc, err := tree.Parse(text)
	if err != nil {
		return nil, &Error{s.places[0], fmt.Errorf("the result is not well-formed XML: %w", err)}
	}
	return doc, nil
}

// Append appends the result as xsl:output describes it.
func (s *Stylesheet) Append(dst []byte, in Input) ([]byte, error) { return s.write(dst, in, &s.format) }

// ContextOf returns the context of the transform that a function runs in.
func ContextOf(c *xpath.Context) context.Context { return runOf(c).in.Context }

// Now is the time for a function: the fixed clock, or the moment at which this transform first asked.
func Now(c *xpath.Context) time.Time {
	r := runOf(c)
	if r.in.Now.IsZero() {
		r.in.Now = time.Now()
	}
	return r.in.Now
}

// State gives functions a value that is made anew for each transform, such as an instance of a script.
type State[T any] struct {
	New func(*xpath.Context) T
	// End, if set, is called when that transform ends, however it does.
	End func(T)
}

func (s *State[T]) end(value any) {
	if s.End != nil {
		s.End(value.(T))
	}
}

// Get returns the value of the transform that a function runs in, making it on first use.
func (s *State[T]) Get(c *xpath.Context) T {
	r := runOf(c)
	for _, held := range r.states {
		if held.owner == stateOwner(s) {
			return held.value.(T)
		}
	}
	value := s.New(c)
	r.states = append(r.states, heldState{s, value})
	return value
}
