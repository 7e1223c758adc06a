package csharp_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"trestle/internal/csharp"
	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
	"trestle/internal/testserver"
)

var usings = []string{"System", "System.Collections", "System.Collections.Generic", "System.Text", "System.Globalization"}

func run(source, statements string) error {
	scope := withFile(source).NewScope("", usings...)
	snippet, err := scope.Statements(csharp.Source{Path: "s", Line: 1, Text: statements})
	if err == nil {
		_, err = snippet.Run(&vm.Machine{MaxSteps: 1e6, MaxMemory: 1 << 20}, scope.NewState())
	}
	return err
}

func TestEverythingThatIsReachedAndCannotRunIsListed(t *testing.T) {
	err := run(`class A {
		public static void Used() {
			System.IO.File.Delete("x");
			if ("a".Intern2()) { Other(x => x); }
			var c = new System.Globalization.CultureInfo("xx-YY");
		}
		static void Unused() { System.Diagnostics.Process.Start("x"); }
	}`, "A.Used();\nint n = \"s\";")
	want := `a.cs:3: System.IO.File.Delete is not available
a.cs:4: string.Intern2 is not available
a.cs:4: lambda expressions are not supported
a.cs:5: the culture "xx-YY" is not available
s:2: string cannot be used as int`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v", err)
	}
}

func TestLimitsCannotBeCaught(t *testing.T) {
	for statements, want := range map[string]string{
		`while (true) try { } catch { }`:                             "steps",
		`try { A.Down(); } catch { }`:                                "nested more than",
		`var s = "x"; for (;;) s += s;`:                              "memory",
		`var l = new List<string>(); for (;;) l.Add("x" + l.Count);`: "memory",
		`var b = new StringBuilder(); for (;;) b.Append('x', 999);`:  "memory",
		`var h = new Hashtable { { 1, 1 } }; for (;;) { object last = null; foreach (var e in h) last = e; h[1] = last; }`: "nested more than",
		`var a = new long[2000000000];`:               "limit",
		"int n = " + strings.Repeat("(", 1e5) + "1;":  "nested more than",
		"int n = 1" + strings.Repeat("+1", 1e5) + ";": "nested more than",
	} {
		if err := run(`class A { public static void Down() { Down(); } }`, statements); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %.200v", statements, err)
		}
	}
	if err := run("", `var s = ""; for (int i = 0; i < 2000; i++) s += "0123456789";`); err != nil {
		t.Errorf("garbage counts as memory: %v", err)
	}
}

func TestAHostAddsTypesAndKeepsVariablesBetweenSteps(t *testing.T) {
	p := withFile(`public class Tally { public decimal Sum; public string Note; }`)
	properties := map[string]string{}
	message := p.Types.Add(&vm.Type{Name: "Host.Message"}, func(d *vm.Members) {
		d.Def("string this[string]", vm.F2(func(_ *vm.Machine, m map[string]string, key string) string { return m[key] }))
		d.DefSet("string this[string]", vm.Do3(func(_ *vm.Machine, m map[string]string, key, value string) { m[key] = value }))
	})
	scope := p.NewScope("", usings...)
	p.Types.Add(scope.Type, func(d *vm.Members) { d.Const("order", message, vm.Value{R: properties}) })
	for name, spelt := range map[string]string{
		"at": "System.DateTime", "id": "System.Guid", "big": "long", "tally": "Tally", "table": "System.Collections.Hashtable", "parts": "string[]",
	} {
		of, err := p.Type(spelt)
		testserver.Must(t, err)
		scope.Declare(name, of)
	}
	first, err := scope.Statements(csharp.Source{Text: `at = DateTime.Now; id = Guid.NewGuid(); big = long.MaxValue; order["a"] += "b";
		tally = new Tally { Sum = 1.50m }; table = new Hashtable { { 1, new StringBuilder("sb") } }; parts = new string[] { "p", null };`})
	testserver.Must(t, err)
	second, err := scope.Expression(csharp.Source{Text: `$"{at:o} {id:N} {big} {tally.Sum} {tally.Note == null} {table[1]} {parts[0]}{order["a"]}"`}, vm.String)
	testserver.Must(t, err)

	m := &vm.Machine{
		Clock: func() time.Time { return time.Date(2030, 1, 2, 3, 4, 5, 0, time.FixedZone("", 3600)) },
		GUIDs: func() uuid.UUID { return uuid.UUID{15: 7} },
	}
	state := scope.NewState()
	_, err = first.Run(m, state)
	testserver.Must(t, err)
	saved, err := scope.Save(m, state)
	testserver.Must(t, err)
	text, err := json.Marshal(saved)
	testserver.Must(t, err)
	var read map[string]any
	testserver.Must(t, json.Unmarshal(text, &read))
	state, err = scope.Restore(m, read)
	testserver.Must(t, err)
	got, err := second.Run(m, state)
	if want := "2030-01-02T03:04:05.0000000+01:00 00000000000000000000000000000007 9223372036854775807 1.50 True sb pb"; got.S != want {
		t.Errorf("got %s, %v", got.S, err)
	}
}

// Mono's compiler rounds these halves up on some processors.
func TestHalvesRoundToEven(t *testing.T) {
	testserver.Must(t, run("", `if (Math.Round(2.5) != 2 || Math.Round(3.5) != 4 || Math.Round(-0.5) != 0) throw new Exception();`))
}

func TestTimeZonesHaveTheirWindowsNames(t *testing.T) {
	testserver.Must(t, run("", `var zone = TimeZoneInfo.FindSystemTimeZoneById("W. Europe Standard Time");
		var summer = TimeZoneInfo.ConvertTimeFromUtc(new DateTime(2024, 7, 1), zone);
		var twice = TimeZoneInfo.ConvertTimeToUtc(new DateTime(2024, 10, 27, 2, 30, 0), zone);
		if (summer.Hour != 2 || twice.Hour != 1) throw new Exception(summer + " " + twice);`))
}

func TestEverySignatureOfTheLibraryIsSound(t *testing.T) {
	for _, name := range strings.Fields(`object int? byte[] Array Math Convert Environment Uri BitConverter Random Guid TimeZone TimeZoneInfo
		DateTimeOffset Xml.XmlConvert IO.Path Security.SecurityElement Text.UTF8Encoding Text.Encoding Globalization.NumberFormatInfo
		Globalization.DateTimeFormatInfo Collections.Generic.HashSet<int> Collections.DictionaryEntry ArgumentNullException ArgumentException
		float sbyte ulong Text.RegularExpressions.GroupCollection`) {
		if err := run("", "var x = default("+strings.Replace("System."+name, "System."+strings.ToLower(name), name, 1)+"); if (false) x.ToString();"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzAnyTextIsRefusedOrRunsWithinLimits(f *testing.F) {
	bodies, source := readCases(f)
	for _, body := range bodies {
		f.Add(body)
	}
	frame, _, _ := strings.Cut(source, "public static string Case0")
	f.Fuzz(func(_ *testing.T, text string) {
		_, _ = syntax.ParseFile(text)
		_ = run(frame+"public static string F() { "+text+" } } }", "Shop.Cases.F();")
	})
}
