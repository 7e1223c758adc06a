package tree_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"trestle/internal/xml/tree"
)

// outline spells a document without its prefixes and declarations.
func outline(d *tree.Doc, n tree.Node) string {
	switch name := d.Name(n); d.Kind(n) {
	case tree.Namespace:
		return ""
	case tree.Document, tree.Element:
		text := "(" + name.MessageType()
		for at := n + 1; at < d.End(n); at = d.End(at) {
			text += outline(d, at)
		}
		return text + ")"
	default:
		return fmt.Sprintf("[%d %s %q]", d.Kind(n), name.MessageType(), d.Value(n))
	}
}

// standardOutline is outline by way of encoding/xml.
func standardOutline(text string) (string, error) {
	spell := func(n xml.Name) string { return strings.TrimPrefix(n.Space+"#"+n.Local, "#") }
	all := "("
	for decoder := xml.NewDecoder(strings.NewReader(text)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return all + ")", nil
		} else if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.StartElement:
			all += "(" + spell(token.Name)
			for _, a := range token.Attr {
				if a.Name.Space != "xmlns" && a.Name != (xml.Name{Local: "xmlns"}) {
					all += fmt.Sprintf("[%d %s %q]", tree.Attribute, spell(a.Name), a.Value)
				}
			}
		case xml.EndElement:
			all += ")"
		case xml.CharData:
			all += fmt.Sprintf("[%d  %q]", tree.Text, token)
		}
	}
}

var (
	anySpace  = rapid.SampledFrom([]string{"", "urn:a", `urn:b&"`})
	anyPrefix = rapid.SampledFrom([]string{"", "p", "ns0"})
	anyText   = rapid.StringOfN(rapid.RuneFrom([]rune("a <>&\"']\t\r\né𝄞")), 0, 8, -1)
	anyName   = rapid.Custom(func(t *rapid.T) *tree.Name {
		return tree.NewName(anySpace.Draw(t, "space"), rapid.SampledFrom([]string{"a", "ab", "é"}).Draw(t, "local"), anyPrefix.Draw(t, "prefix"))
	})
)

func buildElement(t *rapid.T, b *tree.Builder, depth int) {
	b.Start(anyName.Draw(t, "element"))
	for range rapid.IntRange(0, 2).Draw(t, "declarations") {
		b.Declare(tree.NewName("", anyPrefix.Draw(t, "prefix"), ""), anySpace.Draw(t, "space"))
	}
	for range rapid.IntRange(0, 3).Draw(t, "attributes") {
		b.Attribute(anyName.Draw(t, "attribute"), anyText.Draw(t, "value"))
	}
	for range rapid.IntRange(0, depth).Draw(t, "children") {
		switch rapid.IntRange(0, 2).Draw(t, "kind") {
		case 0:
			b.Text(anyText.Draw(t, "text"))
		case 1:
			b.Leaf(anyName.Draw(t, "leaf"), anyText.Draw(t, "text"))
		default:
			buildElement(t, b, depth-1)
		}
	}
	b.End()
}

func TestAnyBuiltTreeReadsBackTheSameHereAndInEncodingXML(t *testing.T) {
	var b tree.Builder
	rapid.Check(t, func(t *rapid.T) {
		b.Begin()
		buildElement(t, &b, 4)
		built := b.Finish()
		text, want := built.String(), outline(built, tree.Root)
		if got, err := standardOutline(text); got != want {
			t.Fatalf("encoding/xml reads %s as\n%s, %v; want\n%s", text, got, err, want)
		}
		doc, err := tree.Parse([]byte(text))
		if err != nil || outline(doc, tree.Root) != want || len(doc.String()) != len(text) {
			t.Fatalf("%s read back as %v, %v", text, doc, err)
		}
		for child := range doc.Elements(doc.RootElement()) {
			cut, err := tree.Parse(doc.AppendXML(nil, child))
			if err != nil || outline(cut, cut.RootElement()) != outline(doc, child) {
				t.Fatalf("a child of %s was cut as %v, %v", text, cut, err)
			}
		}
	})
}

func TestVerdictsAgreeWithXmllint(t *testing.T) {
	if _, err := exec.LookPath("xmllint"); err != nil {
		t.Skip("xmllint is missing: apt-get install libxml2-utils")
	}
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{
		"<a>", "</a>", "<b", "<p:b", " x='1'", " p:x='&lt;'", ` x="<"`, " xmlns:p='urn:p'", " xmlns=''", "/>", "/>", ">", "</b >",
		"t", " ", "é", "&amp;", "&#xD800;", "&#9;", "&", "\x01", "\xC3", "]]>", "<![CDATA[", "<!--", "-->", "-", "<?go ", "?>", "<?xml ", ":",
	}), 1, 4)
	dir, accepted := t.TempDir(), map[string]bool{}
	args := []string{"--noout", "--nonet"}
	for seed := range 2000 {
		name, text := fmt.Sprintf("f%d.xml", seed), "<r>"+strings.Join(pieces.Example(seed), "")+"</r>"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := tree.Parse([]byte(text))
		args, accepted[name] = append(args, name), err == nil
	}
	cmd := exec.CommandContext(t.Context(), "xmllint", args...)
	cmd.Dir = dir
	complaints, _ := cmd.CombinedOutput() // it fails, since many of the files are bad
	for name, ours := range accepted {
		theirs := !bytes.Contains(complaints, []byte(name+":1: parser error")) && !bytes.Contains(complaints, []byte(name+":1: namespace error"))
		if ours != theirs {
			text, _ := os.ReadFile(filepath.Join(dir, name))
			t.Errorf("%q is accepted here: %v, by xmllint: %v", text, ours, theirs)
		}
	}
}

// endless is an envelope of records whose names never repeat.
type endless struct {
	left    int
	pending []byte
}

func (e *endless) Read(p []byte) (int, error) {
	for ; len(e.pending) < len(p) && e.left > 0; e.left-- {
		e.pending = fmt.Appendf(e.pending, "<?n?><g%[1]d xmlns:p%[1]d='urn:%[1]d'> <r><f>%0[2]*[1]d</f></r></g%[1]d>\n", e.left, 400)
	}
	if len(e.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, e.pending)
	e.pending = e.pending[n:]
	return n, nil
}

func TestAStreamHoldsLittleMemoryWhateverItsLength(t *testing.T) {
	const records = 40_000
	s := tree.NewStream(io.MultiReader(strings.NewReader("<all>"), &endless{left: records}, strings.NewReader("</all>")))
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	taken := 0
	for s.Next() {
		if s.Depth() == 2 {
			if _, err := s.Take(); err == nil {
				taken++
			}
		}
	}
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&after)
	if s.Err() != nil || taken != records || after.HeapAlloc > before.HeapAlloc+10<<20 {
		t.Errorf("took %d records, ending with %v, and the heap grew from %d to %d", taken, s.Err(), before.HeapAlloc, after.HeapAlloc)
	}
}

func TestAStreamGivesItsRecordsAndThenTheReadersError(t *testing.T) {
	broken := errors.New("broken")
	s := tree.NewStream(io.MultiReader(strings.NewReader("<all>"+strings.Repeat("<r/>", 100)+"<"), iotest.ErrReader(broken)))
	tags := 0
	for s.Next() {
		tags++
	}
	if tags != 101 || !errors.Is(s.Err(), broken) {
		t.Errorf("saw %d tags and then %v", tags, s.Err())
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(order))
	f.Add([]byte("<?xml version='1.0' encoding='latin1'?><?p?><a xmlns='u' xml:x='&#10;'>\r\n<![CDATA[<]]><!--c--><b xmlns=''/></a>"))
	f.Add([]byte(`<!DOCTYPE a SYSTEM "s" [<!ENTITY e "<b>&#38;lt;</b>"><!ATTLIST b xmlns:p CDATA "u" p:i ID '1'>%x;]><a>&e;</a>`))
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := tree.Parse(data)
		record, streamErr := streamed(string(data))
		if (err == nil) != (streamErr == nil) {
			t.Fatalf("parsing gave %v, but streaming %v", err, streamErr)
		}
		if err != nil {
			return
		}
		if outline(record, record.RootElement()) != outline(doc, doc.RootElement()) {
			t.Fatalf("parsing gave %s, but streaming %s", doc, record)
		}
		again, err := (&tree.Parser{KeepLines: true}).ParseText(doc.String())
		if err != nil || outline(again, tree.Root) != outline(doc, tree.Root) {
			t.Fatalf("%s read back as %v, %v", doc, again, err)
		}
	})
}
