package xlang

import (
	"errors"
	"io"
	"slices"

	"trestle/internal/charset"
	"trestle/internal/csharp/vm"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/workflow/xlang/dom"
	"trestle/internal/xml/tree"
)

// Pipeline is the steps that stand for a pipeline which an orchestration runs.
type Pipeline struct {
	Steps []step.Named
	// Trailer says that they end each message with one, so that messages cannot be joined.
	Trailer bool
}

// batch is the messages that go into a pipeline or come out of one, and how many have been read.
type batch struct {
	messages []*envelope
	read     int
}

func batchType(name string) *vm.Type {
	return &vm.Type{
		Name: "Microsoft.XLANGs.Pipeline." + name,
		Save: func(_ *vm.Saver, v vm.Value) any {
			saved := []any{vm.As[*batch](v).read}
			for _, e := range vm.As[*batch](v).messages {
				saved = append(saved, &e.Message)
			}
			return saved
		},
		Restore: func(_ *vm.Saver, saved any) vm.Value {
			list := vm.Saved[[]any](saved)
			b := &batch{read: vm.Saved[int](list[0])}
			for _, m := range list[1:] {
				b.messages = append(b.messages, enclose(vm.Saved[*message.Message](m)))
			}
			return vm.Value{R: b}
		},
	}
}

func (b *batch) current() *envelope {
	if b.read < 1 || b.read > len(b.messages) {
		vm.Throw(vm.InvalidOperationException, "There is no current message.")
	}
	return b.messages[b.read-1]
}

func addPipelines(u *vm.Universe) {
	moves := func(d *vm.Members) {
		d.Def("bool MoveNext()", vm.F1(func(_ machine, b *batch) bool { b.read++; return b.read <= len(b.messages) }))
	}
	u.Add(batchType("ReceivePipelineOutputMessages"), moves, func(d *vm.Members) {
		d.Def("void GetCurrent(XLANGMessage)", vm.Do2(func(m machine, b *batch, into *envelope) {
			into.assign(m, messageType.Box(vm.Value{R: b.current()}))
		}))
	})
	u.Add(batchType("SendPipelineInputEnumerator"), moves, func(d *vm.Members) {
		d.Def("XLANGMessage Current", vm.F1(func(_ machine, b *batch) *envelope { return b.current() }))
	})
	u.Add(batchType("SendPipelineInputMessages"), func(d *vm.Members) {
		d.Def("new()", vm.F0(func(machine) *batch { return new(batch) }))
		d.Def("void Add(XLANGMessage)", vm.Do2(func(_ machine, b *batch, e *envelope) { b.messages = append(b.messages, e.copy()) }))
		d.Def("SendPipelineInputEnumerator GetEnumerator()", vm.F1(func(_ machine, b *batch) *batch { return &batch{messages: slices.Clip(b.messages)} }))
	})
	u.Add(&vm.Type{Name: "Microsoft.XLANGs.Pipeline.XLANGPipelineManager"}, func(d *vm.Members) {
		d.Def("static ReceivePipelineOutputMessages ExecuteReceivePipeline(Type, XLANGMessage)", vm.F2(disassemble))
		d.Def("static void ExecuteSendPipeline(Type, SendPipelineInputMessages, XLANGMessage)", vm.Do3(assemble))
	})
}

func pipelineIn(v vm.Value) Pipeline {
	p, ok := v.R.(Pipeline)
	if !ok {
		vm.Throw(pipelineException, "The type is not a pipeline.")
	}
	return p
}

func runSteps(m machine, steps []step.Named, envelopes []*envelope) {
	messages := make([]*message.Message, len(envelopes))
	for i, e := range envelopes {
		messages[i] = &e.Message
	}
	_, err := step.RunAll(threadOf(m).Context(), steps, messages)
	check(pipelineException, err)
	for _, done := range messages {
		check(pipelineException, done.Err)
	}
}

func disassemble(m machine, pipeline vm.Value, whole *envelope) *batch {
	steps, b := pipelineIn(pipeline).Steps, &batch{messages: []*envelope{whole.copy()}}
	if len(steps) > 0 {
		if splitter, ok := steps[0].Step.(step.Splitter); ok {
			steps, b.messages = steps[1:], records(m, splitter, whole.copy())
		}
	}
	runSteps(m, steps, b.messages)
	return b
}

func records(m machine, splitter step.Splitter, whole *envelope) (all []*envelope) {
	stream, err := splitter.Split(&whole.Message)
	check(pipelineException, err)
	for {
		e := blank(m)
		e.takeContext(whole)
		if err = stream.Next(&e.Message); errors.Is(err, io.EOF) {
			return all
		}
		check(pipelineException, err)
		check(pipelineException, e.Err)
		m.Allocate(e.Body.Weight())
		all = append(all, e)
	}
}

// assemble passes each message through the steps, and joins the results: XML in the envelope of the first, and text end to end.
func assemble(m machine, pipeline vm.Value, input *batch, into *envelope) {
	p, results := pipelineIn(pipeline), make([]*envelope, len(input.messages))
	for i, e := range input.messages {
		results[i] = e.copy()
	}
	switch {
	case len(results) == 0:
		vm.Throw(pipelineException, "There is no message to send through the pipeline.")
	case len(results) > 1 && p.Trailer:
		vm.Halt(errors.New("several messages cannot be assembled with a trailer"))
	}
	runSteps(m, p.Steps, results)
	into.assign(m, messageType.Box(vm.Value{R: results[0]}))
	switch {
	case len(results) == 1:
	case results[0].ContentType == "text/plain":
		into.SetBytes(joinText(results), "text/plain")
	default:
		into.Body = encodedLike(results[0], joinXML(m, input.messages, results))
	}
}

// encodedLike writes a document with the declaration and the character set of a message.
func encodedLike(model *envelope, doc *tree.Doc) message.Body {
	data, err := model.Body.Bytes()
	check(pipelineException, err)
	text, err := charset.Encode(doc.AppendXML(nil, tree.Root), tree.Encoding(data))
	check(pipelineException, err)
	return message.BytesBody(slices.Concat(data[:model.Preamble], text))
}

func joinText(results []*envelope) (text []byte) {
	for i, e := range results {
		data, err := e.Body.Bytes()
		check(pipelineException, err)
		if i > 0 {
			text, data = append(text, results[i-1].Separator...), data[e.Preamble:]
		}
		text = append(text, data...)
	}
	return text
}

func joinXML(m machine, inputs, results []*envelope) *tree.Doc {
	var whole, body *dom.Node
	for i, e := range results {
		input, doc := part{inputs[i], 0}.tree(), expand(m, part{e, 0}.tree())
		var found *dom.Node
		doc.Walk(func(n *dom.Node) {
			if found == nil && n.Kind == tree.Element && n.Name.Key == input.Name(input.RootElement()).Key {
				found = n
			}
		})
		switch {
		case found == nil || found.Parent == doc:
			vm.Throw(pipelineException, "Several XML messages can be assembled only with an envelope.")
		case i == 0:
			whole, body = doc, found.Parent
		default:
			check(pipelineException, body.Insert(found, nil))
		}
	}
	return whole.Tree()
}
