package yamlmap

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

type (
	code    = xpath.Code
	context = xpath.Context
	node    = xpath.Node
)

// absent is what a function gives for a blank date or number, so that its field is left out.
var absent = xpath.Value{Type: xpath.NodeSet}

var functions = map[string]xpath.Function{
	"if":       {Min: 3, Max: 3, Build: choose},
	"coalesce": {Min: 2, Max: -1, Build: coalesce},
	"error":    {Min: 1, Max: 1, Build: raise},
	"uuid":     {Build: func([]*code) *code { return xpath.OfString(func(*context, node) string { return uuid.NewString() }) }},

	"upper-case":  ofText(strings.ToUpper),
	"lower-case":  ofText(strings.ToLower),
	"trim":        ofText(strings.TrimSpace),
	"ends-with":   {Min: 2, Max: 2, Build: endsWith},
	"pad-left":    padding(func(text, fill string) string { return fill + text }),
	"pad-right":   padding(func(text, fill string) string { return text + fill }),
	"string-join": {Min: 2, Max: 2, Build: stringJoin},
	"matches":     {Min: 2, Max: 2, Build: matches},
	"replace":     {Min: 3, Max: 3, Build: replace},

	"reformat-date": {Min: 3, Max: 3, Build: reformatDate},
	"format-date":   {Min: 2, Max: 2, Build: formatDate},
	"add-days":      {Min: 2, Max: 2, Build: addDays},
	"add-months":    {Min: 2, Max: 2, Build: addMonths},
	"days-between":  {Min: 2, Max: 2, Build: daysBetween},
	"now":           clock("2006-01-02T15:04:05Z07:00"),
	"today":         clock("2006-01-02"),

	"round":         {Min: 1, Max: 2, Build: round},
	"abs":           {Min: 1, Max: 1, Build: abs},
	"parse-decimal": {Min: 2, Max: 2, Build: parseDecimal},
	"sum":           {Min: 1, Max: 2, Build: sum},
	"avg":           {Min: 1, Max: 2, Build: average},
	"min":           extreme(-1),
	"max":           extreme(+1),
}

// aggregates evaluate their second argument at each node of their first.
var aggregates = map[string]bool{"sum": true, "avg": true, "min": true, "max": true}

func function(name *tree.Name) xpath.Function { return functions[name.Qualified()] }

// prepared converts an argument's text, once and at load time if it is constant.
func prepared[T any](arg *code, convert func(string) (T, error)) func(*context, node) T {
	must := func(text string) T {
		value, err := convert(text)
		if err != nil {
			xpath.Fail(err)
		}
		return value
	}
	if arg.Constant != nil {
		value := must(arg.Constant.String())
		return func(*context, node) T { return value }
	}
	return func(c *context, n node) T { return must(arg.String(c, n)) }
}

// wholeNumber evaluates an argument that counts something.
func wholeNumber(c *context, n node, arg *code, least, most int) int {
	number := arg.Number(c, n)
	if number != float64(int(number)) || int(number) < least || int(number) > most {
		xpath.Failf("%.40q is not a whole number from %d to %d", arg.String(c, n), least, most)
	}
	return int(number)
}

func choose(args []*code) *code {
	holds := condition(args[0])
	return xpath.OfValue(xpath.Any, func(c *context, n node) xpath.Value {
		if holds(c, n) {
			return args[1].Value(c, n)
		}
		return args[2].Value(c, n)
	})
}

func coalesce(args []*code) *code {
	return xpath.OfValue(xpath.Any, func(c *context, n node) (v xpath.Value) {
		for _, arg := range args {
			if v = arg.Value(c, n); tree.TrimSpace(v.String()) != "" {
				break
			}
		}
		return v
	})
}

func raise(args []*code) *code {
	return xpath.OfString(func(c *context, n node) string {
		xpath.Failf("%s", args[0].String(c, n))
		return ""
	})
}

func ofText(change func(string) string) xpath.Function {
	return xpath.Function{Min: 1, Max: 1, Build: func(args []*code) *code {
		text := args[0].String
		return xpath.OfString(func(c *context, n node) string { return change(text(c, n)) })
	}}
}

func endsWith(args []*code) *code {
	return xpath.OfBool(func(c *context, n node) bool { return strings.HasSuffix(args[0].String(c, n), args[1].String(c, n)) })
}

func padding(join func(text, fill string) string) xpath.Function {
	const maxWidth = 1 << 16
	return xpath.Function{Min: 2, Max: 3, Build: func(args []*code) *code {
		return xpath.OfString(func(c *context, n node) string {
			text, width, fill := args[0].String(c, n), wholeNumber(c, n, args[1], 0, maxWidth), " "
			if len(args) == 3 {
				if fill = args[2].String(c, n); utf8.RuneCountInString(fill) != 1 {
					xpath.Failf("the padding must be one character, not %.40q", fill)
				}
			}
			return join(text, strings.Repeat(fill, max(0, width-utf8.RuneCountInString(text))))
		})
	}}
}

func stringJoin(args []*code) *code {
	return xpath.OfValue(xpath.String, func(c *context, n node) xpath.Value {
		separator, texts := args[1].String(c, n), []string{}
		for text := range args[0].Value(c, n).Strings() {
			texts = append(texts, separator, text)
		}
		return xpath.Value{Str: c.Join(texts[min(1, len(texts)):])}
	})
}

func matches(args []*code) *code {
	pattern := prepared(args[1], regexp.Compile)
	return xpath.OfBool(func(c *context, n node) bool { return pattern(c, n).MatchString(args[0].String(c, n)) })
}

// numberedGroup finds $1, which Go's regexp would read together with any letters after it.
var numberedGroup = regexp.MustCompile(`\$(\d+)`)

func replace(args []*code) *code {
	pattern := prepared(args[1], regexp.Compile)
	replacement := prepared(args[2], func(text string) (string, error) { return numberedGroup.ReplaceAllString(text, "$${$1}"), nil })
	return xpath.OfString(func(c *context, n node) string {
		result := pattern(c, n).ReplaceAllString(args[0].String(c, n), replacement(c, n))
		c.Hold(len(result))
		return result
	})
}
