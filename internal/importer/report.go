package importer

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"trestle/internal/importer/draft"
)

// ReportFile is the name of the report's page in the new folder.
const ReportFile = "IMPORT.md"

// Report says what came of an import.
type Report struct {
	Name string `json:"name"`
	// Runs and Disabled name the ports and workflows.
	Runs        []string         `json:"runs"`
	Disabled    []string         `json:"disabled"`
	Schemas     []string         `json:"schemas"`
	Maps        []string         `json:"maps"`
	Open        []draft.Item     `json:"open"`
	Differences []draft.Item     `json:"differences"`
	Variables   []draft.Variable `json:"variables"`

	recipes []draft.Recipe
}

func newReport(d *draft.Draft) *Report {
	r := &Report{Name: d.Name, Variables: d.Variables, recipes: d.Recipes}
	for _, entry := range d.Entries {
		switch {
		case entry.Section == draft.Connections:
		case entry.Open:
			r.Disabled = append(r.Disabled, entry.Title())
		default:
			r.Runs = append(r.Runs, entry.Title())
		}
	}
	for _, file := range d.Files {
		if strings.EqualFold(path.Ext(file), ".xsd") {
			r.Schemas = append(r.Schemas, file)
		} else {
			r.Maps = append(r.Maps, file)
		}
	}
	for _, item := range d.Items {
		if item.Open {
			r.Open = append(r.Open, item)
			continue
		}
		// What is said of many ports is said once.
		i := slices.IndexFunc(r.Differences, func(other draft.Item) bool { return other.Text == item.Text && other.Subject != "" })
		if i < 0 || item.Subject == "" {
			r.Differences = append(r.Differences, item)
		} else if !slices.Contains(strings.Split(r.Differences[i].Subject, ", "), item.Subject) {
			r.Differences[i].Subject += ", " + item.Subject
		}
	}
	return r
}

// Describe words an item with its place.
func Describe(item draft.Item) string {
	parts := slices.DeleteFunc([]string{item.Place.String(), item.Subject, item.Text}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

// Names from the sources stay text. Backticks are left for the code in the importer's own sentences.
var markup = strings.NewReplacer(`\`, `\\`, "<", `\<`, "[", `\[`, "*", `\*`, "|", `\|`, "\r", "", "\n", "<br>")

func (r *Report) page() string {
	var page strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&page, "\n## %s\n\n%s\n", title, strings.Join(lines, "\n"))
		}
	}
	fmt.Fprintf(&page, "# Import of %s\n\n", markup.Replace(r.Name))
	fmt.Fprintf(&page, "Ports and workflows that run: %d. Disabled: %d. Open items: %d.\n", len(r.Runs), len(r.Disabled), len(r.Open))
	section("Open items", bullets(r.Open, func(item draft.Item) string { return Describe(item) + "\n" + item.Remedy }))
	same := func(text string) string { return text }
	section("Disabled", bullets(r.Disabled, same))
	section("What runs", bullets(slices.Concat(r.Runs, r.Maps, r.Schemas), same))
	section("Variables", r.variableTable())
	section("What behaves differently", bullets(r.Differences, Describe))
	section("Pipelines that no port uses", r.recipeLines())
	return page.String()
}

func bullets[T any](values []T, word func(T) string) (lines []string) {
	for _, value := range values {
		lines = append(lines, "- "+markup.Replace(word(value)))
	}
	return lines
}

func (r *Report) variableTable() (lines []string) {
	for i, v := range r.Variables {
		if i == 0 {
			lines = []string{"| Variable | Default | Stands for |", "|---|---|---|"}
		}
		fallback := markup.Replace(v.Default)
		if fallback == "" {
			fallback = "**none: set it**"
		}
		lines = append(lines, fmt.Sprintf("| `%s` | %s | %s |", v.Name, fallback, markup.Replace(v.About)))
	}
	return lines
}

func (r *Report) recipeLines() (lines []string) {
	for _, recipe := range r.recipes {
		lines = append(lines, "The steps for "+markup.Replace(recipe.File)+":", "")
		for _, line := range draft.Lines(draft.Of("steps", recipe.Steps)) {
			lines = append(lines, "    "+line)
		}
		lines = append(lines, "")
	}
	return lines
}
