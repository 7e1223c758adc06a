package setting

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Variables fills in ${VAR}, ${VAR:-default} and ${file:path}. $${ stands for ${.
type Variables struct {
	Dir string // where relative paths start
	// Lenient marks a value whose variable is missing as Unset, where otherwise that is an error.
	Lenient bool
	// Hide, if set, is given the values whose names say that they are secret.
	Hide func(secret string)
}

var secretName = regexp.MustCompile(`(?i)(secret|password|passwd|_pwd|token|key)(\.\w+)?$|secrets[/\\]`)

var variable = regexp.MustCompile(`\$?\$\{([^}]*)\}`)

// Expand returns a copy of a node with its values filled in. That happens after parsing, so a value is never read as YAML.
func (v Variables) Expand(node *Node) (*Node, error) {
	expanded := *node
	var problems []error
	expanded.Text = variable.ReplaceAllStringFunc(node.Text, func(written string) string {
		if strings.HasPrefix(written, "$$") {
			return written[1:]
		}
		reference := written[2 : len(written)-1]
		value, err := v.value(reference)
		if err == nil {
			if name, _, _ := strings.Cut(reference, ":-"); v.Hide != nil && secretName.MatchString(name) {
				v.Hide(value)
			}
			return value
		}
		if expanded.Unset = true; !v.Lenient {
			problems = append(problems, &Error{node.Place, err})
		}
		return written
	})
	expanded.Items = make([]*Node, len(node.Items))
	for i, item := range node.Items {
		var err error
		expanded.Items[i], err = v.Expand(item)
		problems = append(problems, err)
	}
	return &expanded, errors.Join(problems...)
}

func (v Variables) value(reference string) (string, error) {
	if path, isFile := strings.CutPrefix(reference, "file:"); isFile {
		if !filepath.IsAbs(path) {
			path = filepath.Join(v.Dir, path)
		}
		data, err := os.ReadFile(path)
		return strings.TrimRight(string(data), "\r\n"), err
	}
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	value, set := os.LookupEnv(name)
	switch {
	case hasFallback && value == "":
		return fallback, nil
	case !set:
		return "", fmt.Errorf("the variable %s is not set", name)
	}
	return value, nil
}
