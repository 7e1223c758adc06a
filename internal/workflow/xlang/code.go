package xlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/csharp"
	"trestle/internal/csharp/vm"
	"trestle/internal/workflow/xlang/odx"
	"trestle/internal/xml/xpath"
)

// snippet is compiled C#, with the variables that it mentions.
type snippet struct {
	*csharp.Snippet
	scope       *csharp.Scope
	symbols     []*symbol
	variables   []*csharp.Variable
	constructed []*symbol
	replaced    *symbol // whose old value it does not read
}

// run runs the code. What it changed before it threw stays changed.
func (s *snippet) run(r *run) vm.Value {
	state := s.scope.NewState()
	for i, symbol := range s.symbols {
		if symbol != s.replaced {
			*state.Of(s.variables[i]) = r.get(symbol)
		}
	}
	finished := false
	defer func() {
		for i, symbol := range s.symbols {
			// A message that is only read is not stored again.
			if (finished || symbol != s.replaced) && (symbol.layout == nil || slices.Contains(s.constructed, symbol)) {
				r.put(symbol, *state.Of(s.variables[i]))
			}
		}
	}()
	result := s.Call(r.machine, state)
	finished = true
	return result
}

// rewriter turns XLANG/s into C#: each field, property and path becomes a member that is made for it.
type rewriter struct {
	*compiler
	snippet  *snippet
	members  *vm.Members // of the snippet's scope
	mentions map[*symbol]int
	depth    int
	err      error
}

func (c *compiler) newRewriter() *rewriter {
	w := &rewriter{compiler: c, snippet: &snippet{scope: c.csharp.NewScope(c.unit.Module), constructed: c.around.constructed}, mentions: map[*symbol]int{}}
	w.snippet.scope.Type.Name = c.unique("this scope")
	c.csharp.Types.Add(w.snippet.scope.Type, func(d *vm.Members) { w.members = d })
	c.csharp.Types.Declared(w.snippet.scope.Type, "")
	return w
}

func (w *rewriter) fail(err error) { w.err = errors.Join(w.err, err) }

func (w *rewriter) source(code odx.Code) csharp.Source {
	return csharp.Source{Path: w.unit.path, Line: code[0].Line, Text: code.String()}
}

// expression compiles an expression, converted to a type unless that is nil.
func (c *compiler) expression(code odx.Code, want *vm.Type) (_ *snippet, err error) {
	if len(code) == 0 {
		return nil, errors.New("an expression is missing")
	}
	w := c.newRewriter()
	if code = w.value(code, want); w.err != nil {
		return nil, w.err
	}
	w.snippet.Snippet, err = w.snippet.scope.Expression(w.source(code), want)
	return w.snippet, err
}

func (c *compiler) expressionStatement(code odx.Code) (err error) {
	if len(code) == 0 {
		return nil
	}
	w := c.newRewriter()
	if code = w.statement(code); w.err != nil {
		return w.err
	}
	w.snippet.Snippet, err = w.snippet.scope.Statements(w.source(append(slices.Clip(code), words(code[len(code)-1], ";")...)))
	compiled := w.snippet
	c.do("", func(r *run) { compiled.run(r) })
	return err
}

// words makes tokens on the line of another.
func words(at odx.Token, texts ...string) (code odx.Code) {
	for _, text := range texts {
		code = append(code, odx.Token{Text: text, Line: at.Line})
	}
	return code
}

// arguments returns what is in the parentheses that code begins with, and what follows them.
func arguments(code odx.Code) (inside, rest odx.Code) {
	end := 1 + code[1:].Until()
	return code[1:end], code[min(end+1, len(code)):]
}

func isPath(code odx.Code) bool {
	if code.At(0) != "xpath" || code.At(1) != "(" {
		return false
	}
	_, rest := arguments(code[1:])
	return len(rest) == 0
}

func (w *rewriter) statement(code odx.Code) odx.Code {
	equals := code.Until("=")
	if equals == 0 || equals >= len(code)-1 || !code[equals-1].IsName() && code.At(equals-1) != ")" {
		return w.rewrite(code)
	}
	left, right, target := code[:equals], code[equals+1:], w.symbols[code.At(0)]
	switch {
	case isPath(left):
		return w.pathCall(left[0], left[2:len(left)-1], vm.Void, w.rewrite(right))
	case left.At(2) == "*" && right.At(2) == "*":
		return slices.Concat(w.whole(left[:1]), w.accessor(left[0], messageType, nil,
			func(_ machine, e *envelope, from vm.Value) { e.takeContext(vm.As[*envelope](from)) }), words(left[0], "="), w.whole(right[:1]))
	case target != nil && target.layout != nil:
		if index, size := target.layout.partAt(left[1:]); size+1 == len(left) {
			return slices.Concat(w.whole(left[:1]), w.assigner(left[0], index, size == 0), words(left[0], "="), w.content(right))
		}
	}
	var want *vm.Type
	if isPath(right) {
		if probe, err := w.expression(left, nil); err == nil {
			want = probe.Type
		}
	}
	code = slices.Concat(w.rewrite(left), code[equals:equals+1], w.value(right, want))
	if len(left) == 1 && w.mentions[target] == 1 {
		w.snippet.replaced = target
	}
	return code
}

// whole keeps the name of a message as it is, though its body may be a string or a number.
func (w *rewriter) whole(code odx.Code) odx.Code {
	s, err := w.named(code, "message")
	if w.fail(err); err == nil {
		w.mention(s)
	}
	return verbatim(code[0])
}

// verbatim spells the name of a variable, which may be a keyword in C#.
func verbatim(name odx.Token) odx.Code { return words(name, "@"+name.Text) }

// content rewrites what a message is to be made of.
func (w *rewriter) content(code odx.Code) odx.Code {
	if s := w.symbols[code.At(0)]; len(code) == 1 && s != nil && s.layout != nil {
		return w.whole(code)
	}
	if probe, err := w.expression(code, nil); err == nil {
		if _, isScalar := scalarOf(probe.Type); !isScalar && !probe.Type.Is(nodeType) && !slices.Contains(assignable, probe.Type) {
			w.fail(fmt.Errorf("a message cannot be made of a %s", probe.Type))
		}
	}
	return w.rewrite(code)
}

// value rewrites an expression. A call of xpath() that is all of it gives the type that is wanted.
func (w *rewriter) value(code odx.Code, want *vm.Type) odx.Code {
	if _, isScalar := scalarOf(want); isPath(code) && (isScalar || want == listType || want.Is(nodeType)) {
		return w.pathCall(code[0], code[2:len(code)-1], want, nil)
	}
	return w.rewrite(code)
}

const maxRewriteDepth = 100

func (w *rewriter) rewrite(code odx.Code) (out odx.Code) {
	if w.depth++; w.depth > maxRewriteDepth {
		w.fail(errors.New("the expression is nested too deep"))
		return code
	}
	defer func() { w.depth-- }()
	for len(code) > 0 {
		made, rest := code[:1], code[1:]
		if code[0].IsName() && out.At(len(out)-1) != "." {
			made, rest = w.name(code)
		}
		out, code = append(out, made...), rest
	}
	return out
}

// name rewrites the term that begins with a name.
func (w *rewriter) name(code odx.Code) (made, rest odx.Code) {
	name, size := code.Name()
	s, at, after := w.symbols[code.At(0)], code[0], code[size:]
	switch {
	case after.At(0) == "exists":
		return w.exists(name, after)
	case s != nil && s.broken:
		w.fail(errReported)
	case s != nil && s.layout != nil:
		w.mention(s)
		made, rest = w.messageTerm(s, at, code[1:])
		return append(verbatim(at), made...), rest
	case s != nil && s.class != nil:
		w.mention(s)
		return verbatim(at), code[1:]
	case after.At(0) != "(":
	case s != nil && s.Kind == "correlation":
		inside, rest := arguments(after)
		return w.correlated(at, s, inside.String()), rest
	case s != nil && s.port != nil, name == w.unit.Service.Name:
		inside, rest := arguments(after)
		return w.setting(at, s, inside.String()), rest
	case name == "xpath":
		inside, rest := arguments(after)
		if _, isText := rest[min(1, len(rest)):min(2, len(rest))].Unquote(); isText && (rest.At(0) == "==" || rest.At(0) == "!=") {
			return w.pathCall(at, inside, vm.String, nil), rest
		}
		return w.pathCall(at, inside, nil, nil), rest
	case name == "typeof", name == "System.Type.GetType":
		inside, rest := arguments(after)
		return w.typeValue(at, inside, name == "typeof"), rest
	case name == "succeeded":
		inside, rest := arguments(after)
		return w.succeeded(at, inside.String()), rest
	case strings.HasPrefix(name, "Microsoft.RuleEngine."):
		w.fail(errors.New("calls of the rules engine are not supported"))
	}
	return code[:1], code[1:]
}

func (w *rewriter) mention(s *symbol) {
	if w.mentions[s]++; w.mentions[s] == 1 {
		w.mentioned = append(w.mentioned, s)
		w.snippet.symbols = append(w.snippet.symbols, s)
		w.snippet.variables = append(w.snippet.variables, w.snippet.scope.Declare(s.Name, s.class))
	}
}

// global makes a bare name that reads, and may write, a value.
func (w *rewriter) global(at odx.Token, t *vm.Type, get func(machine) vm.Value, set func(machine, vm.Value)) odx.Code {
	name := w.unique("_value")
	w.members.Add(vm.Get+name, &vm.Method{Static: true, Result: t, Body: vm.F0(get)})
	if set != nil {
		w.members.Add(vm.Set+name, &vm.Method{Static: true, Result: vm.Void, Params: []vm.Param{{Type: t}}, Body: vm.Do1(set)})
	}
	return words(at, name)
}

// setting is a property of a port or, with no symbol, of the service.
func (w *rewriter) setting(at odx.Token, s *symbol, name string) odx.Code {
	switch short := strings.TrimPrefix(name, baseTypes); {
	case s == nil && short == "InstanceId":
		return w.global(at, vm.String, func(m machine) vm.Value {
			return vm.Value{S: fmt.Sprint(variable[map[string]any](threadOf(m), "run")["id"])}
		}, nil)
	case s != nil && s.Dynamic && (short == "Address" || short == "TransportType"):
		return w.global(at, vm.String, func(m machine) vm.Value { return vm.Value{S: variable[string](threadOf(m), s.key+short)} },
			func(m machine, v vm.Value) { threadOf(m).Share(s.key+short, vm.OrEmpty(v.S)) })
	}
	w.fail(fmt.Errorf("%s(%s) is not available", at.Text, name))
	return words(at, "null")
}

// pathCall makes a call of xpath() that gives a type, or with a value stores that.
func (w *rewriter) pathCall(at odx.Token, inside odx.Code, want *vm.Type, value odx.Code) odx.Code {
	compile := func(source string) *xpath.Expr { return compilePath(source, nil) }
	if parts := inside.Split(); len(parts) == 2 {
		if source, ok := parts[1].Unquote(); ok {
			if path, err := xpath.Compile(source, xpath.Options{}); err == nil { // one that is wrong throws, as in BizTalk
				compile = func(string) *xpath.Expr { return path }
				if want == nil {
					want = pathTypes[path.Type]
				}
			}
		}
	}
	if want == nil {
		want = vm.Object
	}
	method := &vm.Method{Static: true, Result: want, Params: []vm.Param{{Type: vm.Object}, {Type: vm.String, RefusesNull: true}}}
	method.Body = vm.F2(func(m machine, from vm.Box, source string) vm.Value {
		return converted(m, evaluate(from, compile(source)), want)
	})
	name := w.unique("xpath")
	call := append(words(at, name, "("), w.rewrite(inside)...)
	if value != nil {
		method.Params = append(method.Params, vm.Param{Type: vm.Object})
		method.Body = vm.Do3(func(m machine, into vm.Box, source string, v vm.Box) { store(m, into, compile(source), v) })
		call = slices.Concat(call, words(at, ","), value)
	}
	w.members.Add(name, method)
	return append(call, words(at, ")")...)
}
