package e2e

import (
	"strings"
	"testing"
)

const routedFailures = `
receive:
  in:
    from: {files: in}
    steps: [decode: xml]
    route_failures: true
send:
  out:
    filter: BTS.MessageType == "A"
    steps: [encode: json]
    to: {file: out/only.json}
    retry: 0
    route_failures: true
  unread:
    filter: ErrorReport.ReceivePortName == "in" && ErrorReport.FailureCode == "decode"
    to: {file: "unread/%SourceFileName%"}
  unsent:
    filter: ErrorReport.SendPortName == "out"
    to: {file: "unsent/{{ ErrorReport.MessageType }}.xml"}
    retry: 0
    route_failures: true
  copies:
    filter: FILE.ReceivedFileName != nil
    archive: true
    to: {file: "copies/%SourceFileName%"}
`

func TestFailedMessagesGoToTheFiltersThatWantTheirReports(t *testing.T) {
	t.Parallel()
	s := newSite(t, routedFailures)
	large := "<A>" + strings.Repeat("<b>text</b>", 20_000)
	s.write("out/only.json", "taken")
	s.write("in/broken.xml", "<A>")
	s.write("in/large.xml", large)
	s.write("in/good.xml", "<A><b>1</b></A>")
	s.run(0, "run", "--once")
	equal(t, s.files("unread"), map[string]string{"broken.xml": "<A>", "large.xml": large})
	equal(t, s.files("unsent"), map[string]string{"A.xml": "<A><b>1</b></A>"})
	equal(t, s.files("copies"), map[string]string{"good.xml": "<A><b>1</b></A>"})
	equal(t, len(s.suspended()), 0)

	// No filter wants the first one's report, and the second one's report fails too.
	s.write("in/unrouted.xml", "<B/>")
	s.write("in/second.xml", "<A/>")
	s.run(3, "run", "--once")
	equal(t, len(s.suspended()), 2)
}

func TestACallerIsNotRefusedByAPortThatRoutesItsFailures(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
receive: {in: {from: {http: /in, auth: none}, steps: [decode: xml], route_failures: true}}
send: {bad: {filter: ErrorReport.ErrorType == "FailedMessage", to: {file: "bad/%MessageID%"}}}`)
	running := s.serve()
	running.post(202, "/in", "<A>")
	running.post(202, "/in", "<A>"+strings.Repeat("<b/>", 100_000))
	s.await("both reports", func() bool { return len(s.records("messages", "--state", "delivered")) == 2 })
}
