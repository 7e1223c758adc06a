package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"trestle/internal/testserver"
)

func TestEachLoopCountsItsOwnRounds(t *testing.T) {
	s := newFlows(t, `
workflows:
  grid:
    steps:
      - let: {i: 0, cells: 0}
      - while: "{{ i < 10 }}"
        limit: 10
        steps:
          - let: {j: 0, i: "{{ i + 1 }}"}
          - while: "{{ j < 10 }}"
            limit: 10
            steps: [{let: {j: "{{ j + 1 }}", cells: "{{ cells + 1 }}"}}]
      - {send: log, body: "{{ cells }}"}
  endless:
    steps:
      - while: "true"
        limit: 10
        steps:
          - let: {j: 0}
          - while: "{{ j < 3 }}"
            steps: [{let: {j: "{{ j + 1 }}"}}]
`)
	s.start("grid")
	s.start("endless")
	s.run(3, "run", "--once")
	equal(t, s.read("out/log"), "100")
	contains(t, s.suspended()[0].Error, "loop at more.yaml:16", "10 times")
}

func TestACompensationSeesTheVariablesThatItsTryEndedWith(t *testing.T) {
	s := newFlows(t, `
workflows:
  trip:
    steps:
      - let: {i: 0, undone: 0}
      - try:
          - while: "{{ i < 100 }}"
            steps:
              - let: {booking: "{{ repeat('x', 3000) }}{{ i }}"}
              - try: [{send: log, body: "", reply: true}]
                compensate:
                  - {send: log, body: "{{ i }}={{ trimPrefix(booking, repeat('x', 3000)) }};", reply: true}
                  - let: {undone: "{{ undone + 1 }}"}
              - let: {i: "{{ i + 1 }}"}
          - fail: full
        catch:
          - try: [{fail: another}]
            catch: []
          - {send: log, body: "{{ undone }} {{ error.message }}"}
`)
	s.start("trip")
	s.run(0, "run", "--once")
	want := ""
	for i := 99; i >= 0; i-- {
		want += fmt.Sprintf("%d=%d;", i, i)
	}
	equal(t, s.read("out/log"), want+"100 full")
}

func TestAStepIsToldWhenWhatItWaitsOnWillNeverAnswer(t *testing.T) {
	s := newFlows(t, `
send:
  nowhere:
    to: {file: "out/{{ Id }}"}
workflows:
  sender:
    steps: [{send: nowhere, reply: true}]
  caller:
    steps:
      - try: [{call: counter, params: {n: many}}]
        catch: [{send: log, body: "{{ error.message }}"}]
  counter:
    params: {n: 1}
    steps: [stop]
`)
	id := s.start("sender")
	s.start("caller")
	s.run(3, "run", "--once")
	equal(t, s.read("out/log"), `the parameter n takes a number, not "many"`)
	s.run(0, "terminate", "--all")
	s.run(3, "run", "--once")
	equal(t, s.suspended()[0].ID, id)
	contains(t, s.suspended()[0].Error, "send nowhere", "terminated")
}

func TestInstancesFinishAfterTheirWorkflowIsRemoved(t *testing.T) {
	s := newFlows(t, `
workflows:
  pairs:
    filter: BTS.MessageType == "Order"
    correlate: [Id]
    steps: [{receive: BTS.MessageType == "Approval"}, {send: log, body: "{{ Id }}"}]
`)
	s.write("in/1.xml", `<Order id="a"/>`)
	s.run(0, "run", "--once")
	s.start("pairs")
	s.write("more.yaml", "workflows: {}")
	s.write("in/2.xml", `<Approval id="a"/>`)
	s.run(3, "run", "--once")
	equal(t, s.read("out/log"), "a")
	contains(t, s.suspended()[0].Error, "workflow pairs is no longer in the application")
}

func TestWaitingRecordsDoNotEachStoreTheirFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
receive:
  in: {from: [{files: in, settle: 0s}], steps: [{decode: json}]}
workflows:
  hold: {filter: BTS.ReceivePortName == "in", steps: [{wait: 1h}]}
`)
	var lines strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); lines.Len() < 60_000; {
		fmt.Fprintf(&lines, "{\"n\":\"%d\"}\n", random.Uint64())
	}
	s.write("in/a.json", lines.String())
	s.run(0, "run", "--once")
	paths, _ := filepath.Glob(filepath.Join(s.dir, ".trestle", "*"))
	size := int64(0)
	for _, path := range paths {
		info, err := os.Stat(path)
		testserver.Must(t, err)
		size += info.Size()
	}
	if size > 10<<20 {
		t.Fatalf("the store has %d bytes", size)
	}
}

func TestCollectedFilesStayApart(t *testing.T) {
	for name, c := range map[string]struct{ first, second, want string }{
		"xml":  {`<?xml version="1.0"?><a/>`, "<b/>", "<Batch><a/><b/></Batch>"},
		"text": {"1,2", "3,4\n", "1,2\n3,4\n"},
		"json": {"{}", "[]", "{}\n[]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFlows(t, `
workflows:
  join: {from: [{files: raw, settle: 0s}], correlate: [], steps: [{collect: 2}, {send: log}]}
`)
			s.write("raw/1", c.first)
			s.write("raw/2", c.second)
			s.run(0, "run", "--once")
			equal(t, s.read("out/log"), c.want)
		})
	}
}

func TestResumingRecordsDoesNotRepeatAShortOneBetweenThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
receive:
  in: {from: [{files: in, settle: 0s}], steps: [{decode: s.xsd}, {promote: {N: "string(/*)"}}]}
send:
  log: {filter: len(N) == 1, steps: [{encode: s.xsd}], to: {file: out/log, mode: append}}
`)
	s.write("in/a.csv", "77\n5\n88\n")
	s.run(0, "infer", "in/a.csv", "-o", "s.xsd", "--no-header", "--layout", "delimited", "--delimiter", ",")
	s.run(3, "run", "--once")
	s.edit("trestle.yaml", "== 1", "> 0")
	s.run(0, "resume", "--all")
	s.run(0, "run", "--once")
	equal(t, strings.Fields(s.read("out/log")), []string{"5", "77", "88"})
}

func TestTheJobsOfEndedBranchesAreCalledOff(t *testing.T) {
	s := newFlows(t, `
workflows:
  tidy:
    steps:
      - try:
          - parallel:
              - steps: [{delete: keep.txt}]
              - steps: [{fail: stop}]
        catch: []
      - list: .
`)
	s.write("keep.txt", "kept")
	s.start("tidy")
	s.run(0, "run", "--once")
	equal(t, s.read("keep.txt"), "kept")
}

func TestSecretsStayOutOfAHistory(t *testing.T) {
	s := newFlows(t, `
workflows:
  leak:
    steps: [{let: {header: "Bearer ${API_KEY}"}}, {fail: "refused {{ header }} for ${REGION}"}]
`)
	s.env = append(s.env, "API_KEY=planted-secret", "REGION=north")
	id := s.start("leak")
	_, log := s.run(3, "run", "--once")
	shown, _ := s.run(0, "show", id)
	contains(t, shown, "refused Bearer *** for north")
	equal(t, strings.Contains(log+shown, "planted-secret"), false)
}

func TestAQueueThatIsGivenSessionsStrandsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "queues: {jobs: {}}")
	s.run(0, "queue", "send", "jobs", "sorted", "--session", "s1")
	s.run(0, "queue", "send", "jobs", "stray")
	s.edit("trestle.yaml", "{}", "{sessions: true}")
	equal(t, s.records("queue", "receive", "jobs")[0].Body, "sorted")
	equal(t, s.records("queue", "peek", "jobs", "--dead")[0].Body, "stray")
}

func TestOfLargeRequestsWithOneKeyOneIsStoredAndTheOthersAreDuplicates(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
receive: {in: {from: [{http: /in, auth: none}]}}
send: {out: {filter: "true", to: {file: "out/{{ BTS.MessageID }}"}}}
`)
	running, body := s.serve(), strings.Repeat("x", 3<<20)
	var requests sync.WaitGroup
	statuses := make([]int, 4)
	for i := range statuses {
		requests.Go(func() { statuses[i], _, _ = running.call(http.MethodPost, "/in", body, "Idempotency-Key", "k") })
	}
	requests.Wait()
	equal(t, statuses, []int{202, 202, 202, 202})
	equal(t, len(s.records("messages")), 1)
}

func TestALongConvoyIsStoredOnceAndKeepsItsOrder(t *testing.T) {
	s := newFlows(t, `
receive:
  rows: {from: [{files: rows, settle: 0s}], steps: [{decode: json}, {set: {K: "{{ body.k }}", N: "{{ body.n }}"}}]}
workflows:
  batches:
    filter: BTS.ReceivePortName == "rows"
    correlate: [K]
    steps:
      - {collect: 100, as: all}
      - foreach: "{{ all }}"
        steps: [{send: log, body: "{{ K }}:{{ N }} "}]
      - {send: log, body: "", reply: true}
`)
	var rows strings.Builder
	want, got := map[string][]string{}, map[string][]string{}
	for n := range 6000 {
		key := []string{"a", "a", "a", "a", "b", "c"}[n%6]
		fmt.Fprintf(&rows, "{\"k\":%q,\"n\":%d}\n", key, n)
		want[key] = append(want[key], fmt.Sprint(n))
	}
	s.write("rows/a.json", rows.String())
	s.run(0, "run", "--once")
	for entry := range strings.FieldsSeq(s.read("out/log")) {
		key, n, _ := strings.Cut(entry, ":")
		got[key] = append(got[key], n)
	}
	equal(t, got, want)
	equal(t, len(s.records("messages", "--state", "waiting")), 0)
	if stored := len(s.records("messages", "--port", "batches")); stored > 6200 {
		t.Fatalf("6,000 messages were stored as %d", stored)
	}
}
