package files_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/files"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/message"
)

func localPlace(t *testing.T) *place { return newPlace(t, "file:"+filepath.ToSlash(t.TempDir())) }

func (p *place) path(name string) string { return p.fs.(*vfs.Local).Path(p.folder + "/" + name) }

func (p *place) location(options string) *adaptertest.Location {
	return adaptertest.NewLocation(p.t, p.source(options))
}

func poll(t *testing.T, l *adaptertest.Location) adapter.Round {
	t.Helper()
	round, err := l.Poll()
	must(t, err)
	return round
}

func expectLeft(t *testing.T, round adapter.Round, name, reason string) adapter.Left {
	t.Helper()
	for _, left := range round.Left {
		if strings.Contains(left.Name, name) && strings.Contains(left.Reason, reason) {
			return left
		}
	}
	t.Fatalf("%s is not left because %q: %v", name, reason, round.Left)
	return adapter.Left{}
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

func TestMasksMatchWholeNamesInAnyCaseAndSayWhyAFileIsLeft(t *testing.T) {
	p := localPlace(t)
	for _, name := range []string{"a.XML", "b.xmlx", "c[1].xml", ".d.xml", "skip.xml", "e.xml.filepart", "e1.tmp", "sub/f.xml"} {
		p.put(name, name)
	}
	l := p.location(`mask: ["*.xml; e*", "E?.tmp"], exclude: SKIP.*`)
	round := l.Drain()
	equal(t, "taken", sorted(l.Bodies()), "a.XML", "c[1].xml", "e1.tmp")
	for name, reason := range map[string]string{"b.xmlx": "no mask", ".d.xml": "hidden", "skip.xml": "excluded", "filepart": "unfinished"} {
		expectLeft(t, round, name, reason)
	}
}

func TestEmptyFilesAreTakenUnlessTheyAreToBeLeft(t *testing.T) {
	p := localPlace(t)
	p.put("empty.txt", "")
	expectLeft(t, p.location("empty: leave").Drain(), "empty.txt", "empty")
	l := p.location("")
	l.Drain()
	equal(t, "taken", l.Bodies(), "")
}

func TestAFileIsTakenOnlyOnceItHasStoppedChanging(t *testing.T) {
	p := localPlace(t)
	l := p.location("settle: 50ms")
	for _, text := range []string{"half", "half and whole"} {
		p.put("a.txt", text)
		must(t, os.Chtimes(p.path("a.txt"), time.Time{}, time.Unix(1e9, 0))) // an old date proves nothing
		round := poll(t, l)
		if expectLeft(t, round, "a.txt", "settled"); !round.More {
			t.Error("run --once would not wait for it")
		}
		time.Sleep(round.Wait)
	}
	l.Drain()
	equal(t, "taken", l.Bodies(), "half and whole")
}

func TestAFileThatIsOpenForWritingWaits(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("the system does not tell")
	}
	p := localPlace(t)
	file, err := os.Create(p.path("slow.txt"))
	must(t, err)
	l := p.location("")
	for range 2 {
		_, err = file.WriteString("part")
		must(t, err)
		expectLeft(t, l.Drain(), "slow.txt", "open for writing")
	}
	equal(t, "names", p.names(), "slow.txt")
	must(t, file.Close())
	l.Drain()
	equal(t, "taken", l.Bodies(), "partpart")
}

// meddling does something to the folder just before or just after the arrivals are stored.
type meddling struct {
	*adaptertest.Inbox
	before, after func()
}

func (m meddling) Take(ctx context.Context, arrivals ...*adapter.Arrival) error {
	if m.before != nil {
		m.before()
	}
	if m.after != nil {
		defer m.after()
	}
	return m.Inbox.Take(ctx, arrivals...)
}

func TestAFileThatChangesDuringTheReadIsNeitherStoredNorRemoved(t *testing.T) {
	for _, options := range []string{"claim: true", "claim: false"} {
		p, large := localPlace(t), strings.Repeat("x", 2*adapter.SmallArrival)
		p.put("a.txt", large)
		l := p.location(options)
		round, err := l.Source.Poll(t.Context(), meddling{Inbox: l.Inbox, before: func() { p.put(p.names()[0], large+"more") }})
		must(t, err)
		expectLeft(t, round, "a.txt", "changed")
		equal(t, "taken", l.Bodies())
		l.Drain()
		equal(t, "taken", l.Bodies(), large+"more")
		equal(t, "its name", []string{l.Arrivals()[0].Name}, "a.txt")
	}
}

func TestAFileThatReplacesOneJustStoredIsNotRemovedWithIt(t *testing.T) {
	for _, options := range []string{"claim: true", "claim: false"} {
		p := localPlace(t)
		p.put("a.txt", "first")
		l := p.location(options)
		_, err := l.Source.Poll(t.Context(), meddling{Inbox: l.Inbox, after: func() { p.put("a.txt", "second") }})
		must(t, err)
		l.Drain()
		equal(t, "taken", l.Bodies(), "first", "second")
	}
}

func TestAFileOfTheSameSizeAndDateAsOneWithAReceiptIsToldByItsContent(t *testing.T) {
	p := localPlace(t)
	l := p.location("claim: false")
	l.Stop = &adaptertest.Stop{At: 3, Die: true} // after the removal, before the receipt ends
	for _, text := range []string{"one", "two"} {
		p.put("a.txt", text)
		must(t, os.Chtimes(p.path("a.txt"), time.Time{}, time.Unix(1e9, 0)))
		_, _ = l.Poll()
	}
	equal(t, "taken", l.Bodies(), "one", "two")
}

func TestTwoPollersOfOneFolderShareItsFiles(t *testing.T) {
	p := localPlace(t)
	var want []string
	for i := range 300 {
		want = append(want, fmt.Sprint(i))
		p.put(want[i], want[i])
	}
	one, two := p.location(""), p.location("")
	var both sync.WaitGroup
	both.Go(func() { one.Drain() })
	both.Go(func() { two.Drain() })
	both.Wait()
	equal(t, "taken", sorted(append(one.Bodies(), two.Bodies()...)), sorted(want)...)
}

func TestAnotherPollersClaimIsLeftAndReported(t *testing.T) {
	p := localPlace(t)
	p.put("a.txt", "a")
	first := p.location("")
	first.Stop = &adaptertest.Stop{At: 3, Die: true}
	_, _ = first.Poll()
	second := p.location("")
	expectLeft(t, second.Drain(), "a.txt", "another poller")
	first.Drain()
	equal(t, "taken", append(first.Bodies(), second.Bodies()...), "a")
}

func TestFilesLeftInPlaceAreRememberedOneByOne(t *testing.T) {
	p := localPlace(t)
	l := p.location("after: leave")
	for _, step := range [][2]string{{"a", "new"}, {"b", "old"}, {"b", "OLD"}, {"b", "OLD"}} {
		p.put("next.tmp", step[1])
		if step[0] == "b" {
			must(t, os.Chtimes(p.path("next.tmp"), time.Time{}, time.Unix(1e9, 0)))
		}
		time.Sleep(10 * time.Millisecond) // a tick of the file system's clock
		must(t, os.Rename(p.path("next.tmp"), p.path(step[0])))
		l.Drain()
		l.Restart()
		l.Drain()
	}
	equal(t, "taken", l.Bodies(), "new", "old", "OLD")
	must(t, os.Remove(p.path("a")))
	l.Drain()
	if receipts, _ := l.Receipts(t.Context()); len(receipts) != 1 {
		t.Errorf("receipts: %v", receipts)
	}
}

func TestMarkersReleaseTheirFilesAndGoWithThem(t *testing.T) {
	p := localPlace(t)
	for _, name := range []string{"a.csv", "a.csv.DONE", "b.csv", "b.xml", "b.done", "c.csv"} {
		p.put(name, name)
	}
	l := p.location("marker: .done")
	expectLeft(t, l.Drain(), "c.csv", "marker")
	equal(t, "taken", sorted(l.Bodies()), "a.csv", "b.csv", "b.xml")
	equal(t, "left", p.names(), "c.csv")
}

func TestSubfoldersAreWalkedAndArchivedWithoutOverwriting(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, connection string) {
		p := newPlace(t, connection)
		l := p.location(fmt.Sprintf("subfolders: true, archive: %q", p.folder+"/done"))
		for _, text := range []string{"one", "two"} {
			p.put("x/y/é 50%.txt", text)
			l.Drain()
			l.Drain()
		}
		equal(t, "taken", l.Bodies(), "one", "two")
		if name, _ := l.Arrivals()[0].Properties.Get(message.ReceivedFileName); !strings.HasSuffix(filepath.ToSlash(name.Text), p.folder+"/x/y/é 50%.txt") {
			t.Errorf("received as %q", name.Text)
		}
		p.folder += "/done/x/y"
		equal(t, "archived", sorted(p.lines()), "one", "two")
	})
}

func TestOddFilesAndAVanishedFolderStopNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the names are Linux's")
	}
	p := localPlace(t)
	l := p.location("")
	must(t, os.Remove(p.path("")))
	l.Drain()
	secret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, []byte("secret"), 0o600))
	must(t, os.Symlink(secret, p.path("link.txt"))) // so the folder was made again
	p.put(strings.Repeat("n", 255), "long")
	p.put("latin\xe9\n.txt", "bytes")
	expectLeft(t, l.Drain(), "link.txt", "not a plain file")
	equal(t, "taken", sorted(l.Bodies()), "bytes", "long")
	equal(t, "left", p.names(), "link.txt")
}

func TestNotificationsAreOnlyAHint(t *testing.T) {
	p := localPlace(t)
	watched, plain := p.location("mask: a"), p.location("mask: b, notify: false")
	changed, silent := watched.Source.(adapter.Waker).Changed(), plain.Source.(adapter.Waker).Changed()
	poll(t, watched)
	if wait := poll(t, plain).Wait; wait != time.Second {
		t.Errorf("without notifications the next look is in %s", wait)
	}
	p.put("b", "b")
	p.put("a", "a")
	select {
	case <-changed:
	case <-silent:
		t.Fatal("woken although notifications are off")
	case <-time.After(20 * time.Second):
		t.Fatal("not woken")
	}
	poll(t, plain)
	equal(t, "taken", plain.Bodies(), "b")
}

func TestWrongSettingsAreRefused(t *testing.T) {
	for entry, want := range map[string]string{
		"{files: in/*.txt}": "mask", "{files: in, mask: a/b}": "not folders", "{files: in, after: move}": "archive",
		"{files: in, archive: ./in}": "differ", "{files: in, connection: dbb}": `did you mean "db"`, "{files: in, connection: db}": "sqlite",
		"{files: .}": "own files", "{files: .., subfolders: true}": "own files",
		"{file: out/}": "file name", "{file: 'out/%Nope%.xml'}": "%Nope% is not a macro",
	} {
		var err error
		setup := adaptertest.Setup{Connections: "db: sqlite:a.db", Kind: &files.Source{}, Entry: entry}
		if strings.HasPrefix(entry, "{file:") {
			setup.Kind = &files.Destination{}
			_, err = setup.Settings(t).(*files.Destination).Build(setup.Env(t))
		} else {
			_, err = setup.Settings(t).(*files.Source).Build(setup.Env(t))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", entry, err)
		}
	}
}
