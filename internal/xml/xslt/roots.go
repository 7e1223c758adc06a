package xslt

import (
	"slices"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// rootSurvey works out which root elements a stylesheet is written for, from the first steps of the paths
// in its template for "/" or, where that leaves it to other templates, from their patterns.
type rootSurvey struct {
	hasTemplate bool // for "/"
	delegates   bool // that template applies others to the root element
	selected    firstSteps
	matched     firstSteps
}

type firstSteps struct {
	tests []xpath.Test
	open  bool // any root might do
}

func (f *firstSteps) add(steps []xpath.Step) {
	if len(steps) == 0 || steps[0].Axis != xpath.Child || steps[0].Test.Kind != tree.Element || steps[0].Test.Local == "" {
		f.open = true
	} else if !slices.Contains(f.tests, steps[0].Test) {
		f.tests = append(f.tests, steps[0].Test)
	}
}

// note surveys an expression that is evaluated at the root. A test for the root element expects others too.
func (s *rootSurvey) note(syntax xpath.Syntax, isTest bool) {
	switch syntax := syntax.(type) {
	case *xpath.Path:
		if syntax.Start == nil {
			s.selected.add(syntax.Steps)
			s.selected.open = s.selected.open || isTest && len(syntax.Steps) == 1
		}
	case *xpath.Variable:
		s.selected.open = true
	case *xpath.Call:
		searches := slices.Contains([]string{"id", "key", "current", "document"}, syntax.Name.Qualified())
		s.selected.open = s.selected.open || searches
	}
	for _, operand := range xpath.Operands(syntax) {
		s.note(operand, isTest)
	}
}

// notePattern surveys the pattern of a template without a mode, and reports whether it is "/".
func (s *rootSurvey) notePattern(syntax xpath.Syntax) bool {
	path, ok := syntax.(*xpath.Path)
	switch {
	case !ok || !path.Absolute:
		s.matched.open = true
	case len(path.Steps) == 0:
		s.hasTemplate = true
		return true
	default:
		s.matched.add(path.Steps)
	}
	return false
}

func (s *rootSurvey) result() []xpath.Test {
	usesPatterns := s.delegates || !s.hasTemplate
	switch {
	case s.selected.open, usesPatterns && s.matched.open:
		return nil
	case usesPatterns:
		return append(s.selected.tests, s.matched.tests...)
	}
	return s.selected.tests
}
