package xslt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

type compiler struct {
	Options
	sheet *Stylesheet
	scope *scope

	declarations []declaration
	precedence   int
	opened       int // files

	modes     map[tree.Key]*mode
	templates map[tree.Key]*template
	globals   map[tree.Key]*global
	keys      map[tree.Key]*key
	sets      map[tree.Key]*attributeSet
	symbols   map[tree.Key]*symbols
	aliases   map[string]binding
	roots     rootSurvey

	problems []problem
	probed   map[tree.Key]bool // what the stylesheet tests for before it uses it
}

// problem is a fault in a stylesheet. One with an excuse is dropped if the stylesheet probes for that name.
type problem struct {
	at      element
	err     error
	excuses []tree.Key
}

var (
	unnamed    = tree.KeyOf("", "")
	versionKey = tree.KeyOf(Namespace, "version")
)

func newCompiler(options Options) *compiler {
	k := &compiler{
		Options: options, scope: new(scope),
		sheet: &Stylesheet{places: []string{options.Path}, documents: documents{open: options.Open}},
		modes: map[tree.Key]*mode{}, templates: map[tree.Key]*template{}, globals: map[tree.Key]*global{},
		keys: map[tree.Key]*key{}, sets: map[tree.Key]*attributeSet{}, aliases: map[string]binding{},
		symbols: map[tree.Key]*symbols{unnamed: defaultSymbols()}, probed: map[tree.Key]bool{},
	}
	k.sheet.start = k.mode(unnamed)
	return k
}

func (k *compiler) problem(e element, err error) {
	k.problems = append(k.problems, problem{at: e, err: err})
}

func (k *compiler) problemf(e element, format string, args ...any) {
	k.problem(e, fmt.Errorf(format, args...))
}

// unavailable reports a function or instruction that cannot run, unless the stylesheet guards its use.
func (k *compiler) unavailable(e element, name *tree.Name, err error) {
	excuses := []tree.Key{name.Key}
	if e.isForwardsCompatible() {
		excuses = append(excuses, versionKey)
	}
	k.problems = append(k.problems, problem{e, err, excuses})
}

func (k *compiler) allProblems() (all []error) {
	slices.SortStableFunc(k.problems, func(a, b problem) int {
		return cmp.Or(strings.Compare(a.at.path, b.at.path), cmp.Compare(a.at.at, b.at.at))
	})
	seen := map[string]bool{}
	for _, p := range k.problems {
		err := &Error{p.at.place(), p.err}
		if !seen[err.Error()] && !slices.ContainsFunc(p.excuses, func(key tree.Key) bool { return k.probed[key] }) {
			seen[err.Error()] = true
			all = append(all, err)
		}
	}
	return all
}

func (k *compiler) place(e element) int {
	k.sheet.places = append(k.sheet.places, e.place())
	return len(k.sheet.places) - 1
}

// key returns the expanded form of a name, which may be empty.
func (k *compiler) key(e element, qualified string) tree.Key {
	if qualified == "" {
		return unnamed
	}
	name, err := e.expand(qualified)
	if err != nil {
		k.problem(e, err)
		return unnamed
	}
	return name.Key
}

func (k *compiler) flag(e element, name string) bool {
	value, given := e.attribute(name)
	if given && value != "yes" && value != "no" && !e.isForwardsCompatible() {
		k.problemf(e, "%s must be yes or no, not %q", name, value)
	}
	return value == "yes"
}

// expr is an expression that knows its place.
type expr struct {
	*xpath.Code
	place int
}

func (x expr) text(r *run, n node) string { return x.String(r.at(x.place), n) }

func (x expr) holds(r *run, n node) bool { return x.Bool(r.at(x.place), n) }

func (x expr) value(r *run, n node) xpath.Value { return x.Value(r.at(x.place), n) }

// failing is the code of what cannot run.
func failing(err error) *xpath.Code {
	return xpath.OfValue(xpath.Any, func(*xpath.Context, node) xpath.Value {
		xpath.Fail(err)
		return xpath.Value{}
	})
}

func (k *compiler) xpathOptions(e element) xpath.Options {
	return xpath.Options{
		Namespace: e.resolve, AnyNamespace: k.AnyNamespace, Arithmetic: k.Arithmetic, Order: k.Order, Variable: k.variable,
		Function: func(name *tree.Name, args []*xpath.Code) *xpath.Code { return k.call(e, name, args) },
	}
}

func (k *compiler) expr(e element, source string) expr {
	compiled, err := xpath.Compile(source, k.xpathOptions(e))
	if err != nil {
		k.unavailable(e, e.name(), err)
		return expr{failing(err), k.place(e)}
	}
	if k.scope.atRoot {
		k.roots.note(compiled.Syntax, e.has("test"))
	}
	return expr{compiled.Code, k.place(e)}
}

func (k *compiler) nodes(e element, source string) expr {
	x := k.expr(e, source)
	if x.Nodes == nil {
		k.problemf(e, "%q is %v, but nodes are needed", source, x.Type)
	}
	return x
}

func (k *compiler) patterns(e element, source string) []xpath.Pattern {
	patterns, err := xpath.CompilePattern(source, k.xpathOptions(e))
	if err != nil {
		k.problem(e, err)
	}
	return patterns
}

// matcher compiles a pattern into one test.
func (k *compiler) matcher(e element, source string) func(*xpath.Context, node) bool {
	patterns := k.patterns(e, source)
	return func(c *xpath.Context, n node) bool {
		for i := range patterns {
			if patterns[i].Matches(c, n) {
				return true
			}
		}
		return false
	}
}

// valueTemplate compiles an attribute's value, with its {expressions}.
func (k *compiler) valueTemplate(e element, source string) op {
	var parts []op
	for rest := source; rest != ""; {
		literal, expression, after, err := cutTemplate(rest)
		if err != nil {
			k.problemf(e, "in %q: %w", source, err)
			break
		}
		if rest = after; literal != "" {
			parts = append(parts, constantText(literal))
		} else {
			parts = append(parts, computedText(k.expr(e, expression)))
		}
	}
	return sequence(parts)
}

// cutTemplate parts the first literal text or expression of a value template from the rest.
func cutTemplate(text string) (literal, expression, rest string, err error) {
	switch brace := strings.IndexAny(text, "{}"); {
	case brace < 0:
		return text, "", "", nil
	case brace > 0:
		return text[:brace], "", text[brace:], nil
	case len(text) > 1 && text[1] == text[0]:
		return text[:1], "", text[2:], nil
	case text[0] == '}':
		return "", "", "", errors.New("a '}' must be doubled")
	}
	var quote rune
	for i, r := range text {
		switch {
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '\'':
			quote = r
		case r == '}':
			return "", text[1:i], text[i+1:], nil
		}
	}
	return "", "", "", errors.New("a '{' is never closed")
}
