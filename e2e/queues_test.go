package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

const queuesYAML = `
queues:
  plain: {max_deliveries: 2, duplicates: 1h, max_size: 1KiB, send_token: to-send, receive_token: to-receive}
  ordered: {sessions: true, send_token: to-send, receive_token: to-receive}
receive:
  dead:
    from: [{queue: plain, dead_letters: true}]
send:
  graveyard:
    filter: BTS.ReceivePortName == "dead"
    to: {file: "dead/{{ SBMessaging.DeadLetterReason }}"}
`

var sending, receiving = []string{"Authorization", "Bearer to-send"}, []string{"Authorization", "Bearer to-receive"}

func (s *server) want(status int, method, path string) (string, http.Header) {
	s.Helper()
	got, answer, header := s.call(method, path, "", receiving...)
	if got != status {
		s.Fatalf("%s %s: %d %s, want %d", method, path, got, answer, status)
	}
	return answer, header
}

func TestProgramsUseAQueueOverHTTP(t *testing.T) {
	t.Parallel()
	s := newSite(t, queuesYAML).serve()
	s.post(401, "/queues/plain/messages", "a", receiving...)
	s.post(401, "/queues/plain/messages/head", "", sending...)
	contains(t, s.post(413, "/queues/plain/messages", strings.Repeat("x", 2000), sending...), "2000 bytes", "at most 1024")
	s.want(204, "POST", "/queues/plain/messages/head")

	polled := make(chan string)
	go func() {
		_, body, header := s.call("POST", "/queues/plain/messages/head?wait=1m", "", receiving...)
		polled <- body + " " + header.Get("Lock-Token")
	}()
	labelled := append([]string{"Message-Id", "m1", "Properties", `{"a":"b"}`}, sending...)
	contains(t, s.post(201, "/queues/plain/messages", "first", labelled...), `"duplicate":false`)
	contains(t, s.post(201, "/queues/plain/messages", "again", labelled...), `"duplicate":true`)
	body, lock, _ := strings.Cut(<-polled, " ")
	equal(t, body, "first")

	s.want(200, "POST", "/queues/plain/locks/"+lock+"/renew")
	s.want(204, "POST", "/queues/plain/locks/"+lock+"/abandon")
	answer, _ := s.want(410, "DELETE", "/queues/plain/locks/"+lock)
	contains(t, answer, "lapsed")
	_, header := s.want(200, "POST", "/queues/plain/messages/head")
	equal(t, []string{header.Get("Delivery-Count"), header.Get("Properties")}, []string{"2", `{"a":"b"}`})
	s.want(204, "POST", "/queues/plain/locks/"+header.Get("Lock-Token")+"/abandon")
	s.await("the dead letter", func() bool { return s.read("dead/MaxDeliveryCountExceeded") == "first" })
}

func TestSessionsOverHTTP(t *testing.T) {
	t.Parallel()
	s := newSite(t, queuesYAML).serve()
	contains(t, s.post(400, "/queues/ordered/messages", "x", sending...), "needs a session id")
	for _, m := range []string{"b/1", "a", "b/1"} {
		s.post(201, "/queues/ordered/messages", "for "+m, append([]string{"Session-Id", m}, sending...)...)
	}
	s.want(400, "POST", "/queues/ordered/messages/head")
	var accepted struct{ Session, Lock string }
	answer, _ := s.want(200, "POST", "/queues/ordered/sessions")
	equal(t, json.Unmarshal([]byte(answer), &accepted), nil)
	equal(t, accepted.Session, "b/1")
	s.want(409, "POST", "/queues/ordered/sessions?id=b/1")
	for range 2 {
		body, header := s.want(200, "POST", "/queues/ordered/messages/head?session="+accepted.Lock)
		equal(t, body, "for b/1")
		s.want(204, "DELETE", "/queues/ordered/locks/"+header.Get("Lock-Token"))
	}
	s.want(204, "POST", "/queues/ordered/messages/head?session="+accepted.Lock)
	s.call("PUT", "/queues/ordered/sessions/"+accepted.Lock+"/state", "seen 2", receiving...)
	state, _ := s.want(200, "GET", "/queues/ordered/sessions/"+accepted.Lock+"/state")
	equal(t, state, "seen 2")
	s.want(204, "DELETE", "/queues/ordered/sessions/"+accepted.Lock)
	s.want(410, "POST", "/queues/ordered/sessions/"+accepted.Lock+"/renew")
}

func TestQueueCommandsWorkWithoutAServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, queuesYAML)
	s.run(1, "queue", "send", "ordered", "no session")
	s.run(0, "queue", "send", "ordered", "one", "--session", "s")
	s.run(0, "queue", "send", "ordered", "later", "--session", "s", "--delay", "1d")
	equal(t, s.records("status")[1].Waiting, 2)
	equal(t, s.records("queue", "receive", "ordered")[0].Body, "one")
	equal(t, len(s.records("queue", "receive", "ordered")), 0)

	s.run(0, "queue", "send", "plain", "stale", "--ttl", "1us")
	equal(t, s.records("queue", "peek", "plain", "--dead")[0].Body, "stale")
}
