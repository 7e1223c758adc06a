package charset

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// codePages names the Windows code pages that are not called windows-N, IBMN or ISO-8859-N.
var codePages = map[int]string{
	932: "Shift_JIS", 936: "GBK", 949: "EUC-KR", 950: "Big5", 858: "IBM00858", 1140: "IBM01140",
	1200: "UTF-16LE", 1201: "UTF-16BE", 10000: "macintosh", 12000: "UTF-32LE", 12001: "UTF-32BE",
	20127: "US-ASCII", 20866: "KOI8-R", 21866: "KOI8-U", 50220: "ISO-2022-JP", 51932: "EUC-JP",
	51949: "EUC-KR", 54936: "GB18030", 65001: "UTF-8",
}

// Check returns an error if the name stands for no character set that this package knows.
func Check(name string) error {
	_, _, err := lookup(name)
	return err
}

// lookup returns a character set and its name for messages. UTF-8 is nil, since it needs no conversion.
func lookup(name string) (encoding.Encoding, string, error) {
	if name == "" || name == "65001" {
		return nil, "UTF-8", nil // spares a message the cost of spelling it out
	}
	full := spellOut(name)
	switch strings.ToUpper(full) {
	case "UTF-8", "UTF8":
		return nil, "UTF-8", nil
	case "UTF-16", "UTF-16LE", "UNICODE":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), full, nil
	case "UTF-32", "UTF-32LE":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), full, nil
	case "UTF-32BE":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), full, nil
	case "ASCII":
		full = "US-ASCII"
	case "GB2312":
		full = "GBK"
	}
	set, err := ianaindex.IANA.Encoding(full)
	if err != nil || set == nil {
		return nil, "", fmt.Errorf("the character set %q is not known: use a name such as windows-1252 or a code page such as 1252", name)
	}
	return set, full, nil
}

// spellOut turns a code page number into a name, and leaves a name as it is.
func spellOut(name string) string {
	page, err := strconv.Atoi(strings.TrimPrefix(strings.ToLower(name), "cp"))
	switch {
	case err != nil:
		return name
	case codePages[page] != "":
		return codePages[page]
	case page == 874 || page/10 == 125:
		return fmt.Sprintf("windows-%d", page)
	case page > 28590 && page <= 28606:
		return fmt.Sprintf("ISO-8859-%d", page-28590)
	}
	return fmt.Sprintf("IBM%03d", page)
}

// CodePage returns the Windows code page number of a character set, or the name itself if it has none.
func CodePage(name string) string {
	set, _, err := lookup(name)
	if err != nil {
		return name
	}
	digits := strings.TrimLeftFunc(name, func(r rune) bool { return r < '0' || r > '9' })
	var pages []int
	if page, err := strconv.Atoi(digits[strings.LastIndexByte(digits, '-')+1:]); err == nil {
		pages = append(pages, page, 28590+page)
	}
	for _, page := range append(pages, slices.Sorted(maps.Keys(codePages))...) {
		if other, _, err := lookup(strconv.Itoa(page)); err == nil && other == set {
			return strconv.Itoa(page)
		}
	}
	return name
}
