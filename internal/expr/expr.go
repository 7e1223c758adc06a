// Package expr evaluates filters and {{ }} templates: expr-lang over a message's properties, its body and,
// inside a workflow, variables.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	exprlang "github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"trestle/internal/message"
)

// expression is one compiled expression, safe for concurrent use.
type expression struct {
	source  string
	program *vm.Program
	uses    Uses
	lone    *reference // set when the expression only reads one name, whose exact text can then be used
}

// Uses is what an expression reads, for checking it against an application.
type Uses struct {
	Names       []string // dotted, as written
	Comparisons []Comparison
}

// Comparison is a name compared with a literal of some kind.
type Comparison struct {
	Name string
	With message.Kind
}

func (u *Uses) add(more Uses) {
	u.Names = append(u.Names, more.Names...)
	u.Comparisons = append(u.Comparisons, more.Comparisons...)
}

func compile(source string) (*expression, error) {
	source = strings.TrimSpace(source)
	parsed, err := parser.Parse(source)
	if err != nil {
		return nil, explain(source, err)
	}
	rewriter := newRewriter(parsed.Node)
	program, err := exprlang.Compile(source, append(functions(), exprlang.Patch(rewriter))...)
	if err = cmp.Or(rewriter.err, err); err != nil {
		return nil, explain(source, err)
	}
	compiled := &expression{source: source, program: program, uses: rewriter.uses()}
	compiled.lone = referenceIn(program.Node())
	return compiled, nil
}

// explain shortens the library's errors, which draw the expression over several lines.
func explain(source string, err error) error {
	if drawn, ok := errors.AsType[*file.Error](err); ok {
		if drawn.Prev != nil {
			return fmt.Errorf("in `%s`: %w", source, drawn.Prev)
		}
		return fmt.Errorf("in `%s`: %s", source, drawn.Message)
	}
	return fmt.Errorf("in `%s`: %w", source, err)
}

var machines = sync.Pool{New: func() any { return new(vm.VM) }}

func (e *expression) run(m *message.Message) (any, error) {
	machine := machines.Get().(*vm.VM)
	result, err := machine.Run(e.program, m)
	machines.Put(machine)
	if err != nil {
		for _, name := range e.uses.Names {
			if _, found, _ := newReference(name).read(m); !found && !strings.HasPrefix(name, bodyName) {
				return nil, fmt.Errorf("in `%s`: %w", e.source, absent(name))
			}
		}
		return nil, explain(e.source, err)
	}
	return result, nil
}

func absent(name string) error { return fmt.Errorf("%s has no value", name) }

// dottedName returns a.b.c for a node that spells it.
func dottedName(node ast.Node) (string, bool) {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		return node.Value, true
	case *ast.MemberNode:
		parent, ok := dottedName(node.Node)
		if member, isName := node.Property.(*ast.StringNode); ok && isName {
			return parent + "." + member.Value, true
		}
	}
	return "", false
}
