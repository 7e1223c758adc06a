package tree

import (
	"bytes"
	"regexp"
	"strings"
)

const (
	utf8Name = "utf-8"
	utf8Mark = "\xEF\xBB\xBF"
	// headSize is how much of a document is searched for its encoding.
	headSize = 256
)

var (
	encodingPattern    = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([A-Za-z][\w.-]*)["']`)
	declarationPattern = regexp.MustCompile(`^\s+version\s*=\s*("1\.\d+"|'1\.\d+')` +
		`(\s+encoding\s*=\s*("[A-Za-z][\w.-]*"|'[A-Za-z][\w.-]*'))?` +
		`(\s+standalone\s*=\s*("(yes|no)"|'(yes|no)'))?\s*$`)
)

// Encoding names the character set of a document that begins with head:
// that of its byte order mark, else of its declaration, else UTF-8.
func Encoding(head []byte) string {
	head = head[:min(len(head), headSize)]
	switch {
	case len(head) < 4 || string(head[:3]) == utf8Mark:
		return utf8Name
	case head[0] == 0xFF && head[1] == 0xFE, head[0] != 0 && head[1] == 0:
		return "utf-16le"
	case head[0] == 0xFE && head[1] == 0xFF, head[0] == 0 && head[1] != 0:
		return "utf-16be"
	case head[0] == '<' && head[1] != '?':
		return utf8Name
	}
	match := encodingPattern.FindSubmatch(head[:bytes.IndexByte(head, '>')+1])
	if match == nil {
		return utf8Name
	}
	name := strings.ToLower(string(match[1]))
	if strings.HasPrefix(name, "utf-16") || name == "unicode" {
		return utf8Name // the label was legible byte by byte, so it is wrong
	}
	return name
}
