package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

type validateCommand struct {
	Files  []string `arg:"" name:"file" help:"XML or JSON files. In a .jsonl or .ndjson file each line is checked."`
	Schema []string `required:"" sep:"none" placeholder:"PATH" help:"An XSD, or a JSON Schema (.json). Repeat it for XSDs that the first does not import."`
}

// fileProblem is one line of the command's JSON output.
type fileProblem struct {
	File  string `json:"file"`
	Line  int    `json:"line,omitempty"`
	Path  string `json:"path,omitempty"`
	Cause string `json:"cause"`
}

func (c *validateCommand) Run(s *session) error {
	validate, err := c.load()
	if err != nil {
		return err
	}
	invalid := 0
	for _, file := range c.Files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := validate(file, data); err != nil {
			invalid++
			if err := s.showProblems(file, err); err != nil {
				return err
			}
		}
	}
	if invalid > 0 {
		return fmt.Errorf("%s of %d did not pass", counted(invalid, "file"), len(c.Files))
	}
	s.say("Valid: %s.", counted(len(c.Files), "file"))
	return nil
}

func (c *validateCommand) load() (func(file string, data []byte) error, error) {
	files, paths, err := project.OnDisk(c.Schema...)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(path.Ext(paths[0]), ".json") {
		if len(paths) > 1 {
			return nil, usageError{errors.New("give one JSON Schema: it finds others by $ref")}
		}
		loaded, err := schema.LoadJSON(files, paths[0])
		return func(file string, data []byte) error { return validateJSON(loaded, file, data) }, err
	}
	loaded, err := xsd.NewLoader(files).Load(paths[0], paths[1:]...)
	parser := tree.Parser{KeepLines: true}
	return func(_ string, data []byte) error {
		doc, err := parser.Parse(data)
		if err != nil {
			return fmt.Errorf("this is not XML: %w", err)
		}
		return loaded.Validate(doc)
	}, err
}

func validateJSON(against *schema.JSON, file string, data []byte) error {
	if extension := strings.ToLower(path.Ext(file)); extension != ".jsonl" && extension != ".ndjson" {
		return against.Validate(data)
	}
	text, err := charset.Decode(data, "")
	if err != nil {
		return err
	}
	var all xsd.Problems
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		for _, p := range problemsOf(against.Validate(line)) {
			p.Line = i + 1
			all = append(all, p)
		}
	}
	if all == nil {
		return nil
	}
	return all
}

func problemsOf(err error) xsd.Problems {
	problems, ok := errors.AsType[xsd.Problems](err)
	if !ok && err != nil {
		return xsd.Problems{{Cause: err.Error()}}
	}
	return problems
}

func (s *session) showProblems(file string, invalid error) error {
	for _, p := range problemsOf(invalid) {
		if s.json {
			if err := s.emit(fileProblem{file, p.Line, p.Path, p.Cause}); err != nil {
				return err
			}
			continue
		}
		place := file
		if p.Line > 0 {
			place += fmt.Sprint(":", p.Line)
		}
		if p.Path != "" {
			place += ": " + p.Path
		}
		s.say("%s: %s", place, p.Cause)
	}
	return nil
}
