package message

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"trestle/internal/xml/tree"
)

func drawXML(t *rapid.T, depth int) string {
	name := rapid.SampledFrom([]string{"a", "b", "p:c"}).Draw(t, "name")
	xml := "<" + name + rapid.SampledFrom([]string{"", ` x="1"`, ` xmlns="urn:d" p:y=""`}).Draw(t, "attributes") + ` xmlns:p="urn:p">`
	for range rapid.IntRange(0, depth).Draw(t, "children") {
		xml += rapid.SampledFrom([]string{"", "text &amp; é", "<!--c-->", "<?pi data?>"}).Draw(t, "leaf") + drawXML(t, depth-1)
	}
	return xml + rapid.SampledFrom([]string{"", "last"}).Draw(t, "text") + "</" + name + ">"
}

func drawBody(t *rapid.T) Body {
	if rapid.Bool().Draw(t, "bytes") {
		return BytesBody(rapid.SliceOf(rapid.Byte()).Draw(t, "data"))
	}
	doc, err := tree.Parse([]byte(drawXML(t, 2)))
	if err != nil {
		t.Fatal(err)
	}
	return TreeBody(doc)
}

func drawProperties(t *rapid.T) (properties Properties) {
	for _, name := range rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "names") {
		properties = append(properties, Property{name, Value{Kind(rapid.IntRange(0, 4).Draw(t, "kind")), rapid.String().Draw(t, "value")}})
	}
	return properties
}

func describe(m *Message) string {
	text := func(b Body) string {
		data, _ := b.Bytes()
		return fmt.Sprintf("%v %q", b.IsTree(), data)
	}
	all := fmt.Sprint(m.ID, m.Type, m.Record, m.Preamble, m.Notes, m.Properties(), text(m.Body), m.Source.Name, m.Source.ReceivedAt, text(m.Source.Body))
	for _, part := range m.Parts {
		all += part.Name + text(part.Body)
	}
	return all
}

func TestABatchReadsBackAsItWasWrittenAndNeverWhenCutShort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := NewBatch(rapid.Int64Min(1).Draw(t, "id"), "receive/in")
		var sources []*Source
		for range 2 {
			sources = append(sources, &Source{Name: rapid.String().Draw(t, "source"), Properties: drawProperties(t), Body: drawBody(t), ReceivedAt: time.UnixMicro(7)})
		}
		for range rapid.IntRange(0, 5).Draw(t, "count") {
			m := New(rapid.SampledFrom(sources).Draw(t, "from"))
			if batch.Add(m); rapid.Bool().Draw(t, "changed") {
				m.Type, m.Body, m.Own = rapid.String().Draw(t, "type"), drawBody(t), drawProperties(t)
				m.Record = Record{Offset: rapid.Int64Range(0, 1<<40).Draw(t, "offset"), Length: 9, Line: rapid.IntRange(0, 99).Draw(t, "line")}
				m.Notes, m.Preamble, m.Parts = []string{"note"}, 3, []Part{{"part", drawBody(t)}}
			}
		}
		data := batch.AppendTo(nil)
		read, err := DecodeBatch(bytes.Clone(data), nil)
		if err != nil || len(read.Messages) != len(batch.Messages) {
			t.Fatal(err)
		}
		for i, m := range batch.Messages {
			if got, want := describe(read.Messages[i]), describe(m); got != want {
				t.Fatalf("got  %s\nwant %s", got, want)
			}
		}
		if _, err := DecodeBatch(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")], nil); err == nil {
			t.Fatal("a batch that was cut short was read")
		}
	})
}

func TestEqualNumbersAreSpeltAlikeForIndexes(t *testing.T) {
	for text, want := range map[string]string{"007": "7", "+7.00": "7", "7e1": "70", "100": "100", "0.0": "0", "-07.50": "-7.5", "-0": "0"} {
		if got := (Value{Number, text}).Canonical().Text; got != want {
			t.Errorf("%s is spelt %s, want %s", text, got, want)
		}
	}
}
