package biztalk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/importer/draft"
	"trestle/internal/schema"
	"trestle/internal/setting"
)

const (
	defaultPipelines = "Microsoft.BizTalk.DefaultPipelines."
	ownComponents    = "Microsoft.BizTalk.Component."
	// anySchema stands in a pipeline whose ports name the real one.
	anySchema = "Microsoft.XLANGs.BaseTypes.Any"
)

// builtIn holds the components of BizTalk's default pipelines.
var builtIn = map[string][]string{
	"XMLReceive": {"XmlDasmComp"}, "XMLTransmit": {"XmlAsmComp"}, "PassThruReceive": nil, "PassThruTransmit": nil,
}

// pipeline is what a pipeline becomes.
type pipeline struct {
	steps  draft.List
	errors string // the receive port's setting
}

// component is one of a pipeline's, with the settings that a port gives it.
type component struct {
	at         element
	class      string
	properties map[string]string // by their names in lower case
}

func (c component) text(name string) string { return c.properties[strings.ToLower(name)] }

func (c component) is(name string, otherwise bool) bool {
	return isTrue(c.text(name)) || otherwise && c.text(name) == ""
}

func pipelineName(reference element) string {
	name, _ := splitType(cmp.Or(reference.attribute("FullyQualifiedName"), reference.attribute("Name")))
	return name
}

func (t translator) boundPipeline(owner element, reference, data string) pipeline {
	return t.pipeline(owner.child(reference), pipelineName(owner.child(reference)), t.nested(owner.child(data)))
}

// pipeline translates the pipeline of a type name, with a port's own settings for it.
func (t translator) pipeline(at element, name string, overrides element) pipeline {
	var components []component
	if classes, ok := builtIn[strings.TrimPrefix(name, defaultPipelines)]; ok || name == "" {
		for _, class := range classes {
			components = append(components, component{at, ownComponents + class, map[string]string{}})
		}
	} else if strings.HasPrefix(name, "Microsoft.BizTalk.") || strings.HasPrefix(name, "Microsoft.Practices.") {
		t.open(at, "Trestle has no counterpart of the pipeline "+name+".", "Describe the format in a flat-file schema, or convert it before it arrives.")
	} else if file := t.find(at, name, ".btp"); file != "" {
		components = t.readPipeline(file)
	}
	for _, override := range overrides.all("Stages/Stage/Components/Component") {
		class, _ := splitType(override.attribute("Name"))
		if i := slices.IndexFunc(components, func(c component) bool { return c.class == class }); i >= 0 {
			for _, property := range override.all("Properties/*") {
				components[i].properties[strings.ToLower(property.name())] = property.value()
			}
		}
	}
	return t.translate(components)
}

func (t translator) readPipeline(file string) (components []component) {
	t.usedPipelines[file] = true
	root, err := t.solution.parse(file)
	if err != nil {
		t.Open(t.entry, setting.Place{File: file}, "The pipeline is damaged: "+err.Error(), "Mend it, and import again.")
	}
	for _, e := range root.all("Stages/Stage/Components/Component") {
		class, _ := splitType(e.text("Name"))
		c := component{e, class, map[string]string{}}
		for _, property := range e.all("Properties/Property") {
			c.properties[strings.ToLower(property.attribute("Name"))] = property.text("Value")
		}
		components = append(components, c)
	}
	return components
}

// addRecipes translates the pipelines that no port uses, for whoever writes those ports.
func (im *importer) addRecipes(files []string) {
	t := translator{importer: im}
	for _, file := range files {
		if extension(file) == ".btp" && !im.usedPipelines[file] {
			if p := t.translate(t.readPipeline(file)); len(p.steps) > 0 {
				im.Recipes = append(im.Recipes, draft.Recipe{File: im.copyOf(file), Steps: p.steps})
			}
		}
	}
}

func (t translator) translate(components []component) (p pipeline) {
	has := func(class string) bool {
		return slices.ContainsFunc(components, func(c component) bool { return c.class == ownComponents+class })
	}
	disassembled := false
	for _, c := range components {
		switch class := strings.TrimPrefix(c.class, ownComponents); class {
		case "FFDasmComp", "XmlDasmComp":
			if disassembled {
				t.open(c.at, "The pipeline tries several disassemblers in turn.", "Give each format a receive port with a mask of its own, or choose the schema with {{ }} in decode.")
				continue
			}
			disassembled = true
			p.steps = append(p.steps, t.disassembler(c, class == "FFDasmComp", has("JsonDecoder"))...)
			if !c.is("RecoverableInterchangeProcessing", false) {
				p.errors = "file"
			}
		case "JsonDecoder":
			root := strings.TrimPrefix(c.text("RootNodeNamespace")+"#"+c.text("RootNode"), "#")
			p.steps = append(p.steps, draft.Of("decode", "json").With("root", strings.TrimSuffix(root, "#")))
			t.differs(c.at, "A JSON array at the top is split into one message for each item.")
		case "XmlValidator":
			p.steps = append(p.steps, validation(t.schemasOf(c, "DocumentSpecName")))
		case "FFAsmComp":
			p.steps = append(p.steps, t.flatAssembler(c))
		case "XmlAsmComp":
			p.steps = append(p.steps, t.xmlAssembler(c, has("JsonEncoder")))
		case "JsonEncoder":
			p.steps = append(p.steps, draft.Of("encode", "json").With("keep_root", !c.is("RemoveOuterEnvelope", false)))
		case "PartyRes":
			t.differs(c.at, "Parties are not resolved, so BTS.SourcePartyID is not set.")
		case "MIME_SMIME_Decoder", "MIME_SMIME_Encoder":
			t.open(c.at, "There is no step for MIME or S/MIME.", "The mail location and destination take and add attachments themselves. Sign and encrypt outside Trestle.")
		default:
			t.open(c.at, "The pipeline component "+c.class+" is .NET code.", "Replace it with steps such as set, promote, lookup or map. A send port with `archive: true` keeps copies.")
		}
	}
	return p
}

// schemasOf returns the paths of the schemas in a property, each with #Root if its type name picks one.
func (t translator) schemasOf(c component, property string) (paths []string) {
	for name := range strings.SplitSeq(c.text(property), "|") {
		if name = strings.TrimSpace(name); name == "" || strings.HasPrefix(name, anySchema) {
			continue
		}
		if file := t.find(c.at, name, ".xsd"); file != "" {
			_, root := splitType(name)
			paths = append(paths, strings.TrimSuffix(t.copyOf(file)+"#"+root, "#"))
		}
	}
	return paths
}

func (t translator) schemaOf(c component, property string) string {
	return cmp.Or(t.schemasOf(c, property)...)
}

func splitRoot(path string) (file, root string) {
	if at := strings.LastIndex(path, "#"); at >= 0 && extension(path) != ".xsd" {
		return path[:at], path[at+1:]
	}
	return path, ""
}

func filesOf(paths []string) (files []string) {
	for _, path := range paths {
		if file, _ := splitRoot(path); !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}

func validation(paths []string) any {
	if files := filesOf(paths); len(files) == 1 {
		return draft.Of("validate", files[0])
	}
	return "validate"
}

func (t translator) disassembler(c component, flat, afterJSON bool) (steps draft.List) {
	if flat {
		path := t.schemaOf(c, "DocumentSpecName")
		if name := c.text("DocumentSpecName"); t.entry != nil && (name == "" || strings.HasPrefix(name, anySchema)) {
			t.open(c.at, "The flat-file disassembler names no schema.", "Give decode the path of one.")
		}
		steps = draft.List{t.flat(c, "decode", cmp.Or(path, "SCHEMA.xsd")).With("keep_header", c.is("PreserveHeader", false))}
	} else if !afterJSON {
		steps = draft.List{t.xmlDisassembler(c)}
	}
	if c.is("ValidateDocument", false) || c.is("ValidateDocumentStructure", false) {
		steps = append(steps, "validate")
	}
	return steps
}

func (t translator) xmlDisassembler(c component) draft.Map {
	documents, envelopes := t.schemasOf(c, "DocumentSpecNames"), t.schemasOf(c, "EnvelopeSpecNames")
	if c.is("AllowUnrecognizedMessage", false) {
		t.differs(c.at, "A body that is not XML is suspended, though the pipeline allowed unrecognised messages.")
	} else if documents != nil {
		files := filesOf(append(envelopes, documents...))
		return draft.Of("decode", files[0]).With("also", draft.OneOrList(files[1:]))
	} else {
		t.differs(c.at, "XML of a type that no schema defines is routed like any other, where BizTalk refused it. A validate step refuses it.")
	}
	return draft.Of("decode", "xml")
}

func (t translator) flat(c component, step, path string) draft.Map {
	file, root := splitRoot(path)
	t.differs(element{}, lenience)
	return draft.Of(step, file).With("root", root).With("header", t.schemaOf(c, "HeaderSpecName")).
		With("trailer", t.schemaOf(c, "TrailerSpecName")).With("lenient", true)
}

const lenience = "`lenient: true` keeps BizTalk's ways with flat text that does not fit its schema, and notes each such value in the trail. Without it that message is suspended."

func (t translator) flatAssembler(c component) draft.Map {
	path := t.schemaOf(c, "DocumentSpecName")
	if c.text("DocumentSpecName") == "" {
		path = t.flatSchemaByType(c.at)
	}
	return t.flat(c, "encode", cmp.Or(path, "SCHEMA.xsd")).With("charset", targetCharset(c)).With("bom", c.is("PreserveBom", false))
}

func isFlat(file *schema.File) bool { return strings.EqualFold(file.Note.Get("standard"), "Flat File") }

// flatSchemaByType returns a template that gives the flat-file schema of a message's type.
func (t translator) flatSchemaByType(at element) string {
	var choices []string
	last := ""
	for _, file := range t.schemas.Files() {
		if isFlat(file) && file.Root != nil {
			choices, last = append(choices, fmt.Sprintf("BTS.MessageType == %q ? %q : ", file.Root.MessageType, file.Path)), file.Path
		}
	}
	if last == "" {
		t.open(at, "The flat-file assembler names no schema, and the projects have none.", "Import the project of its schemas too.")
	}
	if len(choices) <= 1 {
		return last
	}
	return "{{ " + strings.Join(choices, "") + "BTS.MessageType }}"
}

// targetCharset prefers the code page, since the name is often the designer's label for it.
func targetCharset(c component) string {
	page, name := c.text("TargetCodePage"), strings.ToLower(c.text("TargetCharset"))
	names := map[string]string{"65001": "utf-8", "1200": "utf-16", "1201": "utf-16be", "28591": "iso-8859-1", "20127": "us-ascii"}
	switch {
	case names[page] != "":
		return names[page]
	case strings.HasPrefix(page, "125"):
		return "windows-" + page
	case name == "(none)":
		return ""
	}
	return name
}

func (t translator) xmlAssembler(c component, beforeJSON bool) draft.Map {
	step := draft.Of("encode", "xml").With("envelope", draft.OneOrList(t.schemasOf(c, "EnvelopeDocSpecNames")))
	if beforeJSON {
		return step
	}
	const appends, ignores = "0", "2" // the third way replaces a message's own instructions
	way, instructions := cmp.Or(c.text("ProcessingInstructionsOptions"), appends), c.text("XmlAsmProcessingInstructions")
	if way == ignores {
		instructions = ""
	}
	return step.With("declaration", c.is("AddXmlDeclaration", true)).With("bom", c.is("PreserveBom", true)).With("charset", targetCharset(c)).
		With("instructions", instructions).With("drop_instructions", way != appends)
}
