package files

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
	"unicode"

	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
)

// namer makes the name of each message's file. Whatever a message supplies stays under folder.
type namer struct {
	folder   string // the part of the template that no message can change
	rest     expr.Template
	constant string // the whole name, if it is fixed
	macros   bool
	unique   bool // no two messages get one name
	windows  bool // the destination is known to have Windows's rules

	lastRest, lastName string
}

var (
	macroPattern  = regexp.MustCompile(`%[A-Za-z][A-Za-z0-9_.]*%`)
	devicePattern = regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)
)

// While macros are expanded, these stand in for a value's % and around a value with a slash. No name may hold them.
const percent, valueStart, valueEnd = "\x00", "\x01", "\x02"

func newNamer(template expr.Template, local bool) (*namer, error) {
	source := template.String()
	fixed, _, _ := strings.Cut(source, "{{")
	if at := macroPattern.FindStringIndex(fixed); at != nil {
		fixed = fixed[:at[0]]
	}
	cut := strings.LastIndex(filepath.ToSlash(fixed), "/") + 1
	n := &namer{folder: cleanName(source[:cut]), windows: local && runtime.GOOS == "windows"}
	if base := source[cut:]; base == "" || base == "." || base == ".." || strings.HasSuffix(source, "/") {
		return nil, fmt.Errorf("give a file name after the folder, such as %s", path.Join(source, "%MessageID%.xml"))
	} else if fixed == source {
		n.constant = cleanName(source)
	}
	literal := regexp.MustCompile(`(?s){{.*?}}`).ReplaceAllString(source, " ")
	for _, macro := range macroPattern.FindAllString(literal, -1) {
		if _, err := expandMacro(macro, message.New(&message.Source{}), time.Time{}); errors.Is(err, errUnknownMacro) {
			return nil, err
		}
		n.macros, n.unique = true, n.unique || strings.EqualFold(macro, "%MessageID%")
	}
	var err error
	n.rest, err = expr.ParseTemplate(source[cut:])
	return n, err
}

// name gives the time macros the time at.
func (n *namer) name(m *message.Message, at time.Time) (string, error) {
	if n.constant != "" {
		return n.constant, nil
	}
	rest, err := n.rest.Escaped(m, protect)
	if err == nil && n.macros {
		rest, err = expandMacros(rest, m, at)
	}
	if err == nil && (rest != n.lastRest || rest == "") {
		var checked string
		if checked, err = n.check(rest); err == nil {
			n.lastRest, n.lastName = rest, path.Join(n.folder, checked)
		}
	}
	if err != nil {
		return "", fault.Permanent.Wrap(fmt.Errorf("the file's name: %w", err))
	}
	return n.lastName, nil
}

func protect(value string) (string, error) {
	switch {
	case value == "":
		return "", errors.New("a value in it is empty")
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", fmt.Errorf("%q holds a control character", value)
	case strings.Contains(value, "/"):
		value = valueStart + value + valueEnd
	}
	return strings.ReplaceAll(value, "%", percent), nil
}

func (n *namer) check(rest string) (string, error) {
	// A value may be a path of its own, but may not add a folder in the middle of a name.
	rest = strings.ReplaceAll(strings.ReplaceAll("/"+rest+"/", "/"+valueStart, "/"), valueEnd+"/", "/")
	rest = strings.ReplaceAll(rest[1:len(rest)-1], percent, "%")
	if strings.ContainsAny(rest, valueStart+valueEnd) {
		return "", fmt.Errorf("a value in %q holds a slash", strings.NewReplacer(valueStart, "", valueEnd, "").Replace(rest))
	}
	if n.windows && strings.ContainsAny(rest, `<>:"|?*`) {
		return "", fmt.Errorf("%q holds a character that Windows does not allow", rest)
	}
	return rest, CheckName(rest)
}

// CheckName refuses a name that could lead out of the folder that it is joined to, on any system.
func CheckName(name string) error {
	if len(name) > 2 && name[1] == ':' && (name[2] == '/' || name[2] == '\\') {
		return fmt.Errorf("%q is an absolute path", name)
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(name, `\`, "/"), "/") {
		switch {
		case part == "":
			return fmt.Errorf("%q is absolute or has an empty part", name)
		case strings.Trim(part, ". ") == "":
			return fmt.Errorf("%q has the step %q, which could lead out of the folder", name, part)
		case len(part) >= 3 && strings.ContainsRune("cpanlCPANL", rune(part[0])) && devicePattern.MatchString(part):
			return fmt.Errorf("%q is the name of a device on Windows", part)
		case len(part) >= len(temporaryStart) && strings.EqualFold(part[:len(temporaryStart)], temporaryStart):
			return fmt.Errorf("%q is a name that Trestle keeps for itself", part)
		}
	}
	return nil
}

func expandMacros(text string, m *message.Message, at time.Time) (result string, err error) {
	result = macroPattern.ReplaceAllStringFunc(text, func(macro string) string {
		value, problem := expandMacro(macro, m, at)
		if problem == nil {
			value, problem = protect(value)
		}
		err = errors.Join(err, problem)
		return value
	})
	return result, err
}

var errUnknownMacro = errors.New("is not a macro; expected %MessageID%, %SourceFileName%, %datetime%, %datetime_bts2000%, " +
	"%datetime.tz%, %time%, %time.tz%, or %SourceParty% or %DestinationParty% with or without Qualifier")

func expandMacro(macro string, m *message.Message, at time.Time) (string, error) {
	const dateTime, clock = "2006-01-02T150405", "150405"
	switch strings.ToLower(macro[1 : len(macro)-1]) {
	case "messageid":
		return "{" + strings.ToUpper(m.ID.String()) + "}", nil
	case "sourcefilename":
		name, err := macroProperty(macro, m, message.ReceivedFileName)
		return name[strings.LastIndexAny(name, `/\`)+1:], err
	case "datetime":
		return at.UTC().Format(dateTime), nil
	case "datetime_bts2000":
		return strings.Replace(at.UTC().Format("20060102150405.0"), ".", "", 1), nil
	case "datetime.tz":
		return zoned(at, dateTime), nil
	case "time":
		return at.UTC().Format(clock), nil
	case "time.tz":
		return zoned(at, clock), nil
	case "sourceparty":
		return macroProperty(macro, m, "BTS.SourceParty")
	case "sourcepartyqualifier":
		return macroProperty(macro, m, "BTS.SourcePartyQualifier")
	case "destinationparty":
		return macroProperty(macro, m, "BTS.DestinationParty")
	case "destinationpartyqualifier":
		return macroProperty(macro, m, "BTS.DestinationPartyQualifier")
	}
	return "", fmt.Errorf("%s %w", macro, errUnknownMacro)
}

func macroProperty(macro string, m *message.Message, name string) (string, error) {
	value, _ := m.Get(name)
	if value.Text == "" {
		return "", fmt.Errorf("%s needs the property %s, which this message lacks", macro, name)
	}
	return value.Text, nil
}

// zoned writes local time and an offset without its leading zero, such as +530.
func zoned(at time.Time, layout string) string {
	offset := at.Local().Format("-0700")
	return at.Local().Format(layout) + offset[:1] + strings.TrimPrefix(offset[1:], "0")
}
