package reference

import (
	"fmt"
	"reflect"
	"strings"

	"trestle/internal/setting"
)

const generated = "<!-- Generated from the declared settings by `trestle reference docs/reference`. -->\n\n"

// Pages returns the reference as Markdown, by file name.
func (l Language) Pages() map[string]string {
	main := &page{Language: l}
	main.WriteString(generated + "# trestle.yaml\n\n")
	main.table("", setting.Fields(l.Document))
	pages := map[string]string{"application.md": main.text()}
	for _, family := range l.Families {
		p := &page{Language: l}
		fmt.Fprintf(p, "%s# %s\n\nIn each entry one key gives the kind and its main argument. The others are its options.\n\n", generated, strings.ReplaceAll(family.Title, "-", " "))
		if family.Includes != nil {
			fmt.Fprintf(p, "All the [steps of ports](%s) are allowed too.\n\n", fileOf(l.family(family.Includes)))
		}
		if len(family.Common) > 0 {
			p.WriteString("Every kind takes these:\n\n")
			p.table("", family.Common)
		}
		for _, kind := range family.Kinds {
			fields := setting.Fields(kind)
			fmt.Fprintf(p, "## %s\n\n%s\n\n", fields[0].Key, escape(fields[0].Help))
			p.table(fields[0].Key+".", fields[1:])
		}
		pages[fileOf(family)] = p.text()
	}
	return pages
}

func fileOf(family setting.Family) string { return strings.ToLower(family.Title) + ".md" }

type page struct {
	Language
	strings.Builder
}

func (p *page) text() string { return strings.TrimSpace(p.String()) + "\n" }

var escape = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace

// table lists settings, and then those inside any of them.
func (p *page) table(path string, fields []setting.Field) {
	if len(fields) == 0 {
		return
	}
	p.WriteString("| Key | Value | Default | Meaning |\n|---|---|---|---|\n")
	for _, field := range fields {
		value, fallback := p.form(field.Type), ""
		if len(field.OneOf) > 0 {
			value = "`" + strings.Join(field.OneOf, "`, `") + "`"
		}
		if field.Secret {
			value += ", secret"
		}
		if field.Required {
			fallback = "required"
		} else if field.Default != "" {
			fallback = "`" + field.Default + "`"
		}
		fmt.Fprintf(p, "| `%s` | %s | %s | %s |\n", field.Key, value, fallback, escape(field.Help))
	}
	p.WriteString("\n")
	for _, field := range fields {
		if inner := structIn(field.Type); inner != nil {
			fmt.Fprintf(p, "%s %s%s\n\n", strings.Repeat("#", 2+min(strings.Count(path, "."), 1)), path, field.Key)
			p.table(path+field.Key+".", setting.Fields(inner))
		}
	}
}

func structIn(t reflect.Type) reflect.Type {
	switch form, inner := setting.Describe(t); form {
	case setting.FormStruct:
		return inner
	case setting.FormList, setting.FormNamed:
		return structIn(inner)
	}
	return nil
}

var formNames = map[setting.Form]string{
	setting.FormAny: "any", setting.FormText: "text", setting.FormBool: "true or false", setting.FormNumber: "number",
	setting.FormDuration: "time, such as `30s`", setting.FormSize: "size, such as `10MB`", setting.FormStruct: "settings",
}

func (p *page) form(t reflect.Type) string {
	switch form, inner := setting.Describe(t); form {
	case setting.FormList:
		return "list: " + p.form(inner)
	case setting.FormNamed:
		return "by name: " + p.form(inner)
	case setting.FormChoice:
		family := p.family(inner)
		return fmt.Sprintf("[%s](%s)", strings.ToLower(strings.ReplaceAll(family.Title, "-", " ")), fileOf(family))
	default:
		return formNames[form]
	}
}
