// Package odx reads the XLANG/s text of an orchestration file.
package odx

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/charset"
)

// File is a module: some types, and at most one service.
type File struct {
	Module       string
	PortTypes    map[string][]Operation
	MessageTypes map[string][]Part // the body comes first
	Correlations map[string][]string
	Service      *Service
}

// Operation is one operation of a port type. Its fields name message types.
type Operation struct {
	Name, Request, Response string
	Faults                  []Part
}

// Part is a part of a multi-part message type, or a fault of an operation.
type Part struct{ Name, Type string }

// Service is an orchestration.
type Service struct {
	Name       string
	Parameters []Declaration
	*Statement // the outermost scope
}

// Declaration declares a name.
type Declaration struct {
	Line       int
	Kind       string // port, message, correlation, servicelink, or "" for a variable
	Type, Name string
	Out        bool // of a parameter: it is out or ref
	Implements bool
	Dynamic    bool
	Attributes map[string][]Code // their arguments, by the last part of their names
}

// Statement is a shape, or one statement of an expression or assignment shape.
type Statement struct {
	Line int
	// Kind is its keyword, or "" for a statement of C#.
	Kind string
	// Name is the map, the orchestration, the transaction, or the variable of a catch.
	Name string
	// Code is its expression: a test, a filter, a time, a reason, or the type that is caught.
	Code Code
	// Arguments are in its parentheses, and Results are the messages that it makes.
	Arguments, Results []Code
	Activates, Atomic  bool
	Declarations       []Declaration
	Body, Else         []*Statement
	// Branches are those of a parallel or a listen, or the catches of a scope.
	Branches     []*Statement
	Compensation *Statement
}

// Walk visits a statement and all those within it.
func (s *Statement) Walk(visit func(*Statement)) {
	if s == nil {
		return
	}
	visit(s)
	for _, inner := range slices.Concat(s.Body, s.Else, s.Branches) {
		inner.Walk(visit)
	}
	s.Compensation.Walk(visit)
}

// Error is text that is not XLANG/s.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

const designerEnd = "#endif // __DESIGNER_DATA"

// Parse reads an .odx file.
func Parse(data []byte) (*File, error) {
	decoded, err := charset.Decode(data, "")
	if err != nil {
		if decoded, err = charset.Decode(data, "windows-1252"); err != nil {
			return nil, err
		}
	}
	designer, text, found := strings.Cut(string(decoded), designerEnd)
	if !found {
		designer, text = "", designer
	}
	p := &parser{rest: lex(text, 1+strings.Count(designer, "\n")), line: 1}
	if len(p.rest) == 0 {
		return nil, errors.New("the file has no XLANG/s text: save it once in the orchestration designer")
	}
	for i, t := range p.rest {
		if t.Text == "#" && p.rest.At(i+1) == "error" {
			return nil, &Error{t.Line, "the orchestration is unfinished, and BizTalk would not build it either: " + p.rest.At(i+2)}
		}
	}
	file := p.file()
	if p.err != nil {
		return nil, p.err
	}
	return file, nil
}
