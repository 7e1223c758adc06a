package biztalk

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/importer/draft"
	"trestle/internal/workflow/xlang"
)

const givenAddress = "BTS.OutboundTransportLocation"

var (
	addressStart = regexp.MustCompile(`(?i)"(mailto:|file:|[a-z]:\\|\\\\|[a-z.-]+://)`)
	macro        = regexp.MustCompile(`%[A-Za-z._0-9]+%`)
	macroValues  = map[string]string{
		"%messageid%": "BTS.MessageID", "%sourcefilename%": "basename(FILE.ReceivedFileName)",
		"%datetime%": `now().UTC().Format("2006-01-02T150405")`, "%time%": `now().UTC().Format("150405")`,
	}
)

// dynamicDestination chooses a kind of destination by the addresses that the orchestration's source gives the port.
func (t translator) dynamicDestination(at element, port xlang.Port, source string) draft.Map {
	switch kinds := addressKinds(port.Name, source); {
	case slices.Equal(kinds, []string{"mail"}):
		return t.dynamicMail(at, source)
	case slices.Equal(kinds, []string{"file"}):
		return t.dynamicFile(at, source)
	}
	t.open(at, "The port's address is chosen while running, and is not always a file or always a mailbox. A local folder stands in its place.",
		"Give the port a destination. The address is in "+givenAddress+", but a message cannot choose a server.")
	return t.ownFile()
}

// addressKinds looks at the assignments to a port's address and, if those hold no literal address, at the whole source.
func addressKinds(port, source string) (kinds []string) {
	assignments := regexp.MustCompile(`\b`+regexp.QuoteMeta(port)+`\s*\(\s*Microsoft\.XLANGs\.BaseTypes\.Address\s*\)\s*=[^;]*`).FindAllString(source, -1)
	starts := addressStart.FindAllStringSubmatch(strings.Join(assignments, "\n"), -1)
	everywhere := starts == nil
	if everywhere {
		starts = addressStart.FindAllStringSubmatch(source, -1)
	}
	for _, found := range starts {
		switch start := strings.ToLower(found[1]); {
		case start == "mailto:":
			kinds = append(kinds, "mail")
		case start == "file:" || strings.HasSuffix(start, `\`):
			kinds = append(kinds, "file")
		case !everywhere || !strings.HasPrefix(start, "http"): // elsewhere those are namespaces
			kinds = append(kinds, start)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func (t translator) dynamicMail(at element, source string) draft.Map {
	t.differs(at, "The mail server and its login are the connection's, whatever the orchestration sets. Mail needs TLS unless the connection says `cleartext: true`.")
	for _, property := range []string{"SMTP.EmailBodyFile", "SMTP.Attachments"} {
		if strings.Contains(source, "("+property+")") {
			t.open(at, "The orchestration sets "+property+", which names files on the server.", "Give the mail's text or html in the destination.")
		}
	}
	to := draft.Of("mail", `{{ replace(replace(`+givenAddress+`, "mailto:", ""), "MAILTO:", "") }}`).
		With("connection", t.connect(transport{at: at}, url.URL{Scheme: "smtp", Host: "localhost"}, nil)).
		With("from", `{{ SMTP.From ?? "`+t.sender()+`" }}`).With("subject", `{{ SMTP.Subject ?? "" }}`)
	for _, optional := range []draft.Pair{{Key: "cc", Value: "SMTP.CC"}, {Key: "text", Value: "SMTP.EmailBodyText"}} {
		if property := optional.Value.(string); strings.Contains(source, "("+property+")") {
			to = to.With(optional.Key, "{{ "+property+` ?? "" }}`)
		}
	}
	if strings.Contains(source, "(SMTP.MessagePartsAttachments)") {
		to = to.With("attach", attachmentName).With("parts", true)
	}
	return to
}

func (t translator) dynamicFile(at element, source string) draft.Map {
	t.differs(at, "Of the address that the orchestration gives, the last folder and the file's name are used, under the port's folder.")
	name, found := "basename("+givenAddress+")", macro.FindAllString(source, -1)
	slices.Sort(found)
	for _, written := range slices.Compact(found) {
		if value := macroValues[strings.ToLower(written)]; value != "" {
			name = `replace(` + name + `, "` + written + `", ` + value + `)`
		} else {
			t.open(at, "The macro "+written+" is not filled in a dynamic address.", "Write the file's name in the destination.")
		}
	}
	return draft.Of("file", t.ownFolder()+draft.Literal("/{{ basename(dirname("+givenAddress+")) }}/{{ "+name+" }}"))
}
