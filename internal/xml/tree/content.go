package tree

import (
	"strconv"
	"strings"
)

// text reads up to the next '<'.
func (p *Parser) text() error {
	if len(p.open) == 0 {
		if p.skipSpace() {
			return nil
		}
		return p.fail("found %.20q outside the root element", p.src[p.pos:])
	}
	src, from := p.src, p.pos
	for at := from; ; {
		for at < len(src) && classOf[src[at]]&stopsText == 0 {
			at++
		}
		p.pos = at
		if at == len(src) || src[at] == '<' {
			p.out.Text(src[from:at])
			return nil
		}
		switch src[at] {
		case '&':
			p.out.Text(src[from:at])
			return p.reference(p.out.Text, p.entityContent)
		case '\r':
			p.out.Text(src[from:at])
			p.out.Text(p.lineEnd())
			return nil
		case ']':
			if strings.HasPrefix(src[at:], "]]>") {
				p.out.Text(src[from : at+1])
				return p.flaw(1, `"]]>" may not appear in text; write ]]&gt;`)
			}
		}
		width := charWidth(src[at:])
		if width == 0 {
			p.out.Text(src[from:at])
			return p.illegal(p.out.Text)
		}
		at += width
	}
}

// lineEnd passes a carriage return and any line feed after it, and returns what they stand for.
func (p *Parser) lineEnd() string {
	p.pos++
	if p.doctype != nil && len(p.doctype.expanding) > 0 {
		return "\r" // it was a character reference
	}
	p.accept("\n")
	return "\n"
}

const replacement = "\uFFFD"

func (p *Parser) illegal(add func(string)) error {
	add(replacement)
	return p.flaw(1, "%v", CheckText(p.src[p.pos:]))
}

// flaw reports a fault in a value, and passes its bytes. It leaves the structure whole, so a stream can read on.
func (p *Parser) flaw(width int, format string, args ...any) error {
	if p.firstFlaw == nil {
		if len(p.open) > 0 {
			field := p.open[len(p.open)-1].tag.raw
			if p.inAttribute != nil {
				field += "/@" + p.inAttribute.raw
			}
			format = "in " + field + ": " + format
		}
		p.firstFlaw = p.fail(format, args...)
	}
	if p.pos += width; p.readsOn {
		return nil
	}
	return p.firstFlaw
}

// quotedValue appends an attribute's value to the text of the tree.
func (p *Parser) quotedValue() error {
	if p.pos == len(p.src) || p.src[p.pos] != '"' && p.src[p.pos] != '\'' {
		return p.fail("an attribute's value must be in quotes")
	}
	quote := p.src[p.pos]
	p.pos++
	if err := p.value(int(quote)); err != nil {
		return err
	}
	if p.pos == len(p.src) {
		return p.unclosedValue()
	}
	p.pos++
	return nil
}

func (p *Parser) unclosedValue() error {
	return p.fail("an attribute's value lacks its closing quote, or holds '<' (write &lt;)")
}

// value appends an attribute's text up to a quote, or to the end of the text in view.
func (p *Parser) value(quote int) error {
	for {
		src, at := p.src, p.pos
		for at < len(src) && classOf[src[at]]&stopsValue == 0 {
			at++
		}
		p.addValue(src[p.pos:at])
		p.pos = at
		if at == len(src) || int(src[at]) == quote {
			return nil
		}
		if err := p.specialInValue(); err != nil {
			return err
		}
	}
}

func (p *Parser) addValue(text string) { p.out.text = append(p.out.text, text...) }

func (p *Parser) specialInValue() error {
	switch p.src[p.pos] {
	case '<':
		return p.unclosedValue()
	case '&':
		return p.reference(p.addValue, func() error { return p.value(-1) })
	case '\r':
		p.lineEnd()
		p.addValue(" ")
	case '\n', '\t':
		p.pos++
		p.addValue(" ")
	default:
		width := charWidth(p.src[p.pos:])
		if width == 0 {
			return p.illegal(p.addValue)
		}
		p.addValue(p.src[p.pos : p.pos+width])
		p.pos += width
	}
	return nil
}

// reference reads "&...;". It gives a character to add, and has read parse a declared entity's text.
func (p *Parser) reference(add func(string), read func() error) error {
	from := p.pos
	p.pos++
	numeric := p.accept("#")
	name := p.word()
	if name == "" || !p.accept(";") {
		add("&")
		p.pos = from
		return p.flaw(1, "'&' begins no reference; write &amp; for the character")
	}
	char, fault := predefined(name), "entity &%.60s; is not declared"
	if numeric {
		char, fault = numbered(name), "&#%.20s; is not a character that XML allows"
	}
	if char != "" {
		add(char)
		return nil
	}
	if !numeric && p.doctype != nil {
		if found, ok := p.doctype.entities[name]; ok {
			return p.expand(name, found, read)
		}
	}
	add(replacement)
	width := p.pos - from
	p.pos = from
	return p.flaw(width, fault, name)
}

func predefined(name string) string {
	switch name {
	case "amp":
		return "&"
	case "lt":
		return "<"
	case "gt":
		return ">"
	case "quot":
		return `"`
	case "apos":
		return "'"
	}
	return ""
}

// numbered returns the character that "&#number;" stands for, or "" if there is none.
func numbered(number string) string {
	base := 10
	if digits, ok := strings.CutPrefix(number, "x"); ok {
		base, number = 16, digits
	}
	code, err := strconv.ParseUint(number, base, 21)
	if err != nil || !isChar(rune(code)) {
		return ""
	}
	return string(rune(code))
}

// section reads what begins with "<!".
func (p *Parser) section() error {
	switch {
	case p.accept("<!--"):
		text, err := p.comment()
		if err == nil {
			p.out.Comment(text)
		}
		p.stage = max(p.stage, inProlog)
		return err
	case len(p.open) > 0 && p.accept("<![CDATA["):
		text, err := p.until("]]>", "a CDATA section")
		p.out.Text(text)
		return err
	case p.stage != pastRoot && p.doctype == nil && p.accept("<!DOCTYPE"):
		p.stage = inProlog
		return p.readDoctype()
	}
	return p.fail("%.12q is not allowed here", p.src[p.pos:])
}

func (p *Parser) comment() (string, error) {
	text, err := p.until("-->", "a comment")
	if err == nil && (strings.Contains(text, "--") || strings.HasSuffix(text, "-")) {
		return "", p.fail(`the comment that ends here holds "--"`)
	}
	return text, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// until returns the checked text before end, and passes both.
func (p *Parser) until(end, what string) (string, error) {
	length := strings.Index(p.src[p.pos:], end)
	for length < 0 {
		searched := len(p.src) - p.pos
		if more, err := p.refill(); err != nil {
			return "", err
		} else if !more {
			return "", p.fail("%s is never closed", what)
		}
		if length = strings.Index(p.src[p.pos+searched:], end); length >= 0 {
			length += searched
		}
	}
	text := p.src[p.pos : p.pos+length]
	after := p.pos + length + len(end)
	if at := IndexIllegal(text); at >= 0 {
		p.pos += at
		if err := p.flaw(0, "%v", CheckText(text[at:])); err != nil {
			return "", err
		}
		text = string(escape(nil, text, stopsCheck))
	}
	p.pos = after
	if strings.Contains(text, "\r") {
		text = lineEnds.Replace(text)
	}
	return text, nil
}

func (p *Parser) instruction() error {
	first := p.stage == atStart
	p.stage = max(p.stage, inProlog)
	if first && p.knownDeclaration != "" && p.accept(p.knownDeclaration) {
		return nil
	}
	p.pos += len("<?")
	text, err := p.until("?>", "a processing instruction")
	if err != nil {
		return err
	}
	target, data := text, ""
	if at := strings.IndexAny(text, " \t\n"); at >= 0 {
		target, data = text[:at], text[at:]
	}
	switch {
	case target == "xml" && first:
		return p.declaration(data)
	case strings.EqualFold(target, "xml"):
		return p.fail("the XML declaration must come first, once, and in lower case")
	case !IsName(target):
		return p.fail("%.60q is not a valid name for a processing instruction", target)
	}
	p.out.Instruction(NewName("", target, ""), strings.TrimLeft(data, " \t\n"))
	return nil
}

func (p *Parser) declaration(data string) error {
	if !declarationPattern.MatchString(data) {
		return p.fail(`the XML declaration must read like <?xml version="1.0" encoding="utf-8"?>`)
	}
	if whole := "<?xml" + data + "?>"; Encoding([]byte(whole)) == utf8Name {
		p.knownDeclaration = whole
	}
	return nil
}
