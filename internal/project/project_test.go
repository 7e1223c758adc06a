package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func solution() fstest.MapFS {
	msbuild := &fstest.MapFile{Data: []byte(`<Project xmlns="urn:msbuild"><ItemGroup><Schema Include="In\order%20v2.xsd">
		<TypeName>Order</TypeName><Namespace>Acme.Schemas</Namespace></Schema></ItemGroup></Project>`)}
	return fstest.MapFS{
		"Acme.sln": {}, "Maps/m.btm": {}, "Maps/beside.xsd": {}, "Loose/Invoice.xsd": {}, "a/Twin.xsd": {}, "b/Twin.xsd": {},
		"Schemas/s.btproj": msbuild, "Schemas/in/Order v2.xsd": {},
		"Copy/Schemas/s.btproj": msbuild, "Copy/Schemas/in/Order v2.xsd": {},
		"Old/o.btproj": {Data: []byte(`<VisualStudioProject><File RelPath="p.xsd" TypeName="Props" Namespace="Old"/></VisualStudioProject>`)},
		"Old/p.xsd":    {},
	}
}

func TestLocationsResolveAsVisualStudioSavesThem(t *testing.T) {
	p := New(solution())
	for _, c := range []struct{ from, location, file, root string }{
		{"Maps/m.btm", `.\BESIDE.xsd`, "Maps/beside.xsd", ""},
		{"Maps/m.btm", `..\schemas\IN\order v2.xsd`, "Schemas/in/Order v2.xsd", ""},
		{"Maps/m.btm", `C:\Users\ada\beside.xsd`, "Maps/beside.xsd", ""},
		{"Maps/m.btm", "https://example.invalid/x/beside.xsd", "Maps/beside.xsd", ""},
		{"Schemas/m.btm", "Acme.Schemas.Order+Line", "Schemas/in/Order v2.xsd", "Line"},
		{"Copy/Maps/m.btm", "Acme.Schemas.Order, Acme, Version=1.0.0.0", "Copy/Schemas/in/Order v2.xsd", ""},
		{"Maps/m.btm", "Old.Props", "Old/p.xsd", ""},
		{"Maps/m.btm", "Acme.Invoice", "Loose/Invoice.xsd", ""},
	} {
		if file, root, err := p.Resolve(c.from, c.location); file != c.file || root != c.root || err != nil {
			t.Errorf("%s gives %q, %q, %v", c.location, file, root, err)
		}
	}
	for _, location := range []string{"Acme.Twin", "BTS.bts_system_properties", "../../outside.xsd", "/etc/passwd", "../Schemas", ""} {
		if file, _, err := p.Resolve("Maps/m.btm", location); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s gives %q, %v", location, file, err)
		}
	}
}

func TestAFileOnDiskFindsTypesInItsSolution(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, solution()); err != nil {
		t.Fatal(err)
	}
	p, paths, err := OnDisk(filepath.Join(dir, "Maps", "m.btm"))
	if err != nil {
		t.Fatal(err)
	}
	file, _, err := p.Resolve(paths[0], "Old.Props")
	if namespace, name, _ := p.TypeName(file); err != nil || p.Show(file) != filepath.Join(dir, "Old", "p.xsd") || namespace+"."+name != "Old.Props" {
		t.Errorf("got %s, %s.%s, %v", p.Show(file), namespace, name, err)
	}
}
