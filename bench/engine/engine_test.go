//go:build linux

// Package engine measures the binary on large files, workflows and queues. Run it from the repository's root with:
//
//	go test ./bench/engine -bench . -benchtime 1x
//
// A figure that misses its target fails the benchmark.
package engine

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"trestle/bench/measure"
	"trestle/internal/testserver"
)

var must = testserver.Must

// site is an application's folder with the binary to run in it.
type site struct {
	*testing.B
	dir, binary, url string
}

func newSite(b *testing.B, yaml string) *site {
	dir, command := measure.Application(b, yaml)
	return &site{B: b, dir: dir, binary: command.Path}
}

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), s.binary, args...)
	command.Dir = s.dir
	return command
}

// claimsSite is the claims example, with another trestle.yaml if one is given.
func claimsSite(b *testing.B, yaml string, count int) *site {
	s := newSite(b, "")
	must(b, errors.Join(os.Remove(filepath.Join(s.dir, "trestle.yaml")), s.command("init", "claims").Run()))
	if yaml != "" {
		must(b, os.WriteFile(filepath.Join(s.dir, "trestle.yaml"), []byte(yaml), 0o600))
	}
	s.drop(count, func(n int) string {
		return fmt.Sprintf("C-%d,\"Member, %d\",%s,2026%02d%02d,%d.%02d\r\n", n, n*7919%100_003, []string{"DEN", "INP", "RX"}[n%3], 1+n%12, 1+n%28, n%9973, n%100)
	})
	return s
}

// drop writes a settled file of lines.
func (s *site) drop(count int, line func(n int) string) {
	path := filepath.Join(s.dir, "drop", "data.txt")
	must(s, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	must(s, err)
	out := bufio.NewWriter(file)
	for n := range count {
		_, _ = out.WriteString(line(n)) // Flush reports it
	}
	must(s, errors.Join(out.Flush(), file.Sync(), file.Close()))
	time.Sleep(time.Second)
}

func (s *site) drain() (time.Duration, float64) {
	return measure.RunToEnd(s.B, s.command("run", "--once"))
}

func (s *site) serve() *os.Process {
	listen := "127.0.0.1:" + testserver.FreePort(s)
	server := s.command("run", "--listen", listen, "--console", "127.0.0.1:"+testserver.FreePort(s))
	must(s, server.Start())
	s.Cleanup(func() { _ = server.Wait() }) // the context has ended it
	for s.url = "http://" + listen; ; time.Sleep(10 * time.Millisecond) {
		if response, err := http.Get(s.url); err == nil {
			must(s, response.Body.Close())
			return server.Process
		}
	}
}

func (s *site) call(method, path, body string) ([]byte, http.Header) {
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	must(s, err)
	request.Header.Set("Authorization", "Bearer token")
	response, err := http.DefaultClient.Do(request)
	must(s, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if must(s, err); response.StatusCode > http.StatusNoContent {
		s.Fatalf("%s %s: %s %s", method, path, response.Status, answer)
	}
	return answer, response.Header
}

// times returns how long each of some calls took, shortest first.
func times(count int, call func(n int)) (all []time.Duration) {
	for n := range count {
		begun := time.Now()
		call(n)
		all = append(all, time.Since(begun))
	}
	slices.Sort(all)
	return all
}

func BenchmarkTenTimesTheClaims(b *testing.B) {
	run := func(count int) (time.Duration, float64) {
		s := claimsSite(b, "", count)
		yaml, err := os.ReadFile(filepath.Join(s.dir, "trestle.yaml"))
		must(b, err)
		// Waiting for the file to settle would flatter the ratio.
		must(b, os.WriteFile(filepath.Join(s.dir, "trestle.yaml"), bytes.Replace(yaml, []byte("  mask:"), []byte("  settle: 0s\n        mask:"), 1), 0o600))
		took, peak := s.drain()
		db, err := sql.Open("sqlite", filepath.Join(s.dir, "warehouse.db"))
		must(b, err)
		var rows int
		if must(b, errors.Join(db.QueryRow("select count(*) from claims").Scan(&rows), db.Close())); rows != count {
			b.Fatalf("%d rows of %d", rows, count)
		}
		return took, peak
	}
	small, _ := run(500_000)
	large, peak := run(5_000_000)
	b.ReportMetric(5e6/large.Seconds(), "claims/s")
	measure.Report(b, large.Seconds()/small.Seconds(), "x-time", large <= 11*small)
	measure.Report(b, peak, "MiB", peak < 150)
}

func BenchmarkWorkflowBesidePorts(b *testing.B) {
	const count, receive = 1_000_000, `
receive: {in: {from: {files: drop, settle: 0s}, steps: [{decode: schemas/Claim.xsd}, {set: {ClaimTypeDescription: any}}]}}
`
	run := func(yaml string) time.Duration {
		s := claimsSite(b, receive+yaml, count)
		took, _ := s.drain()
		lines, err := os.ReadFile(filepath.Join(s.dir, "out"))
		if must(b, err); bytes.Count(lines, []byte("claim_id")) != count {
			b.Fatal("claims are missing")
		}
		return took
	}
	ports := run(`
send: {out: {filter: BTS.ReceivePortName == "in", steps: [{map: maps/claim-row.yaml}, {encode: json}], to: {file: out, mode: append}}}`)
	workflow := run(`
workflows: {w: {filter: BTS.ReceivePortName == "in", steps: [{map: maps/claim-row.yaml}, {send: out}]}}
send: {out: {steps: [{encode: json}], to: {file: out, mode: append}}}`)
	b.ReportMetric(count/workflow.Seconds(), "instances/s")
	measure.Report(b, ports.Seconds()/workflow.Seconds(), "x-ports", workflow <= 2*ports)
}

// slack is how much slower a large store may measure than a small one, and still count as being as fast.
const slack = 1.25

func BenchmarkWaitingInstances(b *testing.B) {
	run := func(count int) (wake time.Duration, peak float64) {
		s := newSite(b, `
receive:
  orders: {from: {files: drop, settle: 0s}, steps: [{decode: json, root: Order}, {promote: {Id: /*/id}}]}
  approvals: {from: {http: "/approve/{Id}", token: token, reply: true}}
workflows:
  approve:
    filter: BTS.ReceivePortName == "orders"
    correlate: [Id]
    steps: [{keep: order}, {receive: BTS.ReceivePortName == "approvals", timeout: 7d}, {reply: "approved {{ order.Id }}"}]
`)
		s.drop(count, func(n int) string { return fmt.Sprintf(`{"id":"o%d","item":"bolt"}`+"\n", n) })
		_, filling := s.drain()
		server := s.serve()
		all := times(1000, func(n int) {
			id := fmt.Sprint("o", n*7919%1000*(count/1000))
			if answer, _ := s.call("POST", "/approve/"+id, "yes"); string(answer) != "approved "+id {
				b.Fatal(string(answer))
			}
		})
		_, serving := measure.Usage(server)
		return all[len(all)/2], max(filling, serving)
	}
	few, _ := run(1000)
	many, peak := run(1_000_000)
	b.ReportMetric(many.Seconds()*1000, "ms/wake")
	measure.Report(b, many.Seconds()/few.Seconds(), "x-few", many.Seconds() < slack*few.Seconds())
	measure.Report(b, peak, "MiB", peak < 150)
}

func BenchmarkFullQueue(b *testing.B) {
	run := func(count, sessions int) time.Duration {
		s := newSite(b, `
queues: {q: {sessions: true, receive_token: token}}
receive: {in: {from: {files: drop, settle: 0s}, steps: [{decode: json, root: Row}, {promote: {Session: /*/session}}]}}
send: {q: {filter: BTS.ReceivePortName == "in", steps: [{encode: json}], to: {queue: q, session: "{{ Session }}"}}}
`)
		s.drop(count, func(n int) string { return fmt.Sprintf(`{"session":"s%d","n":"%d"}`+"\n", n%sessions, n) })
		s.drain()
		s.serve()
		all := times(1000, func(n int) {
			var session struct{ Lock string }
			answer, _ := s.call("POST", "/queues/q/sessions", "")
			must(b, json.Unmarshal(answer, &session))
			body, header := s.call("POST", "/queues/q/messages/head?session="+session.Lock, "")
			if !bytes.Contains(body, fmt.Appendf(nil, `"n":"%d"`, n)) {
				b.Fatalf("message %d is %s", n, body)
			}
			s.call("DELETE", "/queues/q/locks/"+header.Get("Lock-Token"), "")
			s.call("DELETE", "/queues/q/sessions/"+session.Lock, "")
		})
		return all[len(all)/2]
	}
	few, many := run(1000, 10), run(1_000_000, 10_000)
	b.ReportMetric(many.Seconds()*1000, "ms/cycle")
	measure.Report(b, many.Seconds()/few.Seconds(), "x-few", many.Seconds() < slack*few.Seconds())
}
