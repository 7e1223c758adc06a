package project

import (
	"io/fs"
	"regexp"
	"slices"

	"trestle/internal/charset"
)

// maxCodeSize is the size above which a C# file is not read.
const maxCodeSize = 4 << 20

// Code is a C# source file.
type Code struct{ Path, Text string }

var declaration = regexp.MustCompile(`(?:class|enum|struct|interface)\s+([\pL_][\pL\pN_]*)`)

// Declaring returns the C# files that seem to declare a type with a simple name. The first call reads them all.
func (p *Project) Declaring(name string) (files []Code) {
	for _, file := range p.declared()[name] {
		files = append(files, Code{file, p.readCode(file)})
	}
	return files
}

func (p *Project) readDeclared() map[string][]string {
	declared := map[string][]string{}
	for _, file := range p.index().code {
		for _, match := range declaration.FindAllStringSubmatch(p.readCode(file), -1) {
			if !slices.Contains(declared[match[1]], file) {
				declared[match[1]] = append(declared[match[1]], file)
			}
		}
	}
	return declared
}

// readCode decodes a file as the C# compiler does: as Unicode if it can be, and else as Windows-1252.
// A file that cannot be read declares nothing, and whoever needs its types says so.
func (p *Project) readCode(file string) string {
	if info, err := fs.Stat(p, file); err != nil || info.Size() > maxCodeSize {
		return ""
	}
	data, _ := fs.ReadFile(p, file)
	text, err := charset.Decode(data, "")
	if err != nil {
		text, _ = charset.Decode(data, "windows-1252")
	}
	return string(text)
}
