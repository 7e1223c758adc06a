package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	wording "golang.org/x/text/message"

	"trestle/internal/charset"
	"trestle/internal/project"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

const (
	// projectURL is what the paths of a project follow, since JSON Schema names files by URL.
	projectURL      = "project:///"
	maxJSONProblems = 20
	maxJSONDigits   = 1000
)

// JSON is a JSON Schema. It is safe to share between goroutines.
type JSON struct{ compiled *jsonschema.Schema }

// LoadJSON loads a JSON Schema of any draft; 2020-12 if it names none. Formats are checked.
// A $ref reaches only the project's files: a web address means the file of that name beside the schema.
func LoadJSON(p *project.Project, path string) (*JSON, error) {
	if _, _, err := p.Resolve("", path); err != nil {
		return nil, fmt.Errorf("there is no schema %s", p.Show(path))
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonLoader{p, path})
	compiler.AssertFormat()
	compiled, err := compiler.Compile(projectURL + (&url.URL{Path: path}).EscapedPath())
	if err != nil {
		return nil, fmt.Errorf("%s: %s", p.Show(path), strings.ReplaceAll(err.Error(), projectURL, ""))
	}
	return &JSON{compiled}, nil
}

type jsonLoader struct {
	project *project.Project
	main    string
}

// Load reads the file that a URL stands for.
func (l jsonLoader) Load(location string) (any, error) {
	from := l.main
	if path, ok := strings.CutPrefix(location, projectURL); ok {
		from, location = "", path
	}
	path, _, err := l.project.Resolve(from, location)
	if err != nil {
		return nil, errors.New("there is no such file, and nothing is fetched from the network")
	}
	data, err := fs.ReadFile(l.project, path)
	if err != nil {
		return nil, err
	}
	return readJSON(data)
}

func readJSON(data []byte) (any, error) {
	text, err := charset.Decode(data, "")
	if err == nil {
		err = checkJSON(text)
	}
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(text))
}

// checkJSON refuses a repeated name, since a receiver might take the value that was not checked,
// and what is too large for the validator, which computes with exact fractions.
func checkJSON(text []byte) error {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := tokens.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("it is empty")
		case err != nil:
			return err
		case tokens.StackDepth() > tree.MaxDepth:
			return fmt.Errorf("values nest deeper than the limit of %d", tree.MaxDepth)
		case token.Kind() == '0' && isVast(token.String()):
			return fmt.Errorf("the number at %s is past the limit of %d digits", cmp.Or(tokens.StackPointer(), "/"), maxJSONDigits)
		case tokens.StackDepth() == 0:
			return nil
		}
	}
}

func isVast(number string) bool {
	exponent := 0
	if at := strings.IndexAny(number, "eE"); at >= 0 {
		exponent, _ = strconv.Atoi(strings.TrimLeft(number[at+1:], "+-")) // too many digits give the greatest int
	}
	return exponent > maxJSONDigits-len(number)
}

// Validate checks one JSON value. If it is JSON but invalid, the error is of type xsd.Problems.
func (s *JSON) Validate(data []byte) error {
	value, err := readJSON(data)
	if err != nil {
		return fmt.Errorf("the body is not JSON: %w", err)
	}
	err = s.compiled.Validate(value)
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	problems := appendProblems(nil, invalid)
	slices.SortStableFunc(problems, func(a, b xsd.Problem) int { return strings.Compare(a.Path, b.Path) })
	return problems[:min(len(problems), maxJSONProblems)]
}

var english = wording.NewPrinter(language.English)

func appendProblems(problems xsd.Problems, invalid *jsonschema.ValidationError) xsd.Problems {
	if len(invalid.Causes) == 0 {
		return append(problems, xsd.Problem{
			Path: "/" + strings.Join(invalid.InstanceLocation, "/"), Cause: invalid.ErrorKind.LocalizedString(english),
		})
	}
	for _, cause := range invalid.Causes {
		problems = appendProblems(problems, cause)
	}
	return problems
}
