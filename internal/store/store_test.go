package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"trestle/internal/message"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t testing.TB, dir string) *Store {
	s, err := Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func commit(t testing.TB, s *Store, fill func(*Unit)) {
	t.Helper()
	unit := s.NewUnit()
	fill(unit)
	must(t, s.Commit(t.Context(), unit))
}

// addBatch stores a batch of one message, which has the property Key.
func addBatch(t *testing.T, s *Store, key string, body message.Body, more func(*Unit, int64)) int64 {
	batch := message.NewBatch(s.NewID(), "receive/in")
	m := message.New(&message.Source{Body: body})
	m.Set("Key", message.TextValue(key))
	batch.Add(m)
	commit(t, s, func(u *Unit) {
		u.AddBatch(batch)
		u.AddEvent(batch.ID, Event{Kind: EventDelivered, Detail: key, Members: message.Members{1}})
		if more != nil {
			more(u, batch.ID)
		}
	})
	return batch.ID
}

func count(t *testing.T, s *Store, table string) int {
	n, err := one(t.Context(), s, single[int], "select count(*) from "+table)
	must(t, err)
	return n
}

func TestAUnitThatConflictsChangesNothing(t *testing.T) {
	s := openStore(t, t.TempDir())
	unit := s.NewUnit()
	unit.PutReceipt("here", Receipt{Key: "a"})
	unit.ConsumeWork(Work{Port: "gone"})
	if err := s.Commit(t.Context(), unit); !errors.Is(err, ErrConflict) || count(t, s, "receipts") != 0 {
		t.Fatal(err)
	}
}

func TestAWriterWhoseLeaseWasTakenCommitsNothing(t *testing.T) {
	dir := t.TempDir()
	first, second := openStore(t, dir), openStore(t, dir)
	must(t, first.Acquire(t.Context()))
	if err := second.Acquire(t.Context()); err == nil || !second.Running() {
		t.Fatal("two servers share the store")
	}
	must(t, first.lock.Unlock())
	must(t, second.Acquire(t.Context()))
	unit := first.NewUnit()
	unit.Nudge()
	if err := first.Commit(t.Context(), unit); !errors.Is(err, ErrFenced) {
		t.Fatal(err)
	}
}

func TestAStoreOfANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	commit(t, openStore(t, dir), func(u *Unit) { u.exec("insert into goose_db_version (version_id, is_applied) values (999, true)") })
	if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "use a newer one") {
		t.Fatal(err)
	}
}

func TestABodyReadsBackWholeOrNotAtAll(t *testing.T) {
	s := openStore(t, t.TempDir())
	for _, size := range []int{0, 1, chunkSize, 2*chunkSize + 7} {
		data := bytes.Repeat([]byte("0123456789"), size)[:size]
		unit := s.NewUnit()
		body, err := s.WriteBody(t.Context(), unit, bytes.NewReader(data))
		must(t, errors.Join(err, s.Commit(t.Context(), unit)))
		must(t, iotest.TestReader(body.Open(), data))
	}
	before := count(t, s, "chunks")
	cut := io.MultiReader(bytes.NewReader(make([]byte, 2*chunkSize+1)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := s.WriteBody(t.Context(), s.NewUnit(), cut); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	_, err := s.Purge(t.Context(), time.Time{})
	if must(t, err); count(t, s, "chunks") != before {
		t.Fatal("the chunks of a body that was cut off remain")
	}
}

func TestDamageIsFoundByChecksumAndConfined(t *testing.T) {
	s := openStore(t, t.TempDir())
	damaged, sound := addBatch(t, s, "a", message.Body{}, nil), addBatch(t, s, "b", message.Body{}, nil)
	data, err := one(t.Context(), s, single[[]byte], "select data from batches where id = ?", damaged)
	must(t, err)
	data[len(data)/2] ^= 1
	commit(t, s, func(u *Unit) { u.exec("update batches set data = ? where id = ?", data, damaged) })
	if _, err := s.Batch(t.Context(), damaged); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
	_, err = s.Batch(t.Context(), sound)
	must(t, err)
}

func TestIDsTrailsAndSearchSurviveMerging(t *testing.T) {
	s := openStore(t, t.TempDir())
	ids := map[int64]string{}
	for n := range 150 {
		ids[addBatch(t, s, fmt.Sprint("key", n), message.Body{}, func(u *Unit, id int64) {
			if n == 70 {
				u.Suspend(Suspension{Batch: id, Port: "send/out"})
			}
		})] = fmt.Sprint("key", n)
	}
	found := func(key string) (batches int) {
		for _, err := range s.Search(t.Context(), AmongAll, [][]message.Value{{message.TextValue(key)}}) {
			must(t, err)
			batches++
		}
		return batches
	}
	if opened := found("key7"); opened < 1 || opened > 3 {
		t.Fatalf("the summaries let %d batches through", opened)
	}
	_, err := s.Merge(t.Context(), 0)
	if must(t, err); count(t, s, "batches") != 1 || count(t, s, "segments") != 1 || found("key7") < 149 {
		t.Fatal("the finished batches were not merged")
	}
	for id, key := range ids {
		tracked, err := s.Track(t.Context(), id)
		must(t, err)
		if value, _ := tracked.Batch.Messages[0].Get("Key"); value.Text != key || tracked.Events[0].Detail != key {
			t.Fatalf("%s came back as %v", key, tracked)
		}
	}
}

func TestRetentionSparesWhatIsUnfinishedAndItsOriginal(t *testing.T) {
	s := openStore(t, t.TempDir())
	stored := func() message.Body {
		unit := s.NewUnit()
		body, err := s.WriteBody(t.Context(), unit, strings.NewReader("original"))
		must(t, err)
		unit.AddOriginal(&Original{ID: body.Original(), Source: &message.Source{}}, Done)
		must(t, s.Commit(t.Context(), unit))
		return message.StoredBody(body)
	}
	addBatch(t, s, "finished", stored(), nil)
	spared := []int64{
		addBatch(t, s, "waiting", stored(), func(u *Unit, id int64) { u.AddWork(Work{Batch: id, Members: message.Members{1}}) }),
		addBatch(t, s, "suspended", stored(), func(u *Unit, id int64) { u.Suspend(Suspension{Batch: id}) }),
		addBatch(t, s, "instance", stored(), func(u *Unit, id int64) { u.AddInstance(&Instance{InstanceKey: InstanceKey{Batch: id}}) }),
	}
	for more := true; more; {
		var err error
		more, err = s.Purge(t.Context(), time.Now().Add(time.Hour))
		must(t, err)
	}
	if count(t, s, "batches") != 3 || count(t, s, "chunks") != 3 || count(t, s, "events") != 3 {
		t.Fatal("finished work remains")
	}
	for _, id := range spared {
		batch, err := s.Batch(t.Context(), id)
		must(t, err)
		must(t, iotest.TestReader(batch.Messages[0].Body.Open(), []byte("original")))
	}
}

func TestATimerIsNotDueBeforeTheMessagesThatWerePublishedEarlier(t *testing.T) {
	s := openStore(t, t.TempDir())
	wake := time.Now().Add(-time.Minute)
	commit(t, s, func(u *Unit) {
		u.AddInstance(&Instance{InstanceKey: InstanceKey{Workflow: "w"}, Wake: wake.UnixMicro()})
	})
	for reached, want := range map[int64]int{idAt(wake.Add(-time.Second)): 0, idAt(wake.Add(time.Second)): 1, 0: 1} {
		due, _, err := s.DueInstances(t.Context(), "w", reached, 10)
		if must(t, err); len(due) != want {
			t.Errorf("with the backlog at %d, %d are due, want %d", reached, len(due), want)
		}
	}
}
