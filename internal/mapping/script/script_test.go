package script_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"trestle/internal/mapping"
	"trestle/internal/testserver"
	"trestle/internal/xml/tree"
)

const code = `int count; static int shared;
	public int Next() { return ++count; } public int Number() { return ++shared; } public string Late() { return Shop.Codes.Late; }
	public double Sum(double a, double b) { return a + b; }
	public decimal Whole(int n) { return n * 1.00m; }
	public bool Same(bool b) { return b; }
	public DateTime Later(DateTime t) { return t.AddDays(1); }
	public string Cut(string s) { return s.Length == 0 ? null : s.Substring(3); }
	public string Cut(string s, int n) { return s.Substring(n); }
	public string Cut(string s, int n) { }
	public string All(XPathNodeIterator i) { string s = ""; while (i.MoveNext()) s += i.Current.Value; return s; }
	string Hidden() { return ""; }`

func load(expression string) (*mapping.Map, error) {
	sheet := `<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform" xmlns:ms="urn:schemas-microsoft-com:xslt"
	xmlns:s="urn:s" xmlns:vb="urn:vb" xmlns:h="clr:Shop.Helper" xmlns:gone="clr:Shop.Gone"><output method="text"/>
	<template match="/"><value-of select="` + expression + `"/></template><ms:script language="VB" implements-prefix="vb"/>
	<ms:script language="C#" implements-prefix="s"><![CDATA[` + code + `]]></ms:script></stylesheet>`
	return mapping.Load(fstest.MapFS{
		"maps/m.xsl":     {Data: []byte(sheet)},
		"maps/Helper.cs": {Data: []byte("namespace Shop { public class Helper { public string Tag(string s) { return Words.Euro + s; } } }")},
		"lib/Codes.cs":   {Data: []byte(`namespace Shop { static class Codes { public static string Late = "".Substring(1); } }`)},
		"old/Helper.cs":  {Data: []byte("namespace Shop { public class Helper { } }")},
		"lib/Words.cs":   {Data: []byte("namespace Shop { static class Words { public const string Euro = \"\x80\"; } }")},
	}, "maps/m.xsl", mapping.Options{})
}

func input(t testing.TB) mapping.Input {
	doc, err := tree.Parse([]byte("<r><a>x</a><a>y</a></r>"))
	testserver.Must(t, err)
	return mapping.Input{Doc: doc}
}

func TestAStylesheetCallsCSharp(t *testing.T) {
	for expression, want := range map[string]string{
		"concat(s:Next(), s:Next())":                           "12",
		"concat(s:Sum(0.1, '0.2'), s:Sum('', 1))":              "0.30000000000000004NaN",
		"concat(s:Whole('2.5'), s:Same('false'), s:Same(r/b))": "2truefalse",
		"s:Later('2024-02-28T10:00:00Z')":                      "2024-02-29T10:00:00Z",
		"s:Cut(s:Cut('abcdef'), s:Next())":                     "ef",
		"h:Tag(s:All(r/a))":                                    "€xy",
	} {
		m, err := load(expression)
		testserver.Must(t, err)
		for range 2 {
			if got, err := m.Append(nil, input(t)); string(got) != want {
				t.Errorf("%s gives %s, %v; want %s", expression, got, err, want)
			}
		}
	}
}

func TestStaticFieldsOutliveTheMessage(t *testing.T) {
	m, err := load("concat(s:Number(), ' ', s:Next(), ' ', s:Number())")
	testserver.Must(t, err)
	const messages = 50
	var results sync.Map
	var group sync.WaitGroup
	for range messages {
		in := input(t)
		group.Go(func() {
			got, err := m.Append(nil, in)
			results.Store(string(got), err)
		})
	}
	group.Wait()
	for i := range messages {
		want := fmt.Sprintf("%d 1 %d", 2*i+1, 2*i+2)
		if err, ok := results.Load(want); !ok || err != nil {
			t.Fatalf("no message gave %q: %v", want, err)
		}
	}
}

func TestAStaticFieldThatCannotBeSetUpFailsEveryMessage(t *testing.T) {
	m, err := load("s:Late()")
	testserver.Must(t, err)
	for range 2 {
		if _, err := m.Append(nil, input(t)); !strings.Contains(fmt.Sprint(err), "ArgumentOutOfRange") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFaultNamesTheCallAndItsValues(t *testing.T) {
	for expression, want := range map[string]string{
		"s:Cut(r/a)":  `Cut("x"): maps/m.xsl:10: System.ArgumentOutOfRangeException`,
		"s:Cut('')":   "returned null",
		"s:Whole('')": `Whole(""): System.OverflowException`,
		"s:Hidden()":  "not public",
		"s:Next(1)":   "takes 1 arguments",
		"vb:F()":      "written in VB",
		"gone:F()":    "Shop.Gone is not available; add the class's C# source",
	} {
		m, err := load(expression)
		if err == nil {
			_, err = m.Append(nil, input(t))
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func BenchmarkTransformWithThreeCalls(b *testing.B) {
	m, err := load("concat(s:Cut('abcdef', 2), s:Sum(1, s:Next()))")
	testserver.Must(b, err)
	in, out := input(b), make([]byte, 0, 64)
	for b.Loop() {
		if _, err := m.Append(out, in); err != nil {
			b.Fatal(err)
		}
	}
}
