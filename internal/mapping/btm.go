package mapping

import (
	"errors"
	"fmt"
	"strconv"

	"trestle/internal/mapping/btm"
	"trestle/internal/mapping/btm/functoid"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// IncompleteError lists what cannot run in a .btm map that could still be turned into a stylesheet.
type IncompleteError struct {
	XSLT *tree.Doc
	Err  error
}

func (e *IncompleteError) Error() string { return e.Err.Error() }

func (e *IncompleteError) Unwrap() error { return e.Err }

// functoidClass is BizTalk's own, through which a stylesheet that it compiled calls the database functoids.
const functoidClass = "Microsoft.BizTalk.BaseFunctoids.FunctoidScripts"

func (l *loader) btm() (*Map, error) {
	compiled, problems := btm.Compile(l.files, l.path, l.data)
	if compiled == nil {
		return nil, problems
	}
	library, spaces := functoid.New(l.Database), map[string]bool{functoid.Namespace: true, btm.ScriptNamespace: true}
	classes := map[string]string{}
	for _, class := range compiled.Classes {
		if spaces[class.Namespace] = class.Name == functoidClass; class.Name != functoidClass {
			classes[class.Namespace] = class.Name
		}
	}
	builtIn := func(name *tree.Name) xpath.Function {
		if !spaces[name.Space] {
			return xpath.Function{}
		}
		return library.Find(name.Local)
	}
	sheet, err := l.compile(compiled.XSLT, compiled.XSLTPath, classes, builtIn)
	if err = errors.Join(problems, err); err != nil {
		return nil, &IncompleteError{compiled.XSLT, err}
	}
	m := &Map{Path: l.path, Sources: sheet.Roots(), Parts: compiled.Parts, XSLT: compiled.XSLT, sheet: sheet}
	if source := compiled.Source; source != nil {
		// A custom stylesheet may be written for other roots than the map declares.
		declared := xpath.Test{Kind: tree.Element, Space: source.Space, Local: source.Local}
		if compiled.XSLTPath == l.path || len(m.Sources) == 0 {
			m.Sources = []xpath.Test{declared}
		}
	}
	if compiled.Target != nil {
		m.Target = compiled.Target.MessageType()
	}
	return m, nil
}

// Join wraps one document for each of a multi-part map's Parts in the document that the map takes.
func (m *Map) Join(docs []*tree.Doc) (*tree.Doc, error) {
	if len(docs) != len(m.Parts) {
		return nil, fmt.Errorf("%s takes %d messages, not %d", m.Path, len(m.Parts), len(docs))
	}
	var b tree.Builder
	b.Begin()
	b.Start(tree.NewName(btm.MultiPartNamespace, "Root", "parts"))
	for i, doc := range docs {
		root := doc.RootElement()
		if want, got := m.Parts[i], doc.Name(root); want != nil && want.Key != got.Key {
			return nil, fmt.Errorf("%s takes %s as message %d, but that is %s", m.Path, want.MessageType(), i+1, got.MessageType())
		}
		b.Start(tree.NewName("", "InputMessagePart_"+strconv.Itoa(i), ""))
		b.Copy(doc, root)
		b.End()
	}
	b.End()
	return b.Finish(), nil
}
