package biztalk

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/setting"
)

// bindings holds what the binding files define, each name once.
type bindings struct{ receive, send, groups, services []element }

func named(list []element, name string) element {
	if i := slices.IndexFunc(list, func(e element) bool { return e.attribute("Name") == name }); i >= 0 {
		return list[i]
	}
	return element{}
}

// bindsTo reports whether an orchestration's port leads to a send port.
func (b bindings) bindsTo(sendPort string) bool {
	return slices.ContainsFunc(b.services, func(service element) bool { return named(service.all("Ports/Port/SendPortRef"), sendPort).exists() })
}

// readBindings merges the files. Where two define one name, as those of two environments do, the first is taken:
// a file that was named outright, then the Deployment Framework's master, then by path.
func (im *importer) readBindings(files, namedOutright []string) {
	rank := func(file string) int {
		return slices.Index([]bool{slices.Contains(namedOutright, file), strings.Contains(strings.ToLower(file), "portbindingsmaster"), true}, true)
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	for _, file := range files {
		root, err := im.readBindingFile(file)
		if err != nil {
			im.Open(nil, setting.Place{File: file}, "The binding file is damaged: "+err.Error(), "Export the bindings again.")
			continue
		}
		b := &im.bindings
		im.merge(&b.receive, root.all("ReceivePortCollection/ReceivePort"))
		im.merge(&b.send, root.all("SendPortCollection/SendPort"))
		im.merge(&b.groups, root.all("DistributionListCollection/DistributionList"))
		im.merge(&b.services, root.all("ModuleRefCollection/ModuleRef/Services/Service"))
		if party := root.child("PartyCollection/Party"); party.exists() {
			im.Open(nil, party.place(), "Parties and their agreements are not imported.", "Keep partners in a table, and read it with a lookup step.")
		}
	}
}

func (im *importer) merge(into *[]element, more []element) {
	for _, e := range more {
		if first := named(*into, e.attribute("Name")); first.exists() {
			im.Differs(nil, setting.Place{File: e.file}, fmt.Sprintf("What %s defines too is taken from there. To prefer this file, name it as a source.", first.file))
		} else {
			*into = append(*into, e)
		}
	}
}

var (
	conditional = regexp.MustCompile(`(?s)<!--\s*#?ifdef\s+\$\{([^}]*)\}\s*-->(.*?)(?:<!--\s*#?else\s*-->(.*?))?<!--\s*#?endif\s*-->`)
	directive   = regexp.MustCompile(`<!--\s*#?(if|ifdef|elif|include|define|foreach)\s+[^>]*(\$\{|[("])`)
	uncomment   = strings.NewReplacer("<!--", "", "-->", "")
)

// readBindingFile also does the work of the Deployment Framework's preprocessor, and keeps every line in its place.
func (im *importer) readBindingFile(file string) (element, error) {
	text := im.solution.text(file)
	if !token.MatchString(text) {
		return im.solution.parse(file)
	}
	tokens := im.readTokens(file)
	text = conditional.ReplaceAllStringFunc(text, func(block string) string {
		parts := conditional.FindStringSubmatch(block)
		kept := parts[3]
		if _, defined := tokens[strings.ToLower(parts[1])]; defined || parts[1] == "_xml_preprocess" {
			kept = parts[2]
		}
		if strings.HasPrefix(strings.TrimSpace(kept), "<!--") {
			kept = uncomment.Replace(kept)
		}
		return kept + strings.Repeat("\n", strings.Count(block, "\n")-strings.Count(kept, "\n"))
	})
	if at := directive.FindStringIndex(text); at != nil {
		im.Open(nil, setting.Place{File: file, Line: 1 + strings.Count(text[:at[0]], "\n")},
			"Of the preprocessor's directives, only ifdef is understood.", "Import the binding file that a deployment produces instead.")
	}
	root, err := parseText(file, text)
	root.tokens = tokens
	return root, err
}

// readTokens reads the settings workbook nearest to a binding file. A value is the first environment's, else the default.
func (im *importer) readTokens(bindingFile string) map[string]string {
	workbook, tokens := "", map[string]string{}
	for _, file := range im.solution.own {
		if strings.HasSuffix(strings.ToLower(file), "settingsfilegenerator.xml") &&
			(workbook == "" || len(commonFolder(bindingFile, file)) > len(commonFolder(bindingFile, workbook))) {
			workbook = file
		}
	}
	if workbook == "" {
		return tokens
	}
	root, err := im.solution.parse(workbook)
	if err != nil {
		im.Open(nil, setting.Place{File: workbook}, "The settings workbook is damaged: "+err.Error(), "Save it again as an XML spreadsheet.")
	}
	for _, row := range root.child("Worksheet").all("Table/Row") {
		cells := firstCells(row)
		if value := cmp.Or(cells[2], cells[1]); value != "" {
			tokens[strings.ToLower(cells[0])] = value
		}
	}
	im.Differs(nil, setting.Place{File: workbook}, "Tokens have the values of the first environment. Set variables for the others.")
	return tokens
}

func firstCells(row element) (cells [3]string) {
	column := 0
	for _, cell := range row.all("Cell") {
		if index, ok := cell.doc.Attribute(cell.node, "urn:schemas-microsoft-com:office:spreadsheet", "Index"); ok {
			column = slices.Index([]string{"1", "2", "3"}, index)
		}
		if column < 0 || column >= len(cells) {
			break
		}
		cells[column] = cell.text("Data")
		column++
	}
	return cells
}
