package wdl

import (
	"encoding/base64"
	"errors"
	"math"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"trestle/internal/dotnet/numfmt"
	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

func onText(change func(string) string) function {
	return pure(1, 1, func(a *args) any { return change(a.text(0)) })
}

// caseless is a function of two texts that ignores letter case.
func caseless(run func(text, part string) any) function {
	return pure(2, 2, func(a *args) any { return run(strings.ToLower(a.text(0)), strings.ToLower(a.text(1))) })
}

func position(text string, offset int) int {
	if offset < 0 {
		return -1
	}
	return utf8.RuneCountInString(text[:offset])
}

var texts = map[string]function{
	"concat": pure(1, many, func(a *args) any {
		if _, lists := a.values[0].([]any); !lists || slices.ContainsFunc(a.values, func(v any) bool { _, is := v.([]any); return !is }) {
			return joined(a.values, "")
		}
		all := []any{}
		for i := range a.values {
			all = append(all, a.list(i)...)
		}
		return all
	}),
	"tolower":     onText(strings.ToLower),
	"toupper":     onText(strings.ToUpper),
	"trim":        onText(strings.TrimSpace),
	"startswith":  caseless(func(text, part string) any { return strings.HasPrefix(text, part) }),
	"endswith":    caseless(func(text, part string) any { return strings.HasSuffix(text, part) }),
	"indexof":     caseless(func(text, part string) any { return position(text, strings.Index(text, part)) }),
	"lastindexof": caseless(func(text, part string) any { return position(text, strings.LastIndex(text, part)) }),
	"guid":        {0, 0, func(c Context, _ *args) any { return c.NewID() }},
	"replace": pure(3, 3, func(a *args) any {
		if a.text(1) == "" || strings.Count(a.text(0), a.text(1))*len(a.text(2)) > message.MaxLoaded/4 {
			return a.must(nil, errors.New("there is nothing to look for, or the result would be too long"))
		}
		return strings.ReplaceAll(a.text(0), a.text(1), a.text(2))
	}),
	"split": pure(2, 2, func(a *args) any {
		if a.text(1) == "" {
			return []any{a.text(0)}
		}
		var parts []any
		for part := range strings.SplitSeq(a.text(0), a.text(1)) {
			parts = append(parts, part)
		}
		return parts
	}),
	"substring": pure(2, 3, func(a *args) any {
		runes, from := []rune(a.text(0)), a.whole(1)
		length := len(runes) - from
		if len(a.values) == 3 {
			length = a.whole(2)
		}
		if from < 0 || length < 0 || length > len(runes)-from {
			return a.must(nil, errors.New("the part lies outside the text"))
		}
		return string(runes[from : from+length])
	}),
	"formatnumber": pure(2, 2, func(a *args) any { return a.must(numfmt.FormatFloat(a.number(0), 64, a.text(1), nil)) }),
}

func fromBase64(a *args) []byte {
	data, err := base64.StdEncoding.DecodeString(a.text(0))
	a.fail(err)
	return data
}

func toNumber(a *args) float64 {
	if text, ok := a.values[0].(string); ok {
		a.values[0] = a.must(parseNumber(text))
	}
	return a.number(0)
}

var (
	encodeComponent = pure(1, 1, func(a *args) any { return strings.ReplaceAll(url.QueryEscape(Text(a.values[0])), "+", "%20") })
	decodeComponent = pure(1, 1, func(a *args) any { return a.must(url.PathUnescape(a.text(0))) })
	base64Text      = pure(1, 1, func(a *args) any { return string(fromBase64(a)) })
)

var conversions = map[string]function{
	"string": pure(1, 1, func(a *args) any { return Text(a.values[0]) }),
	"float":  pure(1, 1, func(a *args) any { return toNumber(a) }),
	"int": pure(1, 1, func(a *args) any {
		if number := toNumber(a); number == math.Trunc(number) && math.Abs(number) < 1<<53 {
			return int(number)
		}
		return a.whole(0)
	}),
	"bool": pure(1, 1, func(a *args) any {
		if text := strings.ToLower(Text(a.values[0])); text == "true" || text == "false" {
			return text == "true"
		}
		return a.number(0) != 0
	}),
	"json":                 pure(1, 1, func(a *args) any { return a.must(message.ParseJSON([]byte(Text(a.values[0])))) }),
	"base64":               pure(1, 1, func(a *args) any { return base64.StdEncoding.EncodeToString([]byte(Text(a.values[0]))) }),
	"base64tostring":       base64Text,
	"decodebase64":         base64Text,
	"base64tobinary":       pure(1, 1, func(a *args) any { return Content(fromBase64(a), "") }),
	"binary":               pure(1, 1, func(a *args) any { return Content([]byte(Text(a.values[0])), "") }),
	"encodeuricomponent":   encodeComponent,
	"uricomponent":         encodeComponent,
	"decodeuricomponent":   decodeComponent,
	"uricomponenttostring": decodeComponent,
	"xml": pure(1, 1, func(a *args) any {
		data := []byte(Text(a.values[0]))
		_, err := tree.Parse(data)
		return a.must(Content(data, xmlType), err)
	}),
	"xpath": pure(2, 2, func(a *args) any { return a.must(evaluatePath(Text(a.values[0]), a.text(1))) }),
}

const xmlType = "application/xml;charset=utf-8"

func evaluatePath(xml, path string) (any, error) {
	doc, parseErr := tree.Parse([]byte(xml))
	compiled, compileErr := xpath.Compile(path, xpath.Options{})
	if err := errors.Join(parseErr, compileErr); err != nil {
		return nil, err
	}
	value, err := compiled.Evaluate(doc, tree.Root)
	switch value.Type {
	case xpath.Boolean:
		return value.Bool(), err
	case xpath.Number:
		return parseNumber(value.String())
	case xpath.String:
		return value.String(), err
	}
	nodes := make([]any, len(value.Nodes))
	for i, node := range value.Nodes {
		if nodes[i] = node.Value(); doc.Kind(node.At) <= tree.Element {
			nodes[i] = Content(doc.AppendXML(nil, node.At), xmlType)
		}
	}
	return nodes, err
}
