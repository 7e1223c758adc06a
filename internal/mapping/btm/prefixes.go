package btm

import (
	"cmp"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/mapping/btm/functoid"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
	"trestle/internal/xml/xslt"
)

const (
	// ScriptNamespace is that of a map's C#. BizTalk keeps the built-in functoids there too.
	ScriptNamespace = annotationNamespace + "/userCSharp"
	classNamespace  = annotationNamespace + "/ScriptNS"
)

// prefixes are the namespace declarations of the stylesheet. Inline XSLT relies on those that BizTalk would make.
type prefixes struct {
	spaces       map[string]string // by prefix
	first        map[string]string // prefix, by namespace
	inResult     map[string]bool   // by namespace
	needsClasses bool              // inline XSLT calls external classes
}

func (p *prefixes) bind(prefix, space string) {
	if _, taken := p.spaces[prefix]; !taken && space != "" && space != tree.XMLNamespace {
		p.spaces[prefix], p.first[space] = space, cmp.Or(p.first[space], prefix)
	}
}

// numbered gives a namespace the first free prefix that has a stem, unless it has a prefix.
func (p *prefixes) numbered(stem, space string) string {
	for n := 0; p.first[space] == "" && space != ""; n++ {
		p.bind(stem+strconv.Itoa(n), space)
	}
	return p.first[space]
}

func (p *prefixes) prefix(space string) string { return p.numbered("s", space) }

// of spells a name of the result.
func (p *prefixes) of(name *tree.Name) *tree.Name {
	p.inResult[name.Space] = true
	return tree.NewName(name.Space, name.Local, p.numbered("ns", name.Space))
}

// step spells the XPath step to a source node.
func (p *prefixes) step(n *node) string {
	step := "*"
	if !n.isWildcard() {
		step = tree.NewName(n.name.Space, n.name.Local, p.prefix(n.name.Space)).Qualified()
	}
	if n.hasTwin && !n.repeats {
		step += "[" + strconv.Itoa(n.twin) + "]"
	}
	return strings.Repeat("@", count(n.attribute)) + step
}

func (p *prefixes) declare(sheet *markup) {
	var excluded []string
	for _, prefix := range slices.Sorted(maps.Keys(p.spaces)) {
		sheet.declarations = append(sheet.declarations, attribute{tree.NewName("", prefix, ""), p.spaces[prefix]})
		if !p.inResult[p.spaces[prefix]] {
			excluded = append(excluded, prefix)
		}
	}
	sheet.set("exclude-result-prefixes", strings.Join(excluded, " "))
}

// vocabulary holds the local names of a schema, by namespace.
type vocabulary map[string]map[string]bool

func (s *side) vocabulary() vocabulary {
	words := vocabulary{}
	add := func(name *tree.Name, _ xsd.Preset) {
		if words[name.Space] == nil {
			words[name.Space] = map[string]bool{}
		}
		words[name.Space][name.Local] = true
	}
	add(s.root.name, xsd.Preset{})
	walkTypes(s.root.declared, map[*xsd.Type]bool{}, add)
	delete(words, "")
	delete(words, tree.XMLNamespace)
	return words
}

func (c *compiler) choosePrefixes() *prefixes {
	p := &prefixes{spaces: map[string]string{}, first: map[string]string{tree.XMLNamespace: "xml"}, inResult: map[string]bool{}}
	for prefix, space := range map[string]string{
		"xsl": xslt.Namespace, "msxsl": xslt.MicrosoftNamespace, "trestle": xslt.ExtensionNamespace, "xsi": tree.InstanceNamespace,
		"var": annotationNamespace + "/var", "userCSharp": ScriptNamespace, "functoid": functoid.Namespace,
		"userVB": annotationNamespace + "/userVB", "userJScript": annotationNamespace + "/userJScript",
	} {
		p.bind(prefix, space)
	}
	for _, class := range c.classes {
		if number, ok := strings.CutPrefix(class.Namespace, classNamespace); ok && tree.IsName("ScriptNS"+number) {
			p.bind("ScriptNS"+number, class.Namespace)
		}
	}
	p.bind("ns0", c.target.root.name.Space)
	uses, target := c.prefixesUsed(), c.target.vocabulary()
	for _, d := range c.declaredInTarget() {
		if _, isUsed := uses[d.name.Local]; isUsed || target[d.value] != nil && p.first[d.value] == "" {
			p.bind(d.name.Local, d.value)
			p.inResult[d.value] = true
		}
	}
	for space := range target {
		p.inResult[space] = true
	}
	if len(uses) > 0 {
		p.infer(uses, "s", c.source, c.source.vocabulary())
		p.infer(uses, "ns", c.target, target)
		_, p.needsClasses = uses["ScriptNS0"]
	}
	return p
}

// declaredInTarget lists the namespace declarations of the target's schemas.
func (c *compiler) declaredInTarget() (declared []attribute) {
	for _, file := range c.target.schema.Files {
		schema := c.target.embedded
		if file != c.path {
			data, _ := fs.ReadFile(c.files, file) // the schemas that are built in have no file
			doc, err := tree.Parse(data)
			if err != nil {
				continue
			}
			schema = element{doc, doc.RootElement()}
		}
		for d := range schema.doc.Declarations(schema.at) {
			if name := schema.doc.Name(d); name.Local != "" {
				declared = append(declared, attribute{name, schema.doc.Value(d)})
			}
		}
	}
	return declared
}

var qualifiedName = regexp.MustCompile(`([\pL_][\pL\pN_]*):([\pL_*][\pL\pN_.-]*)`)

// prefixesUsed returns the local names that inline XSLT uses with each prefix.
func (c *compiler) prefixesUsed() map[string][]string {
	uses := map[string][]string{}
	for _, f := range c.functoids {
		if f.hasFragment() {
			for _, match := range qualifiedName.FindAllStringSubmatch(f.script.code, -1) {
				if !slices.Contains(uses[match[1]], match[2]) {
					uses[match[1]] = append(uses[match[1]], match[2])
				}
			}
		}
	}
	return uses
}

// infer binds the numbered prefixes of a stem that inline XSLT uses. No file tells how BizTalk numbered them,
// so each gets the namespace that has the most of its names, the surest first.
func (p *prefixes) infer(uses map[string][]string, stem string, s *side, words vocabulary) {
	var open []string
	for _, prefix := range slices.Sorted(maps.Keys(uses)) {
		if _, err := strconv.Atoi(strings.TrimPrefix(prefix, stem)); err == nil && p.spaces[prefix] == "" {
			open = append(open, prefix)
		}
	}
	spaces := slices.Sorted(maps.Keys(words))
	if i := slices.Index(spaces, s.root.name.Space); i >= 0 {
		spaces = append(slices.Delete(spaces, i, i+1), s.root.name.Space) // the root's is most often the last
	}
	for len(open) > 0 && len(spaces) > 0 {
		surest, bestLead, bestSpace := 0, -1, ""
		for i, prefix := range open {
			if space, lead := p.likeliest(uses[prefix], spaces, words); lead > bestLead {
				surest, bestLead, bestSpace = i, lead, space
			}
		}
		p.bind(open[surest], bestSpace)
		open = slices.Delete(open, surest, surest+1)
	}
}

// likeliest returns the namespace that best fits some names, and its lead over the next. One without a prefix wins a tie.
func (p *prefixes) likeliest(names, spaces []string, words vocabulary) (best string, lead int) {
	top, second := -1, 0
	for _, space := range spaces {
		fit := count(p.first[space] == "")
		for _, name := range names {
			fit += 2 * count(words[space][name])
		}
		if fit > top {
			best, top, second = space, fit, max(top, 0)
		} else {
			second = max(second, fit)
		}
	}
	return best, top - second
}
