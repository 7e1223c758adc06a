package sql

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/xml/tree"
)

// parseName reads namespace#name, or a name alone.
func parseName(written string) (*tree.Name, error) {
	cut := strings.LastIndex(written, "#")
	if local := written[cut+1:]; !tree.IsName(local) || strings.Contains(local, ":") {
		return nil, fmt.Errorf("%q is not the name of an element, as in urn:example:staff#Staff", written)
	} else if cut <= 0 {
		return tree.NewName("", local, ""), nil
	}
	return tree.NewName(written[:cut], written[cut+1:], ""), nil
}

// shape says how results become XML.
type shape struct {
	root  *tree.Name // nil when each row stands alone
	row   *tree.Name
	named bool // the row's name was given, so a column of text that looks like XML is still a column
	// frame, if set, puts the rows of each result in elements of their own, and inside names one more around all those.
	frame  frame
	inside string
}

func newShape(root, row string) (s shape, err error) {
	if root != "" {
		if s.root, err = parseName(root); err != nil {
			return s, err
		}
	}
	s.named = row != ""
	s.row, err = parseName(cmp.Or(row, "row"))
	return s, err
}

// forXMLColumn is what SQL Server calls the column whose rows are the pieces of a FOR XML result.
const forXMLColumn = "XML_F52E2B61-18A1-11d1-B105-00805F49916B"

// isMarkup tells whether a result is XML that the database wrote.
func (s shape) isMarkup(fields []database.Field, first []database.Cell) bool {
	return len(fields) == 1 && (strings.EqualFold(fields[0].Name, forXMLColumn) ||
		!s.named && (fields[0].Kind == database.XML || fields[0].Name == "" && first[0].Null ||
			strings.HasPrefix(first[0].Text, "<") && strings.HasSuffix(first[0].Text, ">")))
}

// tags returns the start and end of the root. It takes a prefix where rows or fragments may have no namespace, so that they keep none.
func (r *renderer) tags() (start, end string) {
	root := r.root
	if root.Space != "" && r.frame == nil && (r.anyMarkup || r.row.Space == "") {
		root = tree.NewName(root.Space, root.Local, "ns0")
	}
	var w tree.Writer
	w.Begin(nil)
	w.Start(root)
	w.Text("\x7f") // a mark to cut at
	w.End()
	whole := string(w.Finish())
	cut := strings.LastIndex(whole, "\x7f")
	if r.inside != "" {
		return whole[:cut] + "<" + r.inside + ">", "</" + r.inside + ">" + whole[cut+1:]
	}
	return whole[:cut], whole[cut+1:]
}

// isRoot tells whether markup starts with the root element itself, as it does after FOR XML ... ROOT.
func (s shape) isRoot(markup string) bool {
	stream := tree.NewTextStream(strings.NewReader(markup))
	return stream.Next() && stream.Name().Key == s.root.Key
}

// renderer writes the rows of one result as elements. A NULL column is left out.
type renderer struct {
	shape
	fields           []database.Field
	names            []*tree.Name
	writer           tree.Writer
	begun, markup    bool // of this result
	anyMarkup        bool
	results          int    // so far
	opening, closing string // of this result's frame
	framing          bool   // that frame is open
}

func (r *renderer) start(fields []database.Field) {
	r.begun = false
	if r.results++; r.frame != nil {
		r.opening, r.closing, r.row = r.frame(r.results-1, fields)
	} else if slices.Equal(fields, r.fields) {
		return
	}
	r.fields, r.names = fields, r.names[:0]
	for i, field := range fields {
		r.names = append(r.names, tree.NewName(r.row.Space, columnName(field, i), ""))
	}
}

// append fails for a row that XML cannot hold.
func (r *renderer) append(out []byte, cells []database.Cell) ([]byte, error) {
	if !r.begun {
		r.begun, r.markup = true, r.isMarkup(r.fields, cells)
		r.anyMarkup = r.anyMarkup || r.markup
	}
	if r.markup {
		return append(out, cells[0].Text...), nil
	}
	for i, cell := range cells {
		if tree.IndexIllegal(cell.Text) >= 0 {
			return out, fmt.Errorf("column %s: %w", r.fields[i].Name, tree.CheckText(cell.Text))
		}
	}
	if r.frame != nil {
		out, cells = r.openFrame(out), r.asAdapterWrites(cells)
	}
	r.writer.Begin(out)
	r.writer.Start(r.row)
	for i, cell := range cells {
		if !cell.Null {
			r.writer.Leaf(r.names[i], cell.Text)
		}
	}
	r.writer.End()
	return r.writer.Finish(), nil
}

// asJSON keeps a row that XML cannot hold.
func (r *renderer) asJSON(cells []database.Cell) []byte {
	values := map[string]string{}
	for i, cell := range cells {
		if !cell.Null {
			values[r.fields[i].Name] = cell.Text
		}
	}
	data, _ := json.Marshal(values) // strings always can be
	return data
}

// gatherer is a database.Sink that keeps small results as XML, without their root.
type gatherer struct {
	renderer
	out []byte
}

func (g *gatherer) Start(fields []database.Field) error {
	g.out = g.closeFrame(g.out)
	g.start(fields)
	return nil
}

func (g *gatherer) Row(cells []database.Cell) (err error) {
	g.out, err = g.append(g.out, cells)
	return fault.Permanent.Wrap(err)
}

// document returns what was gathered under the root, and starts afresh.
func (g *gatherer) document() []byte {
	content := g.out
	if g.out = nil; g.markup && g.isRoot(string(content)) {
		return content
	}
	start, end := g.tags()
	return slices.Concat([]byte(start), content, []byte(end))
}

func (r *renderer) inPieces() bool { return strings.EqualFold(r.fields[0].Name, forXMLColumn) }
