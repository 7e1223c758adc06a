package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// newFlows is an application that takes XML from the folder in, and has a port that appends text to out/log.
func newFlows(t *testing.T, more string) *site {
	t.Parallel()
	s := newSite(t, `
include: more.yaml
receive:
  in:
    from: [{files: in, settle: 0s}]
    steps: [{decode: xml}, {promote: {Id: /*/@id}}]
send:
  log:
    ordered: true
    to: {file: out/log, mode: append}
`)
	s.write("more.yaml", more)
	return s
}

func (s *site) stages(id string) (stages []string) {
	for _, step := range s.records("show", id)[0].Trail {
		stages = append(stages, step.Stage)
	}
	return stages
}

func (s *site) start(args ...string) (id string) {
	s.Helper()
	return s.records(append([]string{"start"}, args...)...)[0].ID
}

func TestPeopleAreForwardedByAge(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "people")
	s.write("in/person1.txt", s.read("samples/person1.txt"))
	s.write("in/child.txt", "Kim\r\nSample\r\n9\r\nLund")
	s.run(0, "run", "--once")
	equal(t, s.files("out"), s.files("samples"))
	contains(t, s.read("review/child.txt.xml"), ">9<")
	child := s.records("messages", "--port", "forward-person", "--where", `FILE.ReceivedFileName endsWith "child.txt"`)
	equal(t, s.stages(child[0].ID), []string{"receive", "decode", "workflow", "if", "send minors"})
}

// wantNotices checks that the notify example has announced each of some files once, in one session.
func (s *site) wantNotices(files map[string]string) {
	s.Helper()
	sizes, want, sessions := map[string]int{}, map[string]int{}, map[string]bool{}
	queued := s.records("queue", "peek", "copied")
	for _, m := range queued {
		var notice struct {
			FileName string
			FileSize int
		}
		equal(s.T, json.Unmarshal([]byte(m.Body), &notice), nil)
		sizes[notice.FileName], sessions[m.Session] = notice.FileSize, true
	}
	for name, content := range files {
		want[name] = len(content)
	}
	equal(s.T, sizes, want)
	equal(s.T, []int{len(queued), len(sessions)}, []int{len(files), 1})
}

func TestNotifyCopiesAndAnnouncesEachFile(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "notify")
	for n := range 300 {
		s.write(fmt.Sprintf(`store/today/odd "%d".csv`, n), strings.Repeat("x", n))
	}
	s.start("copy-files", "--param", "source=today")
	s.run(0, "run", "--once")
	equal(t, s.files("store/staging"), s.files("store/today"))
	s.wantNotices(s.files("store/today"))

	_, complaint := s.run(1, "start", "copy-files", "--param", "sorce=x")
	contains(t, complaint, `did you mean "source"?`)
	s.start("copy-files", "--param", "source=../..")
	s.run(3, "run", "--once")
	contains(t, s.suspended()[0].Error, "list at trestle.yaml", "out of the folder")
}

func TestAConvoyReachesItsInstanceAndUnreadMessagesStartTheNext(t *testing.T) {
	s := newFlows(t, `
workflows:
  pairs:
    filter: BTS.MessageType == "Part"
    correlate: [Id]
    steps:
      - keep: one
      - {send: log, body: "", reply: true}
      - receive: BTS.MessageType == "Part"
      - send: log
        body: "{{ Id }}:{{ one.BTS.MessageType }} {{ xpath('/*') }};"
`)
	for n, id := range []string{"a", "b", "a", "a", "a", "b", "c"} {
		s.write(fmt.Sprintf("in/%d.xml", n), fmt.Sprintf(`<Part id="%s">%d</Part>`, id, n))
	}
	s.run(0, "run", "--once")
	equal(t, slices.Sorted(strings.SplitSeq(s.read("out/log"), ";")), []string{"", "a:Part 2", "a:Part 4", "b:Part 5"})

	waiting := s.records("messages", "--state", "waiting")
	equal(t, waiting[0].Properties["Id"], any("c"))
	s.run(0, "terminate", waiting[0].ID)
	s.write("in/8.xml", `<Part id="c">8</Part>`)
	s.write("in/9.xml", `<Part id="c">9</Part>`)
	s.run(0, "run", "--once")
	contains(t, s.read("out/log"), "c:Part 9;")
	equal(t, s.records("show", waiting[0].ID)[0].State, "terminated")
}

func TestTheFirstEventWinsAndAMessageThatNobodyAwaitsIsSuspended(t *testing.T) {
	s := newFlows(t, `
workflows:
  approve:
    filter: BTS.MessageType == "Order"
    steps:
      - first:
          - receive: BTS.MessageType == "Approval"
            correlate: {Id: "{{ Id }}"}
            steps: [{send: log, body: "approved {{ Id }};"}]
          - wait: "{{ Id == 'slow' ? '10ms' : '1h' }}"
            steps: [{send: log, body: "late {{ Id }};"}]
`)
	s.write("in/1.xml", `<Order id="slow"/>`)
	s.write("in/2.xml", `<Order id="quick"/>`)
	s.serve()
	s.await("the timeout", func() bool { return s.read("out/log") == "late slow;" })
	s.write("in/3.xml", `<Approval id="slow"/>`)
	s.write("in/4.xml", `<Approval id="quick"/>`)
	s.await("the approval", func() bool { return s.read("out/log") == "late slow;approved quick;" })
	contains(t, s.suspended()[0].Error, "3.xml", `no instance waits for it: it has Id="slow"`)
}

func TestMessagesAreCollectedByCountOrTime(t *testing.T) {
	s := newFlows(t, `
workflows:
  batches:
    filter: BTS.MessageType == "Row"
    correlate: []
    steps:
      - {collect: 2, within: 1s, root: "urn:b#Rows"}
      - send: log
`)
	for n := range 3 {
		s.write(fmt.Sprintf("in/%d.xml", n), fmt.Sprintf(`<Row id="%d"/>`, n))
	}
	s.serve()
	s.await("both batches", func() bool { return strings.Count(s.read("out/log"), "</Rows>") == 2 })
	equal(t, strings.ReplaceAll(s.read("out/log"), ` xmlns=""`, ""), `<Rows xmlns="urn:b"><Row id="0"/><Row id="1"/></Rows><Rows xmlns="urn:b"><Row id="2"/></Rows>`)
}

func TestAFailedInstanceResumesAtItsStepOnTheVersionItBeganWithAndSeesTheSameIds(t *testing.T) {
	s := newFlows(t, `
workflows:
  move:
    steps:
      - {send: log, body: "begun;"}
      - {copy: source.txt, to: "copies/{{ uuid() }}-{{ now().UnixNano() }}", as: copied}
      - {suspend: "look at {{ copied.bytes }} bytes"}
      - {send: log, body: "old version;"}
`)
	id := s.start("move")
	s.run(3, "run", "--once")
	contains(t, s.suspended()[0].Error, "copy at more.yaml:6", "source.txt")
	s.write("source.txt", "hello")
	s.write("copies", "a file where the folder should be")
	s.run(0, "resume", id)
	s.run(3, "run", "--once")
	_, attempted, _ := strings.Cut(s.suspended()[0].Error, " to copies/")
	attempted, _, _ = strings.Cut(attempted, ":")

	s.remove("copies")
	s.edit("more.yaml", "old version", "new version")
	s.run(0, "resume", id)
	s.run(3, "run", "--once")
	equal(t, s.files("copies"), map[string]string{attempted: "hello"})
	contains(t, s.suspended()[0].Error, "look at 5 bytes")
	s.run(0, "resume", "--all")
	s.run(0, "run", "--once")
	equal(t, s.read("out/log"), "begun;old version;")
	equal(t, s.records("show", id)[0].State, "delivered")
}

func TestCallsBranchesQueriesAndHandlers(t *testing.T) {
	s := newFlows(t, `
connections:
  stock: sqlite:stock.db
send:
  clash:
    retry: 0
    to: {file: trestle.yaml}
workflows:
  main:
    params: {least: 1}
    steps:
      - query: select name, count from stock where count >= :least order by name
        connection: stock
        params: {least: "{{ params.least }}"}
      - let: {total: 0, notes: []}
      - foreach: "{{ rows }}"
        concurrency: 2
        steps:
          - {call: double, params: {n: "{{ item.count }}"}, as: doubled}
          - let: {total: "{{ total + doubled }}"}
      - parallel:
          - steps:
              - try: [{call: double, params: {n: -1}}]
                catch: [{let: {notes: "{{ concat(notes, [error.code]) }}"}}]
          - steps:
              - try: [{send: clash, reply: true}]
                catch: [{let: {notes: "{{ concat(notes, [error.code]) }}"}}]
      - switch: "{{ total }}"
        cases:
          10: [{send: log, body: {total: "{{ total }}", notes: "{{ sort(notes) }}"}}]
  double:
    params: {n: ~}
    steps:
      - if: "{{ params.n < 0 }}"
        then: [{fail: negative, code: Negative}]
      - let: {result: "{{ params.n * 2 }}"}
`)
	s.database("stock").Exec(t, "create table stock (name text, count int)", "insert into stock values ('a', 1), ('b', 2), ('c', 3)")
	s.start("main", "--param", "least=2")
	s.run(0, "run", "--once")
	equal(t, s.read("out/log"), `{"notes":["DeliveryFailed","Negative"],"total":10}`)
}

func TestAWorkflowAnswersAnHTTPRequest(t *testing.T) {
	s := newFlows(t, `
workflows:
  greet:
    from: [{http: "/greet/{Name}", auth: none, reply: true}]
    steps:
      - wait: 1ms
      - reply: {greeting: "{{ body.word }}, {{ Name }}"}
`)
	equal(t, s.serve().post(200, "/greet/Zo%C3%AB", `{"word": "Hello \"you\""}`), `{"greeting":"Hello \"you\", Zoë"}`)
}

func TestAnEndlessLoopIsSuspendedAndStarvesNobody(t *testing.T) {
	s := newFlows(t, `
workflows:
  spin:
    params: {forever: true}
    steps:
      - while: "{{ params.forever }}"
        steps: [{let: {x: 1}}]
      - {send: log, body: done}
  again:
    steps: [{start: again}]
`)
	s.start("spin")
	s.start("spin", "--param", "forever=false")
	s.start("again")
	s.run(3, "run", "--once")
	equal(t, s.read("out/log"), "done")
	suspended := s.suspended()
	contains(t, suspended[0].Error, "more than 64 deep")
	contains(t, suspended[1].Error, "seems endless")
	s.run(0, "terminate", "--all")
	s.run(0, "run", "--once")
	equal(t, len(s.records("messages", "--state", "waiting")), 0)
}

func TestAWrongWorkflowIsRefusedWithItsLine(t *testing.T) {
	for step, want := range map[string]string{
		`sned: log`:                           `unknown step "sned"; did you mean "send"?`,
		`send: lg`:                            `no send port is named "lg"`,
		`{send: log, body: "{{ cuont }}"}`:    `unknown variable or property "cuont"; did you mean "count"?`,
		`{send: log, body: "{{ params.x }}"}`: `unknown variable or property "params"`,
		`{send: log, body: "{{ uiid() }}"}`:   `unknown function "uiid"; did you mean "uuid"?`,
		`{if: count > 1, then: [stop]}`:       `inside {{ }}`,
		`receive: Id == "1"`:                  "correlate",
		`call: nobody`:                        `no workflow is named "nobody"`,
		`wait: soon`:                          `"soon" is neither`,
	} {
		t.Run(step, func(t *testing.T) {
			_, complaint := newFlows(t, "workflows:\n  w:\n    steps:\n      - let: {count: 1}\n      - "+step).run(1, "check")
			contains(t, complaint, "more.yaml:5:", want)
		})
	}
}
