package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/xml/xpath"
)

// rewriter turns names into reads of the message, and gives comparisons Trestle's rules for absent values.
type rewriter struct {
	bound       map[string]bool // by let
	references  []*reference
	comparisons []Comparison
	err         error
}

func newRewriter(root ast.Node) *rewriter {
	r := &rewriter{bound: map[string]bool{"$env": true}}
	ast.Find(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.VariableDeclaratorNode:
			r.bound[node.Name] = true
		case *ast.CallNode:
			r.checkCall(node)
		}
		return false
	})
	return r
}

func (r *rewriter) checkCall(call *ast.CallNode) {
	name, ok := call.Callee.(*ast.IdentifierNode)
	if !ok {
		return
	}
	if _, known := library[name.Value]; !known {
		names := slices.Concat(slices.Sorted(maps.Keys(library)), builtin.Names)
		r.err = cmp.Or(r.err, fmt.Errorf("unknown function %q%s", name.Value, setting.Suggest(name.Value, names)))
	}
	r.bound[name.Value] = true
}

func (r *rewriter) uses() Uses {
	uses := Uses{Comparisons: r.comparisons}
	for _, ref := range r.references {
		uses.Names = append(uses.Names, ref.name)
	}
	return uses
}

// Visit sees children before their parents.
func (r *rewriter) Visit(node *ast.Node) {
	switch at := (*node).(type) {
	case *ast.IdentifierNode:
		if !r.bound[at.Value] && at.Value != nowName {
			ref := newReference(at.Value)
			r.references = append(r.references, ref)
			ast.Patch(node, call(readName, environment(), &ast.ConstantNode{Value: ref}))
		}
	case *ast.MemberNode:
		if member, ok := at.Property.(*ast.StringNode); ok && !at.Method && referenceIn(at.Node) != nil {
			referenceIn(at.Node).extend(member.Value)
			ast.Patch(node, at.Node)
		}
	case *ast.CallNode:
		r.rewriteCall(at)
	case *ast.BinaryNode:
		r.rewriteComparison(node, at)
	}
}

func (r *rewriter) rewriteCall(at *ast.CallNode) {
	name, ok := at.Callee.(*ast.IdentifierNode)
	if !ok {
		return
	}
	if arity := library[name.Value].arity; arity != len(at.Arguments) {
		r.err = cmp.Or(r.err, fmt.Errorf("%s takes %d arguments, not %d", name.Value, arity, len(at.Arguments)))
		return
	}
	if name.Value == xpathName {
		if path, constant := at.Arguments[0].(*ast.StringNode); constant {
			compiled, err := compilePath(path.Value)
			r.err = cmp.Or(r.err, err)
			at.Arguments[0] = &ast.ConstantNode{Value: compiled}
		}
	}
	at.Arguments = append([]ast.Node{environment()}, at.Arguments...)
}

func compilePath(path string) (*xpath.Expr, error) {
	return xpath.Compile(path, xpath.Options{AnyNamespace: true})
}

func (r *rewriter) rewriteComparison(node *ast.Node, at *ast.BinaryNode) {
	_, leftNil := at.Left.(*ast.NilNode)
	_, rightNil := at.Right.(*ast.NilNode)
	if holds, ordering := orderings[at.Operator]; ordering && !leftNil && !rightNil {
		r.noteComparison(at.Left, at.Right)
		r.noteComparison(at.Right, at.Left)
		test := &comparison{holds: holds, equality: at.Operator == "==" || at.Operator == "!="}
		ast.Patch(node, call(compareName, &ast.ConstantNode{Value: test}, at.Left, at.Right))
		return
	}
	ref := referenceIn(at.Left)
	if ref == nil || !slices.Contains([]string{"in", "contains", "startsWith", "endsWith", "matches"}, at.Operator) {
		return
	}
	if list, ok := at.Right.(*ast.ArrayNode); ok && len(list.Nodes) > 0 {
		r.noteComparison(at.Left, list.Nodes[0])
	}
	read := call(readName, environment(), &ast.ConstantNode{Value: ref})
	ast.Patch(node, &ast.BinaryNode{Operator: "&&", Left: &ast.BinaryNode{Operator: "!=", Left: read, Right: &ast.NilNode{}}, Right: at})
}

func (r *rewriter) noteComparison(side, other ast.Node) {
	ref := referenceIn(side)
	if negated, ok := other.(*ast.UnaryNode); ok {
		other = negated.Node
	}
	if ref == nil {
		return
	}
	switch other.(type) {
	case *ast.StringNode:
		r.comparisons = append(r.comparisons, Comparison{ref.name, message.Text})
	case *ast.IntegerNode, *ast.FloatNode:
		r.comparisons = append(r.comparisons, Comparison{ref.name, message.Number})
	case *ast.BoolNode:
		r.comparisons = append(r.comparisons, Comparison{ref.name, message.Bool})
	}
}

func environment() ast.Node { return &ast.IdentifierNode{Value: "$env"} }

func call(name string, arguments ...ast.Node) *ast.CallNode {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

// referenceIn returns the name that a rewritten node reads, or nil.
func referenceIn(node ast.Node) *reference {
	if read, ok := node.(*ast.CallNode); ok && len(read.Arguments) == 2 {
		if constant, ok := read.Arguments[1].(*ast.ConstantNode); ok {
			ref, _ := constant.Value.(*reference)
			return ref
		}
	}
	return nil
}
