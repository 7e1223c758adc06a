package xlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/mapping"
	"trestle/internal/workflow/xlang/odx"
	"trestle/internal/xml/tree"
)

func (c *compiler) construct(s *odx.Statement) (err error) {
	var made []*symbol
	var names []string
	for _, name := range s.Results {
		m, problem := c.named(name, "message")
		if err = errors.Join(err, problem); problem == nil {
			made, names = append(made, m), append(names, m.Name)
		}
	}
	c.do("construct "+strings.Join(names, ", "), func(r *run) {
		for _, m := range made {
			fresh := blank(r.machine)
			if old := vm.As[*envelope](r.get(m)); old != nil { // the construct may read it
				fresh.Body, fresh.Type, fresh.Parts = old.Body, old.Type, slices.Clone(old.Parts)
			}
			r.put(m, vm.Value{R: fresh})
		}
	})
	outer := c.around.constructed
	c.around.constructed = made
	c.block(s.Body)
	c.around.constructed = outer
	return err
}

func (c *compiler) mapNamed(name string) (*mapping.Map, error) {
	file := c.artefact(c.unit, name, ".btm")
	if file == "" {
		return nil, fmt.Errorf("no project of the application has the map %s", name)
	}
	if m := c.maps[file]; m != nil && c.workflow.Database == nil {
		return m, nil
	}
	m, err := mapping.Load(c.Files, file, mapping.Options{Schemas: c.Schemas, Database: c.workflow.Database})
	if err == nil && c.workflow.Database == nil {
		c.maps[file] = m
	}
	return m, err
}

// typeValue rewrites typeof(name) and Type.GetType("name"), which name a pipeline or a map.
func (w *rewriter) typeValue(at odx.Token, inside odx.Code, bare bool) odx.Code {
	name, isText := inside.Unquote()
	if bare {
		name = inside.String()
	}
	name, _, _ = strings.Cut(name, ",")
	var value any = name
	i := slices.IndexFunc(w.unit.candidates(name), func(full string) bool { _, ok := w.workflow.Pipelines[full]; return ok })
	switch {
	case !bare && !isText:
		w.fail(errors.New("the name of a map cannot be computed: name each map outright in a branch of a decision"))
	case i >= 0:
		value = w.workflow.Pipelines[w.unit.candidates(name)[i]]
	case strings.HasPrefix(name, "Microsoft.BizTalk.DefaultPipelines.") || w.artefact(w.unit, name, ".btp") != "":
		w.fail(fmt.Errorf("the pipeline %s has no steps: add it to the pipelines of its workflow", name))
	default:
		m, err := w.mapNamed(name)
		w.types[name] = m
		w.fail(err)
	}
	return w.global(at, typeType, func(machine) vm.Value { return vm.Value{R: value} }, nil)
}

// slot is a part of a message variable.
type slot struct {
	*symbol
	index int
}

func (s slot) toChange(r *run) part {
	e := r.message(s.symbol)
	r.put(s.symbol, vm.Value{R: e})
	return part{e, s.index}
}

func (c *compiler) slots(list []odx.Code) (slots []slot, err error) {
	for _, code := range list {
		m, err := c.named(code[:min(1, len(code))], "message")
		if err != nil {
			return nil, err
		}
		index, size := m.layout.partAt(code[1:])
		if size+1 != len(code) {
			return nil, fmt.Errorf("%s is not a message or a part", code)
		}
		slots = append(slots, slot{m, index})
	}
	return slots, nil
}

// mapFor returns what finds the map of a transform, which a variable may name.
func (c *compiler) mapFor(name string) (func(*run) *mapping.Map, error) {
	chosen, types := c.symbols[name], c.types
	if chosen == nil || chosen.class != typeType {
		m, err := c.mapNamed(name)
		return func(*run) *mapping.Map { return m }, err
	}
	return func(r *run) *mapping.Map {
		m := types[vm.As[string](r.get(chosen))]
		if m == nil {
			vm.Throw(transformException, name+" does not hold a map.")
		}
		return m
	}, nil
}

func (c *compiler) transform(s *odx.Statement) error {
	inputs, inputErr := c.slots(s.Arguments)
	outputs, outputErr := c.slots(s.Results)
	find, err := c.mapFor(s.Name)
	if len(s.Arguments) == 0 || len(s.Results) == 0 || slices.ContainsFunc(outputs, func(o slot) bool { return !slices.Contains(c.around.constructed, o.symbol) }) {
		return errors.New("a transform needs messages to read, and messages that are being constructed")
	}
	c.do("map "+s.Name, func(r *run) {
		m, docs := find(r), make([]*tree.Doc, len(inputs))
		for i, input := range inputs {
			docs[i] = part{r.message(input.symbol), input.index}.tree()
		}
		doc := docs[0]
		if len(docs) > 1 || len(m.Parts) > 0 {
			joined, err := m.Join(docs)
			check(transformException, err)
			doc = joined
		}
		result := blank(r.machine)
		result.Scope = r.Thread
		check(transformException, m.Apply(r.Context(), &result.Message, doc))
		if len(outputs) == 1 {
			outputs[0].toChange(r).setBody(result.Body, result.Type, result.ContentType)
			return
		}
		for i, doc := range split(part{result, 0}.tree(), len(outputs)) {
			outputs[i].toChange(r).setTree(doc)
		}
	})
	return errors.Join(inputErr, outputErr, err)
}

// split returns the documents in the result of a map that makes several.
func split(doc *tree.Doc, count int) (docs []*tree.Doc) {
	for wrapper := range doc.Elements(doc.RootElement()) {
		var b tree.Builder
		b.Begin()
		for root := range doc.Elements(wrapper) {
			b.Copy(doc, root)
			break
		}
		docs = append(docs, b.Finish())
	}
	if len(docs) != count {
		vm.Throw(transformException, fmt.Sprintf("The map made %d messages, not %d.", len(docs), count))
	}
	return docs
}
