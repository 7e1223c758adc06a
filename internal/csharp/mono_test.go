package csharp_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"trestle/internal/csharp"
	"trestle/internal/csharp/vm"
	"trestle/internal/testserver"
)

const monoMain = `class Runner { static void Main() {
	System.Threading.Thread.CurrentThread.CurrentCulture = new System.Globalization.CultureInfo("en-US");
	System.Console.OutputEncoding = new System.Text.UTF8Encoding(false);
	for (int i = 0; typeof(Shop.Cases).GetMethod("Case" + i) != null; i++) {
		try { System.Console.WriteLine(typeof(Shop.Cases).GetMethod("Case" + i).Invoke(null, null)); }
		catch (System.Exception e) { System.Console.WriteLine((e.InnerException ?? e).GetType().FullName); }
	}
} }`

func readCases(t testing.TB) (bodies []string, source string) {
	frame, err := os.ReadFile("testdata/Cases.cs")
	testserver.Must(t, err)
	list, err := os.ReadFile("testdata/cases.txt")
	testserver.Must(t, err)
	bodies = strings.Split(strings.TrimSpace(string(list)), "\n")
	var methods strings.Builder
	for i, body := range bodies {
		fmt.Fprintf(&methods, "public static string Case%d() { %s }\n", i, body)
	}
	return bodies, strings.Replace(string(frame), "/*CASES*/", methods.String(), 1)
}

func withFile(source string) *csharp.Program {
	return csharp.New(func(string) []csharp.Source { return []csharp.Source{{Path: "a.cs", Text: source}} })
}

func TestResultsAreThoseOfMono(t *testing.T) {
	compiler, runtime := testserver.Program(t, "mcs", "apt-get install mono-devel"), testserver.Program(t, "mono", "apt-get install mono-devel")
	bodies, source := readCases(t)
	file := filepath.Join(t.TempDir(), "cases")
	testserver.Must(t, os.WriteFile(file+".cs", []byte(source+monoMain), 0o600))
	if output, err := exec.Command(compiler, "-codepage:utf8", "-warn:0", file+".cs").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	mono := exec.Command(runtime, file+".exe")
	mono.Env = append(os.Environ(), "TZ=UTC")
	output, err := mono.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	scope := withFile(source).NewScope("Shop")
	for i, body := range bodies {
		snippet, err := scope.Expression(csharp.Source{Text: fmt.Sprintf("Cases.Case%d()", i)}, vm.String)
		if err != nil {
			t.Errorf("%s\n%v", body, err)
			continue
		}
		got, err := snippet.Run(&vm.Machine{Clock: func() time.Time { return time.Now().In(time.FixedZone("", 0)) }}, scope.NewState())
		if thrown, ok := errors.AsType[*vm.Thrown](err); ok {
			got.S = thrown.Exception.Type.Name
		}
		if want := strings.Split(string(output), "\n")[i]; got.S != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", body, got.S, err, want)
		}
	}
}
