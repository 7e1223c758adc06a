// Package script lets a stylesheet call C#: its own msxsl:script blocks, and the application's helper classes.
package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"trestle/internal/csharp"
	"trestle/internal/csharp/vm"
	"trestle/internal/project"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

// imported are the namespaces that a script need not name.
var imported = strings.Fields("System System.Collections System.Text System.Text.RegularExpressions System.Xml System.Xml.Xsl System.Xml.XPath")

// Host serves one stylesheet.
type Host struct {
	files   *project.Project
	path    string
	program *csharp.Program
	spaces  map[string]*space
	state   xslt.State[*transform]

	// Static fields outlive a message, so transforms that may use them take turns, and hand them on.
	turn    sync.Mutex
	statics vm.Machine
}

// space is what the functions of one XML namespace belong to.
type space struct {
	className string // of a helper class
	blocks    []csharp.Source
	usings    []string
	language  string // of a block that is not C#
	class     *vm.Type
	index     int
}

// transform is what lasts for one message: a machine, and an object for each space that has been called.
type transform struct {
	vm.Machine
	objects []vm.Value
	args    []xpath.Value // of the calls under way
	first   int           // of the innermost call's
}

// New returns the host for the map at a path.
func New(files *project.Project, path string) *Host {
	h := &Host{files: files, path: path, spaces: map[string]*space{}}
	h.state.New = func(c *xpath.Context) *transform {
		t := &transform{objects: make([]vm.Value, len(h.spaces))}
		t.Host, t.Clock = t, func() time.Time { return xslt.Now(c) }
		if h.program.HasStatics() {
			h.turn.Lock()
			t.TakeStatics(&h.statics)
		}
		return t
	}
	h.state.End = func(t *transform) {
		if h.program.HasStatics() {
			h.statics.TakeStatics(&t.Machine)
			h.turn.Unlock()
		}
	}
	return h
}

func (h *Host) space(namespace string) *space {
	if h.spaces[namespace] == nil {
		h.spaces[namespace] = &space{index: len(h.spaces)}
	}
	return h.spaces[namespace]
}

// Bind makes the functions of a namespace the methods of a class in the application's .cs files.
func (h *Host) Bind(namespace, class string) {
	h.space(namespace).className = strings.ReplaceAll(class, "+", ".")
}

// Script is for xslt.Options.
func (h *Host) Script(block xslt.Script) error {
	s := h.space(block.Namespace)
	if language := strings.ToLower(block.Language); language != "c#" && language != "csharp" && language != "cs" {
		if s.language = block.Language; language == "" {
			s.language = "JScript"
		}
		return nil
	}
	source := csharp.Source{Path: block.Path, Line: max(block.Line, 1), Text: block.Source}
	if block.Place != "" {
		source.Path, source.Line = block.Place, 1
	}
	s.blocks, s.usings = append(s.blocks, source), append(s.usings, block.Usings...)
	return nil
}

// Function is for xslt.Options. A namespace of the form clr:Shop.Helper is bound to that class.
func (h *Host) Function(name *tree.Name) xpath.Function {
	if class, ok := strings.CutPrefix(name.Space, "clr:"); ok {
		h.Bind(name.Space, class)
	}
	s := h.spaces[name.Space]
	if s == nil {
		return xpath.Function{}
	}
	return xpath.Function{Max: -1, Build: func(args []*xpath.Code) *xpath.Code {
		code, err := h.compile(s, name.Local, args)
		if err != nil {
			xpath.Fail(fmt.Errorf("%s cannot run: %w", name.Local, err))
		}
		return code
	}}
}

// Has reports whether a script or a class has a method.
func (h *Host) Has(name *tree.Name) bool {
	s := h.spaces[name.Space]
	if s == nil {
		return false
	}
	_, err := h.methods(s, name.Local)
	return err == nil
}

func (h *Host) sources(name string) (sources []csharp.Source) {
	for _, file := range h.files.Declaring(name) {
		sources = append(sources, csharp.Source{Path: h.files.Show(file.Path), Text: file.Text, Distance: project.Distance(h.path, file.Path)})
	}
	return sources
}

func (h *Host) methods(s *space, name string) ([]*vm.Method, error) {
	if h.program == nil {
		h.program = csharp.New(h.sources)
		addNodes(h.program.Types)
	}
	var err error
	switch {
	case s.class != nil:
	case s.blocks != nil:
		s.class = h.program.Script(fmt.Sprint("Script", s.index+1), slices.Concat(imported, s.usings), s.blocks...)
	case s.language != "":
		return nil, fmt.Errorf("it is written in %s; rewrite it in C#", s.language)
	default:
		if s.class, err = h.program.Type(s.className); err != nil {
			return nil, fmt.Errorf("%w; add the class's C# source to the application", err)
		}
	}
	return h.program.Methods(s.class, name)
}

// choose picks among the overloads by the number of arguments, and then by their types.
func choose(methods []*vm.Method, args []*xpath.Code) (best *vm.Method, err error) {
	most := -1
	err = fmt.Errorf("no method of that name takes %d arguments", len(args))
	for _, method := range methods {
		if len(method.Params) != len(args) {
			continue
		}
		if !method.Public {
			err = errors.New("the method is not public")
			continue
		}
		score := 0
		for i, param := range method.Params {
			if method.Err == nil && param.Type == natural(args[i].Type) {
				score++
			}
		}
		if score > most {
			best, most = method, score
		}
	}
	if best == nil {
		return nil, err
	}
	return best, best.Err
}

func (h *Host) compile(s *space, name string, args []*xpath.Code) (*xpath.Code, error) {
	methods, err := h.methods(s, name)
	if err != nil {
		return nil, err
	}
	method, err := choose(methods, args)
	if err != nil {
		return nil, err
	}
	c := &call{host: h, name: name}
	var operands []vm.Code
	var faults []error
	if !method.Static {
		construct, err := h.program.Construct(s.class)
		operands, faults = append(operands, s.object(construct)), append(faults, err)
	}
	for i, param := range method.Params {
		operand, err := parameter(param, i)
		if err != nil {
			return nil, err
		}
		operands, c.args = append(operands, operand), append(c.args, argument(args[i], param.Type))
	}
	code, err := h.program.Call(method, operands...)
	if err = errors.Join(append(faults, err)...); err != nil {
		return nil, err
	}
	return c.result(code)
}

// object returns code that makes the space's object when a transform first needs it.
func (s *space) object(construct vm.Code) vm.Code {
	if construct.Type == nil {
		return vm.Constant(s.class, vm.Value{})
	}
	made := vm.Fn[vm.Value](construct)
	return vm.Of(s.class, func(m *vm.Machine) vm.Value {
		object := &m.Host.(*transform).objects[s.index]
		if object.R == nil {
			*object = made(m)
			m.Keep(*object)
		}
		return *object
	})
}
