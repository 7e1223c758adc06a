package syntax

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"trestle/internal/dotnet/text16"
)

// Kind is the kind of a token.
type Kind uint8

// The kinds of token. Literals have the first three.
const (
	Number Kind = iota
	String
	Char
	interpolated
	identifier
	symbol // a keyword or punctuation
	invalid
	end
)

type token struct {
	kind  Kind
	text  string
	line  Line
	glued bool // nothing parts it from the token before
}

var (
	typeWords = strings.Fields("bool byte char decimal double float int long object sbyte short string uint ulong ushort void")
	keywords  = append(strings.Fields(`abstract as base break case catch checked class const continue default delegate do else enum
		event explicit extern false finally fixed for foreach goto if implicit in interface internal is lock namespace new null
		operator out override params private protected public readonly ref return sealed sizeof stackalloc static struct switch
		this throw true try typeof unchecked unsafe using virtual volatile while`), typeWords...)
	// The parser joins >> itself, since it may also close two lists of type arguments.
	operators = strings.Fields("<<= ??= << <= >= == != && || ++ -- += -= *= /= %= &= |= ^= ?? => ::")
)

type lexer struct {
	rest   string
	line   Line
	tokens []token
	// For each open #if: whether its current branch is read, and whether any has been.
	branches []struct{ active, taken bool }
}

func lex(source string, line Line) []token {
	l := lexer{rest: strings.ToValidUTF8(source, "\ufffd"), line: line}
	for {
		before := len(l.rest)
		l.skip()
		t := token{kind: end, line: l.line, glued: before == len(l.rest)}
		if l.rest == "" {
			return append(l.tokens, t)
		}
		t.kind, t.text = l.token()
		l.tokens = append(l.tokens, t)
	}
}

func (l *lexer) advance(size int) string {
	taken := l.rest[:size]
	l.line += Line(strings.Count(taken, "\n"))
	l.rest = l.rest[size:]
	return taken
}

func (l *lexer) restOfLine() string {
	if size := strings.IndexAny(l.rest, "\r\n"); size >= 0 {
		return l.advance(size)
	}
	return l.advance(len(l.rest))
}

func (l *lexer) skip() {
	for l.rest != "" {
		r, size := utf8.DecodeRuneInString(l.rest)
		switch {
		case unicode.IsSpace(r), r == '\ufeff':
			l.advance(size)
		case r == '#':
			l.directive(l.restOfLine()[1:])
		case strings.HasPrefix(l.rest, "//"), !l.active(len(l.branches)):
			l.restOfLine()
		case strings.HasPrefix(l.rest, "/*") && strings.Contains(l.rest[2:], "*/"):
			l.advance(strings.Index(l.rest[2:], "*/") + 4)
		default:
			return
		}
	}
}

func (l *lexer) active(depth int) bool { return depth == 0 || l.branches[depth-1].active }

// directive follows #if as a release build does, with no symbol defined.
func (l *lexer) directive(line string) {
	line, _, _ = strings.Cut(strings.TrimSpace(line), "//")
	test := strings.TrimLeftFunc(line, unicode.IsLetter)
	word := line[:len(line)-len(test)]
	switch {
	case word == "define", strings.Contains(test, "==") && (word == "if" || word == "elif"):
		l.tokens = append(l.tokens, token{kind: invalid, text: "#" + line + " is not supported", line: l.line})
	case word == "if":
		l.branches = append(l.branches, struct{ active, taken bool }{})
	}
	last := len(l.branches) - 1
	switch {
	case last < 0:
	case word == "endif":
		l.branches = l.branches[:last]
	case word == "if", word == "elif", word == "else":
		branch := &l.branches[last]
		branch.active = l.active(last) && !branch.taken && (word == "else" || holds(test))
		branch.taken = branch.taken || branch.active
	}
}

func holds(test string) bool {
	return slices.ContainsFunc(strings.Split(test, "||"), func(all string) bool {
		return !slices.ContainsFunc(strings.Split(all, "&&"), func(term string) bool {
			term = strings.Trim(term, " \t()")
			return term != "true" && (!strings.HasPrefix(term, "!") || term == "!true")
		})
	})
}

func isWordPart(r rune) bool { return r == '_' || unicode.In(r, unicode.L, unicode.Nd, unicode.M) }

func (l *lexer) word() string {
	return l.advance(len(l.rest) - len(strings.TrimLeftFunc(l.rest, isWordPart)))
}

func (l *lexer) digitAt(i int) bool { return i < len(l.rest) && l.rest[i]-'0' <= 9 }

func (l *lexer) token() (Kind, string) {
	r, size := utf8.DecodeRuneInString(l.rest)
	for _, opening := range [...]string{`"`, `'`, `@"`, `$"`, `$@"`, `@$"`} {
		if strings.HasPrefix(l.rest, opening) {
			return l.quoted(l.advance(len(opening)))
		}
	}
	switch {
	case l.digitAt(0), r == '.' && l.digitAt(1):
		return Number, l.number()
	case r == '@':
		l.advance(1)
		return identifier, l.word()
	case isWordPart(r):
		word := l.word()
		if slices.Contains(keywords, word) {
			return symbol, word
		}
		return identifier, word
	case strings.HasPrefix(l.rest, "/*"):
		l.advance(len(l.rest))
		return invalid, "a comment is not closed"
	}
	for _, operator := range operators {
		if strings.HasPrefix(l.rest, operator) {
			return symbol, l.advance(len(operator))
		}
	}
	return symbol, l.advance(size)
}

func (l *lexer) number() string {
	text := l.word()
	if strings.HasPrefix(l.rest, ".") && l.digitAt(1) {
		text += l.advance(1) + l.word()
	}
	if text[len(text)-1]|0x20 == 'e' && !strings.ContainsAny(text, "xX") && l.digitAt(1) && strings.ContainsAny(l.rest[:1], "+-") {
		text += l.advance(1) + l.word()
	}
	return text
}

// quoted reads a string or character. An interpolated string keeps its holes as written.
func (l *lexer) quoted(opening string) (Kind, string) {
	quote, verbatim, holes := opening[len(opening)-1:], strings.Contains(opening, "@"), strings.Contains(opening, "$")
	kind, text := String, []byte(nil)
	for l.rest != "" && (verbatim || l.rest[0] != '\n') {
		switch {
		case verbatim && strings.HasPrefix(l.rest, `""`):
			text = append(text, l.advance(2)[0])
		case strings.HasPrefix(l.rest, quote):
			l.advance(1)
			switch {
			case kind == invalid:
				return invalid, "a string has an unknown escape"
			case quote == "'" && text16.Len(string(text)) != 1:
				return invalid, "single quotes must hold one character"
			case quote == "'":
				kind = Char
			case holes:
				kind = interpolated
			}
			return kind, string(text)
		case holes && strings.HasPrefix(l.rest, "{{"):
			text = append(text, l.advance(2)...)
		case holes && l.rest[0] == '{':
			size, _ := hole(l.rest)
			text = append(text, l.advance(size)...)
		case l.rest[0] == '\\' && !verbatim && len(l.rest) > 1:
			r, ok := l.escape()
			if text = text16.AppendRune(text, r); !ok {
				kind = invalid
			}
		default:
			text = append(text, l.advance(1)...)
		}
	}
	return invalid, "a string is not closed"
}

// hole measures the {expression,width:format} that text begins with, and where its expression ends.
func hole(text string) (size, expressionEnd int) {
	depth, quote := 0, byte(0)
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"', c == '\'':
			quote = c
		case c == '(', c == '[':
			depth++
		case c == ')', c == ']':
			depth--
		case depth == 0 && (c == ',' || c == ':' || c == '}'):
			return i + max(strings.IndexByte(text[i:], '}'), 0) + 1, i
		}
	}
	return len(text), len(text)
}

func (l *lexer) escape() (rune, bool) {
	letter := l.advance(2)[1]
	if i := strings.IndexByte(`'"\0abfnrtv`, letter); i >= 0 {
		return rune("'\"\\\x00\a\b\f\n\r\t\v"[i]), true
	}
	most := map[byte]int{'x': 4, 'u': 4, 'U': 8}[letter]
	digits := l.rest[:min(most, len(l.rest))]
	digits = l.advance(len(digits) - len(strings.TrimLeft(digits, "0123456789abcdefABCDEF")))
	code, err := strconv.ParseInt(digits, 16, 32)
	return rune(code), err == nil && (letter == 'x' || len(digits) == most)
}
