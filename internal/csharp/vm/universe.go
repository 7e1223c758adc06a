package vm

import (
	"fmt"
	"strconv"
	"strings"

	"trestle/internal/csharp/syntax"
)

// The names under which members other than methods are found. Get and Set precede the name of a property.
const (
	New     = "new"
	Get     = "get "
	Set     = "set "
	Indexer = "Item"
)

// Param is a parameter.
type Param struct {
	Type        *Type
	ByRef, Rest bool
	// RefusesNull makes a null argument throw before the body runs.
	RefusesNull bool
	Default     func() Code
}

// Method is anything that can be called: a method, constructor, operator, getter or setter.
type Method struct {
	Static, Public bool
	Params         []Param
	Result         *Type
	Body           Body
	// Address, for the getter of a field, builds the code that finds the field as a *Value.
	Address func(args []Code) Code
	// Check, if set, may refuse the arguments of a call while it is compiled.
	Check func(args []Code) error
	// Err says why the method cannot be used, in which case its types are missing.
	Err error
}

// Universe is a set of types and their members. It is used only while compiling.
type Universe struct {
	// Everywhere defines the members that each type gets besides its own.
	Everywhere func(*Members)

	types    map[string]*Type
	short    map[string]string // full names, by the last part that signatures use
	generics map[string]generic
	defines  map[*Type][]func(*Members)
	members  map[*Type]*Members
}

type generic struct {
	arity int
	make  func(t *Type, args []*Type) *Type
}

// NewUniverse returns a universe with no types.
func NewUniverse() *Universe {
	return &Universe{
		types: map[string]*Type{}, short: map[string]string{}, generics: map[string]generic{},
		defines: map[*Type][]func(*Members){}, members: map[*Type]*Members{},
	}
}

// Add adds a type, or more members to one. They are defined when they are first looked for.
func (u *Universe) Add(t *Type, define ...func(*Members)) *Type {
	u.Alias(t.Name, t)
	if t.Keyword != "" {
		u.types[t.Keyword] = t
	}
	u.defines[t] = append(u.defines[t], define...)
	delete(u.members, t)
	return t
}

// Alias gives a type another full name.
func (u *Universe) Alias(name string, t *Type) {
	u.types[name] = t
	u.shorten(name)
}

func (u *Universe) shorten(name string) {
	if last := name[strings.LastIndexByte(name, '.')+1:]; u.short[last] == "" {
		u.short[last] = name
	}
}

// AddGeneric adds a generic type. complete gets a Type with only a name, and returns it or another to use.
func (u *Universe) AddGeneric(name string, arity int, complete func(t *Type, args []*Type) *Type) {
	u.generics[name] = generic{arity, complete}
	u.shorten(name)
}

// Find returns the type with a full name and type arguments, or nil.
func (u *Universe) Find(name string, args ...*Type) *Type {
	if len(args) == 0 {
		return u.types[name]
	}
	g := u.generics[name]
	if g.arity != len(args) {
		return nil
	}
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	name += "<" + strings.Join(names, ", ") + ">"
	if u.types[name] == nil {
		u.types[name] = g.make(&Type{Name: name}, args)
	}
	return u.types[name]
}

// The generic types behind T[] and T?.
const (
	ArrayOf    = "System.Array"
	NullableOf = "System.Nullable"
)

// Resolve returns the type that is written, finding each name in it with find.
func (u *Universe) Resolve(written *syntax.Type, find func(name string, args ...*Type) *Type) (*Type, error) {
	if written.Element != nil {
		element, err := u.Resolve(written.Element, find)
		if err != nil {
			return nil, err
		}
		return u.Find(map[string]string{"[]": ArrayOf, "?": NullableOf}[written.Name], element), nil
	}
	args := make([]*Type, len(written.Args))
	for i, arg := range written.Args {
		var err error
		if args[i], err = u.Resolve(arg, find); err != nil {
			return nil, err
		}
	}
	if t := find(written.Name, args...); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("the type %s is not available", written)
}

// Parse returns the type that text spells with full names.
func (u *Universe) Parse(text string) (*Type, error) {
	written, err := syntax.ParseType(text)
	if err != nil {
		return nil, err
	}
	return u.Resolve(written, u.Find)
}

// Declared returns the members of a name that a type has, without those that it inherits.
func (u *Universe) Declared(t *Type, name string) []*Method {
	d := u.members[t]
	if d == nil {
		d = &Members{Type: t, Universe: u, named: map[string][]*Method{}, aliases: map[string]*Type{"This": t}}
		u.members[t] = d
		for _, define := range u.defines[t] {
			define(d)
		}
		u.Everywhere(d)
	}
	return d.named[name]
}

// Members is where the members of a type are defined.
type Members struct {
	Type     *Type
	Universe *Universe

	named   map[string][]*Method
	aliases map[string]*Type
}

// Let names a type for the signatures that follow. This is always the type being defined.
func (d *Members) Let(name string, t *Type) { d.aliases[name] = t }

// Add adds a member.
func (d *Members) Add(name string, method *Method) { d.named[name] = append(d.named[name], method) }

// Def defines a member by its signature, which is C# that names types without their namespaces:
//
//	string Substring(int, int)    static DateTime Now    char this[int]    new(string)
//	static bool operator ==(This, This)    static int Parse(string, IFormatProvider? = null)
//
// A null argument throws, unless its type is object, a name from Let, or marked with ?.
// A default is null or an integer. A signature that is wrong panics.
func (d *Members) Def(signature string, body Body) *Method {
	head, method := d.parse(signature, body)
	switch head.Kind {
	case syntax.Constructor:
		method.Static = true
		d.Add(New, method)
	case syntax.Method:
		d.Add(head.Name, method)
	default:
		d.Add(Get+head.Name, method)
	}
	return method
}

// DefSet defines the setter of a property or indexer. The value, which may be null, is its last argument.
func (d *Members) DefSet(signature string, body Body) {
	head, method := d.parse(signature, body)
	method.Params, method.Result = append(method.Params, Param{Type: method.Result}), Void
	d.Add(Set+head.Name, method)
}

// Const defines a constant.
func (d *Members) Const(name string, t *Type, v Value) {
	d.Add(Get+name, &Method{Static: true, Public: true, Result: t, Body: func(*Type, []Code) Code { return Constant(t, v) }})
}

func (d *Members) parse(signature string, body Body) (*syntax.Member, *Method) {
	head, err := syntax.ParseSignature(signature)
	if err != nil {
		panic(fmt.Sprintf("%s: %s: %v", d.Type, signature, err))
	}
	method := &Method{Static: head.Static, Public: true, Result: d.Type, Body: body}
	if head.Type != nil {
		method.Result = d.resolve(head.Type)
	}
	for _, p := range head.Params {
		param := Param{Type: d.resolve(p.Type), ByRef: p.ByRef, Rest: p.Rest}
		param.RefusesNull = p.Type.Name != "?" && param.Type != Object && !p.ByRef && d.aliases[p.Type.Name] == nil
		if p.Default != nil {
			v := param.Type.Zero()
			if literal, ok := p.Default.(*syntax.Literal); ok {
				v.N, _ = strconv.ParseInt(literal.Text, 0, 64)
			}
			param.Default = func() Code { return Constant(param.Type, v) }
		}
		method.Params = append(method.Params, param)
	}
	return head, method
}

func (d *Members) resolve(written *syntax.Type) *Type {
	t, err := d.Universe.Resolve(written, func(name string, args ...*Type) *Type {
		if t := d.aliases[name]; t != nil {
			return t
		}
		if t := d.Universe.Find(d.Universe.short[name], args...); t != nil {
			return t
		}
		return d.Universe.Find(name, args...)
	})
	if err != nil {
		panic(fmt.Sprintf("%s: %v", d.Type, err))
	}
	return t
}
