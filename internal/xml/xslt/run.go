package xslt

import (
	"context"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// maxNesting bounds how deep templates, and the instructions in them, may call each other.
const maxNesting = 200_000

// resultLimit lets a result grow with its source, so that a runaway map on a small message ends soon.
func resultLimit(source *tree.Doc) int {
	const least, growth = 32 << 20, 32
	return min(least+growth*min(source.Size(), tree.MaxSize/growth), tree.MaxSize)
}

type node = xpath.Node

// run is the state of one transform. Runs are pooled, so their buffers serve many.
type run struct {
	xpath.Context
	sheet *Stylesheet
	in    Input
	root  node

	out      *output
	result   output
	captures []*output // spare ones, for fragments

	current node
	rule    *rule
	place   int
	nesting int
	limit   int // on the size of the result
	failed  bool

	vars    []xpath.Value
	frame   int // where the running template's variables begin
	args    []argument
	passed  []argument // to the running template
	globals []globalValue

	states       []heldState
	indexes      map[indexKey]*index
	lastIndex    *index
	spareIndexes []*index
	counts       map[*counter]*lastCount
	names        map[[3]string]*tree.Name
	sortRoom     sortRoom
}

type stateOwner interface{ end(value any) }

type heldState struct {
	owner stateOwner
	value any
}

func runOf(c *xpath.Context) *run { return c.Host.(*run) }

func (s *Stylesheet) begin(in Input) *run {
	r, ok := s.runs.Get().(*run)
	if !ok {
		r = &run{sheet: s, globals: make([]globalValue, len(s.globals)), names: map[[3]string]*tree.Name{}}
		r.Host, r.result.run, r.indexes = r, r, map[indexKey]*index{}
	}
	if in.Context == nil {
		in.Context = context.Background()
	}
	r.Reset()
	r.Done = in.Context.Done()
	r.in, r.TimeLimit, r.root = in, in.TimeLimit, node{Doc: s.strip(in.Doc)}
	r.out, r.rule, r.place, r.nesting = &r.result, nil, 0, 0
	r.vars, r.frame, r.args, r.passed = r.vars[:0], 0, r.args[:0], nil
	r.limit = resultLimit(in.Doc)
	r.HeldLimit = 2 * r.limit
	r.result.checks = s.usesHost && s.format.method != methodText
	return r
}

// end pools the run, unless its buffers would keep much memory alive.
func (r *run) end() {
	const large = 1 << 20
	if r.failed || r.in.Doc.Size() > large || r.result.size > large {
		return
	}
	clear(r.globals)
	clear(r.states)
	r.in, r.root, r.current = Input{}, node{}, node{}
	r.states, r.counts = r.states[:0], nil
	r.dropIndexes()
	r.sheet.runs.Put(r)
}

func (r *run) endStates() {
	for _, held := range r.states {
		held.owner.end(held.value)
	}
}

func (r *run) transform() error {
	defer r.endStates()
	r.failed = true // should it panic
	err := xpath.Try(func() {
		r.current = r.root
		r.sheet.start.apply(r, r.root, nil)
	})
	if r.failed = err != nil; r.failed {
		return &Error{r.sheet.places[r.place], err}
	}
	return nil
}

// at notes the place that a failure should name, and returns the context for an expression there.
func (r *run) at(place int) *xpath.Context {
	r.place = place
	return &r.Context
}

// focus is what an instruction that visits other nodes must put back.
type focus struct {
	current              node
	rule                 *rule
	position, size, held int
	stack                int
}

func (r *run) saveFocus() focus {
	return focus{r.current, r.rule, r.Position, r.Size, r.Held, len(r.Stack)}
}

func (r *run) restore(f *focus) {
	r.current, r.rule, r.Position, r.Size, r.Held, r.Stack = f.current, f.rule, f.position, f.size, f.held, r.Stack[:f.stack]
}

// visit makes n, at an index of a list of some size, the current node.
func (r *run) visit(n node, index, size, held int) {
	r.Tick()
	r.current, r.Position, r.Size, r.Held = n, index+1, size, held
}

// name returns a name made while running, from a bounded cache.
func (r *run) name(space, local, prefix string) *tree.Name {
	const maxNames = 4096
	name := r.names[[3]string{space, local, prefix}]
	if name == nil {
		if len(r.names) == maxNames {
			clear(r.names)
		}
		if name = tree.NewName(space, local, prefix); name.Prefix == prefix {
			r.names[[3]string{name.Space, name.Local, name.Prefix}] = name
		}
	}
	return name
}

// capture runs a body, and returns what it wrote.
func (r *run) capture(body instruction, n node) *tree.Doc {
	outer := r.out
	if last := len(r.captures) - 1; last >= 0 {
		r.out, r.captures = r.captures[last], r.captures[:last]
	} else {
		r.out = &output{run: r}
	}
	r.out.beginTree()
	r.out.size = outer.size
	body(r, n)
	doc := r.out.builder.Finish()
	r.out, r.captures = outer, append(r.captures, r.out)
	r.Hold(doc.Size())
	return doc
}
