package codec

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"trestle/internal/charset"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/step/inspect"
)

var shopFiles = fstest.MapFS{
	"shop.xsd": {Data: []byte(`<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:b="` + schema.BizTalk + `" xmlns:p="urn:p"
			targetNamespace="urn:shop" elementFormDefault="qualified">
		<annotation><appinfo><b:schemaInfo is_envelope="yes"/></appinfo></annotation>
		<element name="Item"><complexType><sequence><element name="Name" type="string"/>
			<element name="Price" type="decimal" minOccurs="0" maxOccurs="2"/></sequence></complexType></element>
		<element name="Box"><annotation><appinfo><b:recordInfo body_xpath="/*[local-name()='Box']"/>
			<b:properties><b:property name="p:Label" xpath="/*/@label"/></b:properties></appinfo></annotation>
			<complexType><sequence><any maxOccurs="unbounded"/></sequence><attribute name="label"/></complexType></element></schema>`)},
	"item.json": {Data: []byte(`{"properties": {"n": {"type": "integer"}}}`)},
}

func shopSteps(yaml string) ([]step.Step, error) {
	catalog, err := schema.Load(shopFiles, []string{"shop.xsd"})
	list, parseErr := setting.Parse("steps", []byte(yaml))
	if err = cmp.Or(err, parseErr); err != nil {
		return nil, err
	}
	steps := make([]step.Step, len(list.Items))
	for i, entry := range list.Items {
		settings, err := setting.Kinds[step.Settings]{&Decode{}, &Encode{}, &inspect.Validate{}}.Decode(entry, "step")
		if err == nil {
			steps[i], err = settings.Build(&step.Env{Files: shopFiles, Schemas: catalog})
		}
		if err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// throughShop splits a body with the first step, stores each message and reads it back, and runs the other steps.
// It returns each message's bytes or error, between bars.
func throughShop(t *testing.T, yaml, body string) string {
	t.Helper()
	steps, err := shopSteps(yaml)
	if err != nil {
		t.Fatal(err)
	}
	source := &message.Source{Body: message.BytesBody([]byte(body))}
	records, err := steps[0].(step.Splitter).Split(message.New(source))
	var results []string
	for err == nil {
		m := &message.Message{Source: source}
		if err = records.Next(m); err == nil {
			results = append(results, finishInShop(t, m, steps[1:]))
		}
	}
	if !errors.Is(err, io.EOF) {
		results = append(results, "rest: "+err.Error())
	}
	return strings.Join(results, "|")
}

func finishInShop(t *testing.T, m *message.Message, steps []step.Step) string {
	if m.Err == nil {
		batch, err := message.DecodeBatch((&message.Batch{Messages: []*message.Message{m}}).AppendTo(nil), nil)
		if err != nil {
			t.Fatal(err)
		}
		m = batch.Messages[0]
	}
	for _, s := range steps {
		if m.Err == nil && s.Run(t.Context(), []*message.Message{m}) != nil {
			t.Fatal("a step waits")
		}
	}
	if m.Err != nil {
		return fmt.Sprintf("line %d: %v", m.Record.Line, m.Err)
	}
	data, _ := m.Body.Bytes()
	return string(data)
}

func checkShop(t *testing.T, yaml string, cases map[string]string) {
	t.Helper()
	for body, want := range cases {
		if got := throughShop(t, yaml, body); got != want {
			t.Errorf("%s on %.100q\n got: %.300q\nwant: %q", yaml, body, got, want)
		}
	}
}

func inCharset(text, name string) string {
	data, _ := charset.Encode([]byte(text), name)
	return string(data)
}

const cafe = `<Item xmlns="urn:shop"><Name>Café €</Name></Item>`

func TestXMLIsReadInWhateverEncodingItWasSaved(t *testing.T) {
	for _, body := range []string{cafe, `<Box xmlns="urn:shop">` + cafe + `</Box>`} {
		declared := func(name string) string { return `<?xml version="1.0" encoding="` + name + `"?>` + "\r\n" + body }
		cases := map[string]string{}
		for _, saved := range []string{
			"\uFEFF" + body, declared("utf-16"), inCharset("\uFEFF"+declared("utf-16"), "utf-16le"),
			inCharset(declared("utf-16"), "utf-16be"), inCharset(declared("windows-1252"), "1252"),
		} {
			cases[saved] = `{"Name":"Café €"}` + "\n"
		}
		checkShop(t, "[decode: xml, validate, encode: json]", cases)
	}
}

func TestTheMarkAndEncodingOfOutputAreSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"bom: true":             "\uFEFF" + cafe,
		"declaration: true":     `<?xml version="1.0" encoding="utf-8"?>` + cafe,
		"charset: UTF-16":       inCharset("\uFEFF"+`<?xml version="1.0" encoding="utf-16"?>`+cafe, "utf-16le"),
		"charset: windows-1252": inCharset(`<?xml version="1.0" encoding="windows-1252"?>`+cafe, "1252"),
		"charset: iso-8859-1":   "line 0: iso-8859-1 has no character '€' (U+20AC)",
	} {
		checkShop(t, "[decode: xml, {encode: xml, "+settings+"}]", map[string]string{cafe: want})
	}
}

func TestUntouchedXMLPassesByteForByte(t *testing.T) {
	body := "\uFEFF<?xml version='1.0'?>\r\n<!-- c --><s:Item   xmlns:s='urn:shop' xmlns:unused='u'><s:Name><![CDATA[a]]>&#65;</s:Name></s:Item>\r\n"
	checkShop(t, "[decode: xml, validate, encode: xml]", map[string]string{body: body})
}

func TestAChildOfAnEnvelopeKeepsItsPrefixesAndInheritedDeclarations(t *testing.T) {
	checkShop(t, "[decode: xml, encode: xml]", map[string]string{
		`<s:Box xmlns:s="urn:shop" xmlns:t="urn:t"><s:Item kind="t:x"><!--c--></s:Item></s:Box>`: `<s:Item xmlns:s="urn:shop" xmlns:t="urn:t" kind="t:x"><!--c--></s:Item>`,
	})
}

func TestMessagesLeaveInEnvelopesFilledByDemotion(t *testing.T) {
	checkShop(t, "[decode: xml, {encode: xml, envelope: [shop.xsd#Box, shop.xsd#Box]}]", map[string]string{
		`<Box xmlns="urn:shop" label="A"><Item/></Box>`: `<Box xmlns="urn:shop" label="A"><Box label="A"><Item xmlns="urn:shop"/></Box></Box>`,
	})
	if _, err := shopSteps("[{encode: xml, envelope: shop.xsd}]"); !strings.Contains(fmt.Sprint(err), "Item in shop.xsd is not an envelope") {
		t.Errorf("got %v", err)
	}
}

func TestAnIllegalCharacterIsReportedOnArrivalWithItsFieldAndCode(t *testing.T) {
	for yaml, body := range map[string]string{
		"[decode: xml]":      "<Item><Name>a\x01</Name></Item>",
		"[decode: shop.xsd]": `<Box xmlns="urn:shop"><Item><Name>a` + "\x01</Name></Item></Box>",
		"[decode: json]":     `{"Name": "a\u0001"}`,
	} {
		if got := throughShop(t, yaml, body); !strings.Contains(got, "Name") || !strings.Contains(got, "U+0001") {
			t.Errorf("%s: got %q", yaml, got)
		}
	}
}

func TestNoMessageCausesAFileReadOrANetworkCall(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("planted"), 0o600); err != nil {
		t.Fatal(err)
	}
	const steps, item = "[decode: xml, validate, encode: json]", `<Item xmlns="urn:shop"><Name>&e;</Name></Item>`
	laughs := `<!ENTITY e0 "ha">`
	for i := range 30 {
		laughs += fmt.Sprintf(`<!ENTITY e%d "&e%d;&e%[2]d;&e%[2]d;">`, i+1, i)
	}
	for _, doctype := range []string{
		`[<!ENTITY e SYSTEM "file://` + filepath.ToSlash(secret) + `">]`, `[<!ENTITY e SYSTEM "` + server.URL + `">]`,
		`SYSTEM "` + server.URL + `"`, `[<!ENTITY % p SYSTEM "` + server.URL + `">%p;]`, `[` + laughs + `<!ENTITY e "&e30;">]`,
	} {
		if got := throughShop(t, steps, "<!DOCTYPE Item "+doctype+">"+item); !strings.HasPrefix(got, "rest: ") || strings.Contains(got, "planted") {
			t.Errorf("%.60s: got %.200s", doctype, got)
		}
	}
	checkShop(t, steps, map[string]string{
		`<Item xmlns="urn:shop" xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:schemaLocation="urn:shop ` + server.URL + `"><Name/></Item>`: `{"Name":""}` + "\n",
	})
}

func TestJSONKeepsItsTypesThroughTheStore(t *testing.T) {
	checkShop(t, "[decode: json, validate: item.json, encode: json]", map[string]string{
		"[{\"n\": 12345678901234567890, \"a\": [null],\n\"e\": []},\n{\"n\": \"1\"}]": `{"n":12345678901234567890,"a":[null],"e":[]}` +
			"\n|line 3: /n: got string, want integer",
		inCharset("\uFEFF{\"n\":1}\r\n{\"n\":\r\n{}", "utf-16le"): "{\"n\":1}\n|line 2: the JSON ends too early|{}\n",
		`[{}, {"n"`: "{}\n|rest: line 1: the JSON ends too early",
	})
}

func TestJSONTakesTheFormOfASchema(t *testing.T) {
	const record = `{"Price": "1.50", "Name": 7}`
	for _, root := range []string{"shop.xsd", "urn:shop#Item"} {
		decode := `[{decode: json, root: "` + root + `"}, validate, `
		checkShop(t, decode+"encode: xml]", map[string]string{record: `<Item xmlns="urn:shop"><Name>7</Name><Price>1.50</Price></Item>`})
		checkShop(t, decode+"encode: json]", map[string]string{record: `{"Name":"7","Price":[1.50]}` + "\n"})
	}
}

func TestEncodedBodiesDoNotShareBytes(t *testing.T) {
	steps, err := shopSteps("[encode: json]")
	if err != nil {
		t.Fatal(err)
	}
	var messages []*message.Message
	for size := range 600 {
		messages = append(messages, message.New(&message.Source{Body: message.BytesBody([]byte("<r>" + strings.Repeat("x", size*size/8) + "</r>"))}))
	}
	if err := steps[0].Run(t.Context(), messages); err != nil {
		t.Fatal(err)
	}
	for size, m := range messages {
		if got, _ := m.Body.Bytes(); string(got) != `"`+strings.Repeat("x", size*size/8)+"\"\n" {
			t.Fatalf("message %d is %.50q", size, got)
		}
	}
}
