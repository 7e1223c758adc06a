package btm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

const (
	annotationNamespace = "http://schemas.microsoft.com/BizTalk/2003"
	// MultiPartNamespace is that of the root in which a map with several sources or targets has them.
	MultiPartNamespace = "http://schemas.microsoft.com/BizTalk/2003/aggschema"
)

// side is the source or the target of a map.
type side struct {
	title    string
	schema   *xsd.Schema
	embedded element // the schema, if the map holds it
	root     *node
}

// readSide returns nil if the schema is at fault.
func (c *compiler) readSide(name, title, linkEnd string) *side {
	holder := c.root.child(name)
	s := &side{title: title, embedded: holder.child("schema")}
	var file, root string
	var err error
	if location := holder.child("Reference").get("Location"); s.embedded.doc != nil {
		s.schema, err = c.schemas.LoadNode(c.path, s.embedded.doc, s.embedded.at)
	} else if location == "" {
		err = errors.New("the map names none")
	} else if file, root, err = c.files.Resolve(c.path, location); err == nil {
		s.schema, err = c.schemas.Load(file)
	}
	if err == nil {
		err = s.pickRoot(cmp.Or(holder.get("RootNode_Name"), root, c.linkedRoot(linkEnd)))
	}
	if err != nil {
		c.problemf("the %s schema: %w", title, err)
		return nil
	}
	return s
}

func (c *compiler) linkedRoot(end string) string {
	for _, link := range c.links() {
		if steps := parsePath(link.get(end)); len(steps) > 0 {
			return steps[0].name
		}
	}
	return ""
}

func (s *side) pickRoot(name string) error {
	name = cmp.Or(strings.TrimSpace(name), s.schema.Info.Find(annotationNamespace, "schemaInfo").Get("root_reference"))
	for _, e := range s.schema.Elements {
		if name == "" || e.Name.Local == name {
			s.root = elementNode(e)
			return nil
		}
	}
	return fmt.Errorf("%s has no root element %s", s.schema.Path, name)
}

// parts returns the messages' roots if the side is a wrapper of several.
func (s *side) parts() (roots []*tree.Name) {
	if s.root.name.Space != MultiPartNamespace {
		return nil
	}
	for _, part := range s.root.children() {
		var root *tree.Name
		if inside := part.children(); len(inside) > 0 && !inside[0].isWildcard() {
			root = inside[0].name
		}
		roots = append(roots, root)
	}
	return roots
}

// pathStep is a step of the path at a link's end, which leads through the schema and not through a document.
type pathStep struct {
	name       string
	attribute  bool
	position   int
	predicates string // those after its name
}

var (
	stepPattern     = regexp.MustCompile(`/(@?)\*\[local-name\(\)='([^']*)'((?:[^\]']|'[^']*')*)\]`)
	positionPattern = regexp.MustCompile(`position\(\)='?(\d+)`)
)

// parsePath returns the steps after <Schema>.
func parsePath(path string) (steps []pathStep) {
	for _, match := range stepPattern.FindAllStringSubmatch(path, tree.MaxDepth) {
		step := pathStep{name: strings.TrimSpace(match[2]), attribute: match[1] != "", position: 1, predicates: match[3]}
		if position := positionPattern.FindStringSubmatch(match[3]); position != nil {
			step.position, _ = strconv.Atoi(position[1]) // one that is too great matches nothing
		}
		if step.name != "<Schema>" {
			steps = append(steps, step)
		}
	}
	return steps
}

func (s *side) find(path string) (*node, error) {
	steps := parsePath(path)
	// Links outlive a change of the root to an element inside the old one, such as an envelope's body.
	start := -1
	for i, step := range steps {
		if step.name == s.root.name.Local && start != 0 {
			start = i
		}
	}
	if start < 0 {
		return nil, fmt.Errorf("it does not lead through the %s's root, %s", s.title, s.root.name.Local)
	}
	at, steps := s.root, steps[start:]
	var groups []pathStep
	for i, step := range steps[1:] {
		switch {
		case steps[i].name == "<Equivalent>":
			s.pickType(at, strings.Trim(step.name, "<>"))
		case step.name == "<Equivalent>":
		case strings.HasPrefix(step.name, "<") && !strings.HasPrefix(step.name, "<Any"):
			groups = append(groups, step)
		default:
			child := at.child(groups, step)
			if child == nil {
				return nil, fmt.Errorf("the %s schema has no %s in %s", s.title, step.name, at)
			}
			at, groups = child, nil
		}
	}
	return at, nil
}

func (s *side) pickType(n *node, name string) {
	name = name[strings.LastIndex(name, ":")+1:]
	if n.declared == nil || n.derived != nil && n.derived.Name.Local == name {
		return
	}
	for _, t := range s.schema.Derived(n.declared) {
		if t.Name.Local == name {
			n.derive(t)
		}
	}
}

// child returns the child with the name of a step. Of several, it is the one that best fits the steps through groups.
func (n *node) child(groups []pathStep, step pathStep) (best *node) {
	bestFit := 0
	for _, child := range n.children() {
		if child.name.Local != step.name {
			continue
		}
		fit := 1000*count(child.attribute == step.attribute) + 10*count(child.twin == step.position) - len(child.groups)
		fit += 500 * count(strings.Contains(step.predicates, "namespace-uri()='"+child.name.Space+"'"))
		for i := 1; i <= min(len(groups), len(child.groups)); i++ {
			fit += 20 * count(child.groups[len(child.groups)-i].fits(groups[len(groups)-i]))
		}
		if best == nil || fit > bestFit {
			best, bestFit = child, fit
		}
	}
	return best
}

func (g group) fits(step pathStep) bool {
	names := []string{xsd.Sequence: "<Sequence>", xsd.Choice: "<Choice>", xsd.All: "<All>"}
	return strings.HasPrefix(step.name, "<Group:") || step.name == names[g.Group.Compositor] && step.position == g.position
}
