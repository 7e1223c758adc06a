package odx

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Token is a word, a literal or a mark, as written.
type Token struct {
	Text string
	Line int
	// Glued says that nothing parts it from the token before.
	Glued bool
}

// IsName reports whether the token is a name or a keyword.
func (t Token) IsName() bool {
	r, _ := utf8.DecodeRuneInString(t.Text)
	return r == '_' || unicode.IsLetter(r)
}

// Code is an expression or a statement that is left to the C# compiler.
type Code []Token

// String spells the code on the lines that it had, without its comments.
func (c Code) String() string {
	var text strings.Builder
	line := 0
	for i, t := range c {
		switch {
		case i == 0:
			line = t.Line
		case t.Line > line:
			text.WriteString(strings.Repeat("\n", t.Line-line))
			line = t.Line
		case !t.Glued:
			text.WriteByte(' ')
		}
		text.WriteString(t.Text)
		line += strings.Count(t.Text, "\n")
	}
	return text.String()
}

// At returns the text of a token, or "" outside the code.
func (c Code) At(i int) string {
	if i < 0 || i >= len(c) {
		return ""
	}
	return c[i].Text
}

// Name returns the dotted name that the code begins with, and how many tokens it has.
func (c Code) Name() (name string, size int) {
	if len(c) == 0 || !c[0].IsName() {
		return "", 0
	}
	parts := []string{c[0].Text}
	for size = 1; c.At(size) == "." && size+1 < len(c) && c[size+1].IsName(); size += 2 {
		parts = append(parts, c[size+1].Text)
	}
	return strings.Join(parts, "."), size
}

// Until returns where the first of some marks stands outside brackets, or an unmatched closing bracket does, or the code ends.
func (c Code) Until(marks ...string) int {
	depth := 0
	for i, t := range c {
		for _, mark := range marks {
			if depth == 0 && t.Text == mark {
				return i
			}
		}
		switch t.Text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return len(c)
}

// Split parts a list at its commas.
func (c Code) Split() (items []Code) {
	for len(c) > 0 {
		end := c.Until(",")
		items, c = append(items, c[:end]), c[min(end+1, len(c)):]
	}
	return items
}

var tokenPattern = regexp.MustCompile(`^(?s:(\s+|//[^\n]*|/\*.*?\*/)|@"(?:[^"]|"")*"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` +
	`[\pL_][\pL\pN_]*|\d+(?:\.\d+)?\w*|[=!<>]=|&&|\|\||.)`)

func lex(text string, line int) (code Code) {
	for glued := false; text != ""; {
		match := tokenPattern.FindStringSubmatch(text)
		blank := match[1] != "" || strings.TrimSpace(match[0]) == ""
		if !blank {
			code = append(code, Token{match[0], line, glued})
		}
		text, line, glued = text[len(match[0]):], line+strings.Count(match[0], "\n"), !blank
	}
	return code
}

// Unquote returns the text of a string literal, and whether the code is one.
func (c Code) Unquote() (string, bool) {
	switch text := c.At(0); {
	case len(c) != 1:
	case strings.HasPrefix(text, `@"`):
		return strings.ReplaceAll(text[2:len(text)-1], `""`, `"`), true
	case len(text) > 1 && text[0] == '"':
		return escapes.Replace(text[1 : len(text)-1]), true
	}
	return "", false
}

var escapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
