package library

import (
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/text16"
)

// charset is an Encoding. ASCII has none inside.
type charset struct{ encoding.Encoding }

var (
	ascii    = &charset{}
	utf8Set  = &charset{unicode.UTF8}
	utf16Set = &charset{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
)

func byteArray(m machine, data []byte) *vm.Array {
	m.Allocate(len(data))
	return &vm.Array{Bytes: data}
}

func asASCII(r rune) rune {
	if r > 127 {
		return '?'
	}
	return r
}

func (c *charset) encode(m machine, s string) []byte {
	m.Step(len(s) / 4)
	if s = text16.Valid(s); c == ascii {
		return []byte(strings.Map(asASCII, s))
	}
	data, err := c.NewEncoder().Bytes([]byte(s))
	if err != nil {
		// Windows would put a look-alike, by tables that differ for each code page.
		vm.Halt(fmt.Errorf("the encoding %v lacks a character of %.60q", c.Encoding, s))
	}
	return data
}

func (c *charset) decode(m machine, data []byte) string {
	if m.Step(len(data) / 4); c == ascii {
		return strings.Map(asASCII, (&charset{charmap.ISO8859_1}).decode(m, data))
	}
	text, _ := c.NewDecoder().Bytes(data) // decoders replace what they cannot read
	return m.Made(string(text))
}

var codePages = map[string]string{"65001": "utf-8", "1200": "utf-16", "20127": "ascii", "28591": "latin1", "28605": "iso-8859-15"}

func findCharset(name string) (*charset, bool) {
	if known, ok := codePages[name]; ok {
		name = known
	}
	switch strings.ToLower(name) {
	case "ascii", "us-ascii":
		return ascii, true
	case "utf-16", "unicode":
		return utf16Set, true
	}
	for _, prefix := range []string{"", "windows-", "ibm"} {
		if found, _ := ianaindex.IANA.Encoding(prefix + name); found != nil {
			return &charset{found}, true
		}
	}
	return nil, false
}

func addEncodings(u *vm.Universe) {
	base := u.Add(class("Text.Encoding"), defineEncoding)
	for name, c := range map[string]*charset{"UTF8": utf8Set, "ASCII": ascii, "Unicode": utf16Set} {
		u.Add(base, func(d *vm.Members) { d.Const(name, base, vm.Value{R: c}) })
		u.Add(&vm.Type{Name: "System.Text." + name + "Encoding", Base: base}, func(d *vm.Members) {
			d.Def("new()", vm.F0(func(machine) *charset { return c }))
			if c == utf8Set {
				d.Def("new(bool)", vm.F0(func(machine) *charset { return c }))
			}
		})
	}
	flags(u, "Text.NormalizationForm", "FormC FormD FormKC FormKD", 1, 2, 5, 6)
	u.Add(vm.String, func(d *vm.Members) {
		d.Def("string Normalize(NormalizationForm = 1)", vm.F2(func(m machine, s string, form int) string {
			return m.Made(map[int]norm.Form{2: norm.NFD, 5: norm.NFKC, 6: norm.NFKD}[form].String(s))
		}))
	})
	addTextFunction(u, "Security.SecurityElement", "Escape", strings.NewReplacer("<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;", "&", "&amp;").Replace)
	addTextFunction(u, "Net.WebUtility", "HtmlDecode", html.UnescapeString)
	addTextFunction(u, "Uri", "EscapeDataString", func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") })
	addTextFunction(u, "IO.Path", "GetFileName", fileName)
	addTextFunction(u, "IO.Path", "GetExtension", func(s string) string { return strings.TrimSuffix(extension(s), ".") })
	addTextFunction(u, "IO.Path", "GetFileNameWithoutExtension", func(s string) string { return strings.TrimSuffix(fileName(s), extension(s)) })
	u.Add(class("BitConverter"), func(d *vm.Members) {
		d.Def("static string ToString(byte[])", vm.F1(func(m machine, data *vm.Array) string {
			return m.Made(strings.ReplaceAll(fmt.Sprintf("% X", data.Bytes), " ", "-"))
		}))
	})
}

func fileName(path string) string { return path[strings.LastIndexAny(path, `\/:`)+1:] }

func extension(path string) string {
	name := fileName(path)
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[dot:]
	}
	return ""
}

func addTextFunction(u *vm.Universe, owner, name string, f func(string) string) {
	t := u.Find("System." + owner)
	if t == nil {
		t = class(owner)
	}
	u.Add(t, func(d *vm.Members) {
		d.Def("static string "+name+"(string?)", vm.F1(func(m machine, s string) string {
			if s == vm.Null {
				return s
			}
			return m.Made(f(s))
		}))
	})
}

func defineEncoding(d *vm.Members) {
	d.Const("Default", d.Type, vm.Value{R: &charset{charmap.Windows1252}})
	d.Const("BigEndianUnicode", d.Type, vm.Value{R: &charset{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}})
	get := func(_ machine, name string) *charset {
		c, ok := findCharset(name)
		if !ok {
			vm.Halt(unknownName("encoding", name))
		}
		return c
	}
	checkedName(d.Def("static This GetEncoding(string)", vm.F1(get)), "encoding", func(name string) bool { _, ok := findCharset(name); return ok })
	d.Def("static This GetEncoding(int)", vm.F1(func(m machine, page int) *charset { return get(m, strconv.Itoa(page)) }))
	d.Def("byte[] GetBytes(string)", vm.F2(func(m machine, c *charset, s string) *vm.Array { return byteArray(m, c.encode(m, s)) }))
	d.Def("byte[] GetBytes(char[])", vm.F2(func(m machine, c *charset, chars *vm.Array) *vm.Array {
		return byteArray(m, c.encode(m, textOfChars(m, chars.Items)))
	}))
	d.Def("int GetByteCount(string)", vm.F2(func(m machine, c *charset, s string) int { return len(c.encode(m, s)) }))
	d.Def("string GetString(byte[])", vm.F2(func(m machine, c *charset, data *vm.Array) string { return c.decode(m, data.Bytes) }))
	d.Def("string GetString(byte[], int, int)", vm.F4(func(m machine, c *charset, data *vm.Array, from, count int) string {
		checkRange(from, count, data.Len())
		return c.decode(m, data.Bytes[from:from+count])
	}))
	d.Def("static byte[] Convert(Encoding, Encoding, byte[])", vm.F3(func(m machine, from, to *charset, data *vm.Array) *vm.Array {
		return byteArray(m, to.encode(m, from.decode(m, data.Bytes)))
	}))
}
