package xslt

import (
	"errors"
	"fmt"
	"sync"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// documents holds the files that a stylesheet has read. Each is parsed once, and shared by all transforms.
type documents struct {
	open func(from, reference string) (string, []byte, error)

	mu       sync.Mutex
	byPath   map[string]*file
	resolved map[[2]string]*file
	stripped map[*file]*tree.Doc
	paths    map[*tree.Doc]string
}

func (d *documents) add(f *file) {
	if d.byPath == nil {
		d.byPath, d.resolved = map[string]*file{}, map[[2]string]*file{}
		d.stripped, d.paths = map[*file]*tree.Doc{}, map[*tree.Doc]string{}
	}
	d.byPath[f.path] = f
}

func (d *documents) get(from, reference string) (*file, error) {
	if reference == "" {
		return d.byPath[from], nil
	}
	if f := d.resolved[[2]string{from, reference}]; f != nil {
		return f, nil
	}
	if d.open == nil {
		return nil, fmt.Errorf("cannot read %.200q: this stylesheet may read no files", reference)
	}
	path, data, err := d.open(from, reference)
	if err != nil {
		return nil, err
	}
	if d.byPath[path] == nil {
		doc, err := (&tree.Parser{KeepLines: true}).Parse(data)
		if syntax, ok := errors.AsType[*tree.SyntaxError](err); ok {
			// The cause could quote a file that a message named, and that is not for its sender to see.
			return nil, fmt.Errorf("%s is not well-formed XML at line %d, column %d", path, syntax.Line, syntax.Column)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		d.add(&file{path, doc})
	}
	if len(d.resolved) < maxFiles {
		d.resolved[[2]string{from, reference}] = d.byPath[path]
	}
	return d.byPath[path], nil
}

// document returns what a reference names. Its base is that of the document beside, if that was read from a file.
func (s *Stylesheet) document(from string, beside *tree.Doc, reference string) node {
	d := &s.documents
	d.mu.Lock()
	defer d.mu.Unlock()
	if path, ok := d.paths[beside]; ok {
		from = path
	}
	f, err := d.get(from, reference)
	if err != nil {
		xpath.Fail(err)
	}
	if d.stripped[f] == nil {
		d.stripped[f] = s.strip(f.doc)
		d.paths[d.stripped[f]] = f.path
	}
	return node{Doc: d.stripped[f]}
}

func (k *compiler) documentCall(e element, args []*xpath.Code) *xpath.Code {
	sheet, references := k.sheet, args[0]
	if len(args) == 2 {
		args[1].NeedNodes("the second argument of document()")
	}
	if references.Constant != nil && len(args) == 1 {
		if _, err := sheet.documents.get(e.path, references.Constant.String()); err != nil {
			xpath.Fail(err)
		}
	}
	return xpath.OfNodes(func(c *xpath.Context, n node) {
		var beside *tree.Doc
		if len(args) == 2 {
			beside = args[1].First(c, n).Doc
		}
		base := len(c.Stack)
		v := references.Value(c, n)
		end := len(c.Stack)
		if v.Type != xpath.NodeSet {
			v.Nodes, c.Stack = nil, append(c.Stack, sheet.document(e.path, beside, v.String()))
		}
		for _, reference := range v.Nodes {
			if len(args) == 1 {
				beside = reference.Doc
			}
			c.Stack = append(c.Stack, sheet.document(e.path, beside, reference.Value()))
		}
		c.Stack = append(c.Stack[:base], c.Stack[end:]...)
		for _, root := range c.Stack[base:] {
			c.Rank(root.Doc) // so that documents come in the order in which they were first named
		}
		c.Order(base)
	})
}

// spaceRule is one name of an xsl:strip-space or xsl:preserve-space.
type spaceRule struct {
	xpath.Pattern
	precedence int
	strips     bool
}

func (k *compiler) declareSpaces(d declaration) {
	for _, name := range tree.Fields(d.get("elements")) {
		for _, pattern := range k.patterns(d.element, name) {
			k.sheet.spaces = append(k.sheet.spaces, spaceRule{pattern, d.precedence, d.is("strip-space")})
		}
	}
}

// strip removes the white space that the stylesheet does not want to see.
func (s *Stylesheet) strip(d *tree.Doc) *tree.Doc {
	if len(s.spaces) == 0 {
		return d
	}
	return d.WithoutText(func(at tree.Node) bool {
		if tree.TrimSpace(d.Value(at)) != "" {
			return false
		}
		parent := d.Parent(at)
		for i := range s.spaces {
			if s.spaces[i].Test.Accepts(d.Name(parent)) {
				return s.spaces[i].strips && !keepsSpace(d, parent)
			}
		}
		return false
	})
}
