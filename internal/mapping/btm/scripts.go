package btm

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xslt"
)

// script is what a Scripting functoid runs.
type script struct {
	element
	language, code string
	fragment       *markup // the code, if that is XSLT
}

const (
	csharp   = "CSharp"
	external = "ExternalAssembly"
)

// precedence lists the languages that the map allows, the preferred first.
func (c *compiler) precedence() (languages []string) {
	for _, language := range c.root.all("ScriptTypePrecedence", "*") {
		if isYes(language.get("Enabled")) {
			languages = append(languages, language.name())
		}
	}
	if languages == nil {
		return []string{csharp, external, "VbNet", "JScript", "XsltCallTemplate", "Xslt"}
	}
	return languages
}

// readScript picks one of a functoid's scripts, since the editor keeps those of earlier edits.
func (c *compiler) readScript(f *box) {
	scripts := f.all("ScripterCode", "Script")
	for _, language := range slices.Backward(c.precedence()) {
		for _, e := range scripts {
			code := e.doc.Value(e.at)
			if strings.EqualFold(e.get("Language"), language) && (e.get("Function") != "" || tree.TrimSpace(code) != "") {
				f.script = script{element: e, language: language, code: code}
			}
		}
	}
	switch f.script.language {
	case csharp, external:
	case "Xslt":
		f.role = inlineXSLT
	case "XsltCallTemplate":
		f.role = callTemplate
	case "":
		f.role, f.excuse = unsupported, "it has no script"
	default:
		f.role, f.excuse = unsupported, "it is written in "+strings.Replace(f.script.language, "VbNet", "Visual Basic", 1)+"; rewrite it in C#"
	}
}

var (
	commentOrQuote = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|@"(?:[^"]|"")*"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`)
	methodHeader   = regexp.MustCompile(`([\pL_][\pL\pN_.]*|[\]>?])\s+([\pL_][\pL\pN_]*)\s*\(([^()]*)\)`)
	access         = regexp.MustCompile(`\b(public|private|protected|internal)\b ?`)
	parameterName  = regexp.MustCompile(`\s+[\pL\pN_@]+\s*(,|$)`)
)

// firstMethod returns the name and the signature of the first method that C# declares, if it declares any.
// It also returns the code with that method made public, since BizTalk's older engine calls private ones too.
func firstMethod(code string) (name, signature, opened string) {
	bare := commentOrQuote.ReplaceAllStringFunc(code, func(s string) string { return strings.Repeat(" ", len(s)) })
	for _, at := range methodHeader.FindAllStringSubmatchIndex(bare, -1) {
		if bare[at[2]:at[3]] == "new" {
			continue
		}
		name = bare[at[4]:at[5]]
		signature = name + "(" + strings.Join(strings.Fields(parameterName.ReplaceAllString(bare[at[6]:at[7]], ",")), "")
		start := strings.LastIndexAny(bare[:at[0]], ";}") + 1
		start = len(bare) - len(strings.TrimLeftFunc(bare[start:], unicode.IsSpace))
		return name, signature, code[:start] + "public " + access.ReplaceAllString(code[start:at[4]], "") + code[at[4]:]
	}
	return "", "", code
}

// method returns the extension function that a Scripting functoid calls.
func (c *compiler) method(f *box) string {
	if f.script.language == external {
		return c.names.prefix(c.classOf(f)) + ":" + f.script.get("Function")
	}
	name, _, _ := firstMethod(f.script.code)
	if name == "" {
		c.problemf("%s is linked, but its script has no method", f)
		return "string"
	}
	return "userCSharp:" + name
}

// classOf returns the namespace of the external class that a functoid calls.
func (c *compiler) classOf(f *box) string {
	class := Class{Assembly: f.script.get("Assembly"), Name: f.script.get("Class")}
	number := 0
	for _, other := range c.classes {
		if strings.HasPrefix(other.Namespace, classNamespace) {
			if other.Name == class.Name {
				return other.Namespace
			}
			n, _ := strconv.Atoi(other.Namespace[len(classNamespace):]) // a name that is no number is not in the way
			number = max(number, n+1)
		}
	}
	class.Namespace = classNamespace + strconv.Itoa(number)
	c.classes = append(c.classes, class)
	c.names.bind("ScriptNS"+strconv.Itoa(number), class.Namespace)
	return class.Namespace
}

// writeScripts adds all the C# and the named templates, linked or not.
func (c *compiler) writeScripts(sheet *markup) {
	seen := map[string]bool{}
	for _, f := range c.functoids {
		switch {
		case f.role == callTemplate:
			for _, declaration := range f.script.fragment.children {
				key := declaration.get("name")
				if declaration.name != nil && (!declaration.is("template") || key == "" || !seen[key]) {
					sheet.add(declaration)
				}
				seen[key] = seen[key] || declaration.is("template")
			}
		case f.script.language == csharp:
			_, signature, code := firstMethod(f.script.code)
			if key := cmp.Or(signature, f.script.code); !seen[key] {
				seen[key] = true
				block := sheet.add(&markup{name: tree.NewName(xslt.MicrosoftNamespace, "script", "msxsl"), text: code})
				block.set("language", "C#")
				block.set("implements-prefix", "userCSharp")
				block.at(c.place(f))
			}
		}
	}
}

// hasFragment reports whether the functoid has XSLT that goes into the stylesheet.
func (f *box) hasFragment() bool { return f.role == callTemplate || f.role == inlineXSLT && f.surveyed }

// readFragments parses the functoids' XSLT, which declares none of its prefixes.
func (c *compiler) readFragments() {
	for _, f := range c.functoids {
		if f.script.language == external && (f.surveyed || c.names.needsClasses) {
			c.classOf(f)
		}
	}
	holder := &markup{name: itemName}
	c.names.declare(holder)
	start := strings.TrimSuffix(holder.document().String(), "/>") + ">"
	for _, f := range c.functoids {
		if !f.hasFragment() {
			continue
		}
		f.script.fragment = new(markup)
		doc, err := new(tree.Parser).ParseText(start + f.script.code + "</item>")
		if err != nil {
			c.problemf("%s: %w", f, err)
			continue
		}
		f.script.fragment.children = markupOf(doc, doc.RootElement()).children
		for _, child := range f.script.fragment.children {
			child.at(c.place(f))
		}
	}
}

// writeCall calls the first named template of a functoid, with its inputs as the parameters in their order.
func (c *compiler) writeCall(f *box, at cursor) {
	declarations := f.script.fragment.children
	i := slices.IndexFunc(declarations, func(m *markup) bool { return m.is("template") && m.get("name") != "" })
	if i < 0 {
		c.problemf("%s is linked, but has no named template", f)
		return
	}
	args := (&evaluation{c, &at, map[*box]expr{}}).texts(f.inputs)
	caller := at.out.xsl("call-template", "name", declarations[i].get("name")).at(c.place(f))
	for _, child := range declarations[i].children {
		if child.is("param") && len(args) > 0 {
			caller.xsl("with-param", "name", child.get("name"), "select", args[0].source)
			args = args[1:]
		}
	}
}
