// Package btm compiles BizTalk's .btm maps to XSLT 1.0, by the rules of BizTalk's own compiler.
//
// A map is a graph of links and functoids between two schemas. The compiler walks the target schema (target.go),
// chooses the loops round each node from the sources that feed it (loops.go), and turns each chain of
// functoids into an expression (value.go) that calls package functoid.
package btm

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"trestle/internal/project"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// Result is a compiled map.
type Result struct {
	// XSLT was read from the file XSLTPath, which is the map itself unless that names a custom stylesheet.
	XSLT     *tree.Doc
	XSLTPath string
	// Source and Target are the root elements. They are nil if a custom stylesheet's schemas are missing.
	Source, Target *tree.Name
	// Parts are the root elements of the messages that a multi-part Source wraps. Nil stands for any.
	Parts   []*tree.Name
	Classes []Class
}

// Class is a class of an external assembly, whose methods the stylesheet calls in a namespace.
type Class struct{ Namespace, Assembly, Name string }

type compiler struct {
	files   *project.Project
	path    string
	schemas *xsd.Loader
	root    element // of the .btm file

	source, target *side
	functoids      []*box
	names          *prefixes
	classes        []Class
	globals        *markup
	totals         map[*box]expr // those held in global variables
	defaults       map[*xsd.Type]bool
	variables      int
	work           int
	problems       []error
}

// Compile compiles the map in data, which is the file at path. Its error lists all that cannot run.
// There may be a Result as well, whose stylesheet leaves those things out and may have faults of its own.
func Compile(files *project.Project, path string, data []byte) (*Result, error) {
	doc, err := tree.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files.Show(path), err)
	}
	c := &compiler{files: files, path: path, schemas: xsd.NewLoader(files), root: element{doc, doc.RootElement()}}
	if c.root.name() != "mapsource" || c.root.get("Version") == "1" {
		return nil, fmt.Errorf("%s is not a map of BizTalk Server 2004 or later", files.Show(path))
	}
	result := &Result{XSLTPath: path}
	c.source, c.target = c.readSide("SrcTree", "source", "LinkFrom"), c.readSide("TrgTree", "target", "LinkTo")
	if c.source != nil {
		result.Source, result.Parts = c.source.root.name, c.source.parts()
	}
	if c.target != nil {
		result.Target = c.target.root.name
	}
	custom := c.root.child("CustomXSLT")
	location := custom.get("XsltPath")
	if location != "" {
		c.problems = nil // the stylesheet needs no schema
	}
	c.readClasses(custom.get("ExtObjXmlPath"))
	if location != "" {
		result.XSLTPath, result.XSLT = c.readXML("custom XSLT", location)
	} else {
		result.XSLT = c.stylesheet()
	}
	if result.Classes = c.classes; result.XSLT == nil {
		result = nil
	}
	return result, errors.Join(c.problems...)
}

func (c *compiler) problemf(format string, args ...any) {
	err := fmt.Errorf("%s: %w", c.files.Show(c.path), fmt.Errorf(format, args...))
	if !slices.ContainsFunc(c.problems, func(other error) bool { return other.Error() == err.Error() }) {
		c.problems = append(c.problems, err)
	}
}

// place names a functoid in the errors of the stylesheet.
func (c *compiler) place(f *box) string { return c.files.Show(c.path) + ": " + f.String() }

func (c *compiler) readXML(what, location string) (file string, doc *tree.Doc) {
	file, _, err := c.files.Resolve(c.path, location)
	var data []byte
	if err == nil {
		data, err = fs.ReadFile(c.files, file)
	}
	if err != nil {
		c.problemf("%s: %w", what, err)
	} else if doc, err = (&tree.Parser{KeepLines: true}).Parse(data); err != nil {
		c.problemf("%s: %s: %w", what, c.files.Show(file), err)
	}
	return file, doc
}

func (c *compiler) readClasses(location string) {
	if location == "" {
		return
	}
	if _, doc := c.readXML("custom extension XML", location); doc != nil {
		for _, object := range (element{doc, doc.RootElement()}).all("ExtensionObject") {
			c.classes = append(c.classes, Class{object.get("Namespace"), object.get("AssemblyName"), object.get("ClassName")})
		}
	}
}

// stylesheet returns nil if there is nothing to build on.
func (c *compiler) stylesheet() *tree.Doc {
	c.readGraph()
	if c.source == nil || c.target == nil {
		c.checkFunctoids()
		return nil
	}
	c.globals, c.totals, c.defaults = new(markup), map[*box]expr{}, map[*xsd.Type]bool{}
	c.surveyLinks(c.target.root)
	c.names = c.choosePrefixes()
	c.readFragments()

	sheet, rootPath := newXSL("stylesheet", "version", "1.0"), "/"+c.names.step(c.source.root)
	sheet.add(c.output())
	sheet.add(c.globals)
	start := sheet.xsl("template", "match", "/")
	if c.isOn("CopyPIs") {
		start.xsl("copy-of", "select", "processing-instruction()")
	}
	c.write(c.target.root, enter(start.xsl("for-each", "select", rootPath), c.source.root, nil))
	if c.isSpent() {
		return nil
	}
	c.writeScripts(sheet)
	c.names.declare(sheet)
	return sheet.document()
}

func (c *compiler) isOn(option string) bool { return isYes(c.root.get(option)) }

func (c *compiler) output() *markup {
	yesNo := map[bool]string{true: "yes", false: "no"}
	declares := c.root.get("OmitXmlDeclaration") != "" && !c.isOn("OmitXmlDeclaration")
	output := newXSL("output", "omit-xml-declaration", yesNo[!declares], "indent", yesNo[c.isOn("indent")])
	for _, option := range [][2]string{
		{"method", "method"}, {"xmlVersion", "version"}, {"XsltEncoding", "encoding"}, {"cdata-section-elements", "cdata-section-elements"},
	} {
		if value := c.root.get(option[0]); value != "" && value != "None" {
			output.set(option[1], value)
		}
	}
	return output
}

// maxWork bounds the compiler, since loops, tables and shared functoids multiply what it writes.
const maxWork = 2_000_000

// isSpent counts a unit of work, and reports whether there has been too much.
func (c *compiler) isSpent() bool {
	if c.work++; c.work == maxWork {
		c.problemf("the map unfolds to more than the limit of %d nodes and functoids", maxWork)
	}
	return c.work >= maxWork
}
