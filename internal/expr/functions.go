package expr

import (
	"fmt"
	"path"
	"strings"
	"time"

	exprlang "github.com/expr-lang/expr"
	"github.com/google/uuid"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

const (
	readName    = "$read"
	compareName = "$compare"
	xpathName   = "xpath"
	nowName     = "now"
)

type function struct {
	arity int
	run   func(m *message.Message, arguments []any) (any, error)
}

// library is what Trestle adds to expr-lang's own functions.
var library = map[string]function{
	xpathName:   {1, evaluatePath},
	"basename":  onPath(path.Base),
	"dirname":   onPath(path.Dir),
	"extension": onPath(path.Ext),
	"stem":      onPath(func(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }),
	"text": {0, func(m *message.Message, _ []any) (any, error) {
		data, err := m.Body.Bytes()
		return string(data), err
	}},
	"uuid": {0, func(m *message.Message, _ []any) (any, error) {
		if m.Scope != nil {
			return m.Scope.NewID(), nil
		}
		return uuid.NewString(), nil
	}},
	nowName: {0, func(m *message.Message, _ []any) (any, error) {
		if m.Scope != nil {
			return m.Scope.Now(), nil
		}
		return time.Now(), nil
	}},
}

func functions() []exprlang.Option {
	options := []exprlang.Option{
		exprlang.DisableBuiltin(nowName),
		exprlang.Function(readName, func(arguments ...any) (any, error) {
			value, _, err := arguments[1].(*reference).read(arguments[0].(*message.Message))
			return value, err
		}),
		exprlang.Function(compareName, func(arguments ...any) (any, error) {
			return arguments[0].(*comparison).test(arguments[1], arguments[2])
		}),
	}
	for name, function := range library {
		options = append(options, exprlang.Function(name, func(arguments ...any) (any, error) {
			return function.run(arguments[0].(*message.Message), arguments[1:])
		}))
	}
	return options
}

// onPath takes either kind of slash, since file names come from Windows partners too.
func onPath(part func(string) string) function {
	return function{1, func(_ *message.Message, arguments []any) (any, error) {
		name, ok := arguments[0].(string)
		if !ok {
			return nil, fmt.Errorf("expected a path, got %s", describe(arguments[0]))
		}
		return part(strings.ReplaceAll(name, `\`, "/")), nil
	}}
}

func evaluatePath(m *message.Message, arguments []any) (any, error) {
	compiled, ok := arguments[0].(*xpath.Expr)
	if !ok {
		var err error
		if compiled, err = compilePath(fmt.Sprint(arguments[0])); err != nil {
			return nil, err
		}
	}
	doc, err := m.Body.Tree()
	if err != nil {
		return nil, err
	}
	if compiled.Type != xpath.Number && compiled.Type != xpath.Boolean {
		text, _, err := compiled.Text(doc, tree.Root)
		return text, err
	}
	value, err := compiled.Evaluate(doc, tree.Root)
	if compiled.Type == xpath.Boolean {
		return value.Num != 0, err
	}
	if whole := int(value.Num); float64(whole) == value.Num {
		return whole, err
	}
	return value.Num, err
}
