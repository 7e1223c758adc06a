package csharp

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// part is one declaration of a class, which decides what the names in it mean.
type part struct {
	*class
	path   string
	usings []syntax.Using
}

func (s *part) fault(line int, err error) *vm.Error {
	if placed, ok := errors.AsType[*vm.Error](err); ok {
		return placed
	}
	return &vm.Error{Place: vm.Place{Path: s.path, Line: line}, Err: err}
}

func (s *part) resolve(written *syntax.Type) (*vm.Type, error) {
	t, err := s.program.Types.Resolve(written, s.findType)
	if err != nil {
		return nil, err
	}
	if k := s.program.classes[t]; k != nil && k.unusable != nil {
		return nil, k.unusable
	}
	return t, nil
}

// findType returns the type that a dotted name means here, or nil.
func (s *part) findType(name string, args ...*vm.Type) *vm.Type {
	// A script seldom names a class of the application, whose files are then never searched.
	t := s.lookUp(name, args)
	if s.file != nil || t == nil && name != "System" && !strings.HasPrefix(name, "System.") {
		for simple := range strings.SplitSeq(name, ".") {
			s.program.load(simple)
		}
		t = s.lookUp(name, args)
	}
	if k := s.program.classes[t]; k != nil {
		k.findBase()
	}
	return t
}

func (s *part) lookUp(name string, args []*vm.Type) *vm.Type {
	var candidates []string
	for k := s.class; k != nil && k.Type != nil; k = k.outer {
		candidates = append(candidates, k.Name+"."+name)
	}
	for space := s.namespace; space != ""; space = space[:max(strings.LastIndexByte(space, '.'), 0)] {
		candidates = append(candidates, space+"."+name)
	}
	candidates = append(candidates, name)
	first, _, _ := strings.Cut(name, ".")
	for _, using := range s.usings {
		switch using.Alias {
		case "":
			candidates = append(candidates, using.Name+"."+name)
		case first:
			s.program.load(using.Name[strings.LastIndexByte(using.Name, '.')+1:])
			candidates = append(candidates, using.Name+name[len(first):])
		}
	}
	for _, candidate := range candidates {
		if t := s.program.Types.Find(candidate, args...); t != nil {
			return t
		}
	}
	return nil
}

// load declares the types with a simple name that the application's files hold.
func (p *Program) load(name string) {
	if p.files == nil || p.loaded[name] {
		return
	}
	p.loaded[name] = true
	files := p.files(name)
	slices.SortStableFunc(files, func(a, b Source) int { return a.Distance - b.Distance })
	for _, file := range files {
		declared, bad := syntax.ParseFile(file.Text)
		for _, d := range declared {
			if d.Name == name {
				p.declare(&file, d, bad)
			}
		}
	}
}

func (p *Program) declare(file *Source, d *syntax.Class, bad *syntax.Bad) {
	name := strings.TrimPrefix(d.Namespace+"."+d.Name, ".")
	t := p.Types.Find(name)
	k := p.classes[t]
	switch {
	case t == nil:
		k = p.newDeclared(name, d.Word, nil)
		k.namespace, k.file = d.Namespace, file
	case k == nil, k.file == nil, k.file.Distance < file.Distance, k.file.Text == file.Text && !d.Partial:
		return
	case !d.Partial:
		k.unusable = fmt.Errorf("%s is declared in both %s and %s", name, k.file.Path, file.Path)
		return
	}
	if bad != nil {
		d.Unread = append(d.Unread, bad)
	}
	k.addPart(file.Path, d, d.Usings)
}

var interfaceName = regexp.MustCompile(`(^|\.)I[A-Z][^.]*$`)

func (k *class) findBase() {
	bases := k.bases
	k.bases = nil
	for _, base := range bases {
		if interfaceName.MatchString(base.Name) || base.Name == "object" || k.Kind == vm.EnumKind {
			continue
		}
		if k.program.depth++; k.program.depth > syntax.MaxNesting {
			k.unusable = fmt.Errorf("%s has too many base classes", k.Type)
		} else if t, err := base.in.resolve(base.Type); err != nil {
			k.unusable = fmt.Errorf("%s derives from %s, but %w", k.Type, base.Type, err)
		} else if t.Is(k.Type) || k.program.classes[t] == nil && !t.Is(vm.Exception) {
			k.unusable = fmt.Errorf("%s cannot derive from %s", k.Type, t)
		} else {
			k.Base = t
		}
		k.program.depth--
	}
}

// members returns the members of a name: the type's own, then those of each base.
func (p *Program) members(t *vm.Type, name string) (levels [][]*vm.Method) {
	for ; t != nil; t = t.Base {
		if declared := p.Types.Declared(t, name); declared != nil {
			levels = append(levels, declared)
		}
	}
	return levels
}

// missing explains a member that is not there, which may be one that could not be read.
func (p *Program) missing(t *vm.Type, name string) error {
	k := p.classes[t]
	if k == nil {
		return fmt.Errorf("%s.%s is not available", cmp.Or(t.Keyword, t.Name), name)
	}
	if len(k.unread) > 0 {
		return fmt.Errorf("%s has no member %s, unless it is the one that cannot be read (%s)", t, name, k.unread[0].Error())
	}
	return fmt.Errorf("%s has no member %s", t, name)
}
