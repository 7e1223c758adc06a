package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// queueTest runs under a clock that only moves when the test sleeps.
type queueTest struct {
	*testing.T
	*Store
	q Queue
}

func onQueue(t *testing.T, q Queue, test func(queueTest)) {
	synctest.Test(t, func(t *testing.T) {
		q.Name, q.Lock, q.MaxDeliveries = "q", time.Minute, 2
		test(queueTest{t, openStore(t, t.TempDir()), q})
	})
}

func (t queueTest) send(body string, label Label) {
	commit(t.T, t.Store, func(u *Unit) { u.Enqueue(t.q, []Entry{{Label: label, Body: []byte(body)}}) })
}

// take receives, and checks the body and delivery count that come, or "nothing".
func (t queueTest) take(from From, want string) (lock string) {
	t.Helper()
	entry, err := t.Receive(t.Context(), t.q, from)
	must(t, err)
	got := "nothing"
	if entry != nil {
		got, lock = strings.TrimSpace(fmt.Sprintf("%s %d %s", entry.Body, entry.Deliveries, entry.Reason)), entry.Lock
	}
	if got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	return lock
}

func (t queueTest) accept(id *string) From {
	session, err := t.AcceptSession(t.Context(), t.q, id)
	must(t, err)
	return From{SessionLock: session.Lock}
}

func TestALapsedLockCountsADeliveryAndTooManyDeadLetter(t *testing.T) {
	onQueue(t, Queue{}, func(t queueTest) {
		t.send("a", Label{})
		t.send("b", Label{})
		lock := t.take(From{}, "a 1")
		time.Sleep(50 * time.Second)
		_, err := t.Renew(t.Context(), t.q, lock)
		must(t, err)
		time.Sleep(50 * time.Second)
		must(t, t.Complete(t.Context(), t.q, t.take(From{}, "b 1")))
		time.Sleep(11 * time.Second)
		if err := t.Complete(t.Context(), t.q, lock); !errors.Is(err, ErrLockLost) {
			t.Fatal(err)
		}
		t.take(From{}, "a 2")
		time.Sleep(time.Hour)
		t.take(From{}, "nothing")
		must(t, t.Abandon(t.Context(), t.q, t.take(From{Dead: true}, "a 3 MaxDeliveryCountExceeded")))
		_, err = t.Requeue(t.Context(), t.q, 10)
		must(t, err)
		t.take(From{}, "a 1")
	})
}

func TestExpiryDeadLettersButNotWhileLocked(t *testing.T) {
	for _, drop := range []bool{false, true} {
		onQueue(t, Queue{DropExpired: drop}, func(t queueTest) {
			t.send("locked", Label{Lifetime: time.Second})
			t.send("ready", Label{Lifetime: time.Second})
			lock := t.take(From{}, "locked 1")
			time.Sleep(2 * time.Second)
			must(t, t.Complete(t.Context(), t.q, lock))
			t.take(From{}, "nothing")
			t.take(From{Dead: true}, map[bool]string{false: "ready 1 TTLExpiredException", true: "nothing"}[drop])
		})
	}
}

func TestAScheduledEntryJoinsTheTailAndOnlyThenStartsToAge(t *testing.T) {
	onQueue(t, Queue{}, func(t queueTest) {
		t.send("scheduled", Label{Enqueued: time.Now().Add(time.Hour).UnixMicro(), Lifetime: time.Minute})
		t.take(From{}, "nothing")
		t.send("plain", Label{})
		time.Sleep(time.Hour + time.Second)
		t.take(From{}, "plain 1")
		t.take(From{}, "scheduled 1")
	})
}

func TestDuplicatesAreDroppedWithinTheWindow(t *testing.T) {
	onQueue(t, Queue{Duplicates: time.Minute}, func(t queueTest) {
		for _, body := range []string{"first", "repeat", "late"} {
			t.send(body, Label{ID: "same"})
			time.Sleep(40 * time.Second)
		}
		t.take(From{}, "first 1")
		t.take(From{}, "late 1")
	})
}

func TestClosingASessionCountsNoDeliveryButALapseDoes(t *testing.T) {
	onQueue(t, Queue{Sessions: true}, func(t queueTest) {
		t.send("gone", Label{Session: "expired", Lifetime: time.Second})
		t.send("z1", Label{Session: "z"})
		t.send("a1", Label{Session: "a"})
		time.Sleep(2 * time.Second)
		z := t.accept(nil)
		t.take(z, "z1 1")
		must(t, t.SetSessionState(t.Context(), t.q, z.SessionLock, []byte("kept")))
		must(t, t.CloseSession(t.Context(), t.q, z.SessionLock))
		t.take(t.accept(nil), "z1 1")
		t.take(t.accept(nil), "a1 1")
		time.Sleep(2 * time.Minute)
		z = t.accept(new("z"))
		t.take(z, "z1 2")
		if state, err := t.SessionState(t.Context(), t.q, z.SessionLock); string(state) != "kept" {
			t.Fatal(state, err)
		}
	})
}

func TestSessionsGiveEveryEntryOnceAndInOrder(t *testing.T) {
	s := openStore(t, t.TempDir())
	queues := 0
	rapid.Check(t, func(r *rapid.T) {
		queues++
		ctx, q := t.Context(), Queue{Name: fmt.Sprint(queues), Sessions: true, Lock: time.Hour, MaxDeliveries: 1000}
		model, sent := map[string][]string{}, 0
		serve := func(actions []string) bool {
			session, err := s.AcceptSession(ctx, q, nil)
			if must(r, err); session == nil {
				return false
			}
			for _, action := range actions {
				entry, err := s.Receive(ctx, q, From{SessionLock: session.Lock})
				if must(r, err); entry == nil {
					break
				}
				if string(entry.Body) != model[session.ID][0] {
					r.Fatalf("got %s, want the first of %v", entry.Body, model[session.ID])
				}
				if action == "leave" {
					break
				} else if action == "abandon" {
					must(r, s.Abandon(ctx, q, entry.Lock))
					continue
				}
				must(r, s.Complete(ctx, q, entry.Lock))
				model[session.ID] = model[session.ID][1:]
			}
			must(r, s.CloseSession(ctx, q, session.Lock))
			return true
		}
		for _, session := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", ""}), 0, 10).Draw(r, "turns") {
			if sent++; session == "" {
				serve(rapid.SliceOfN(rapid.SampledFrom([]string{"complete", "abandon", "leave"}), 0, 3).Draw(r, "actions"))
				continue
			}
			model[session] = append(model[session], fmt.Sprint(sent))
			commit(t, s, func(u *Unit) { u.Enqueue(q, []Entry{{Label: Label{Session: session}, Body: fmt.Append(nil, sent)}}) })
		}
		for serve(slices.Repeat([]string{"complete"}, 10)) {
		}
		if len(model["a"])+len(model["b"]) > 0 {
			r.Fatalf("never served: %v", model)
		}
	})
}
