package files

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// masks are patterns for path.Match, in lower case.
type masks []string

// unfinished are the endings that programs give a file while they write it.
var unfinished = []string{".part", ".partial", ".filepart", ".crdownload", ".tmp"}

func compileMasks(written []string) (masks, error) {
	var compiled masks
	for _, list := range written {
		for mask := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ';' || r == '|' }) {
			if mask = strings.TrimSpace(mask); strings.ContainsAny(mask, `/\`) {
				return nil, fmt.Errorf("%q: a mask is for names, not folders", mask)
			} else if mask == "*.*" { // as on Windows, where it also matches names without a dot
				mask = "*"
			}
			compiled = append(compiled, strings.ReplaceAll(strings.ToLower(mask), "[", `\[`))
		}
	}
	return compiled, nil
}

// match tells whether a mask matches, and whether one does so without a wildcard standing for the mark of a hidden or unfinished file.
func (m masks) match(name string) (matched, meant bool) {
	name = strings.ToLower(name)
	ending := path.Ext(name)
	for _, mask := range m {
		if ok, _ := path.Match(mask, name); ok || mask == "*" {
			matched = true
			hidden := name[0] == '.' && mask[0] != '.' || strings.HasPrefix(name, "~$") && mask[0] != '~'
			if !hidden && (!slices.Contains(unfinished, ending) || strings.HasSuffix(mask, ending)) {
				return true, true
			}
		}
	}
	return matched, false
}

// Matcher compiles masks for names that are not a folder's, such as those of attachments.
func Matcher(written []string) (func(name string) bool, error) {
	compiled, err := compileMasks(written)
	return func(name string) bool {
		matched, _ := compiled.match(cmp.Or(name, " "))
		return matched
	}, err
}
