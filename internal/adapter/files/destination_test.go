package files_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/fault"
	"trestle/internal/message"
)

func (p *place) port(name, options string) *adaptertest.Port {
	return adaptertest.NewPort(p.t, p.destination(name, options))
}

func expectFault(t *testing.T, err error, class fault.Class, words string) {
	t.Helper()
	if err == nil || fault.Of(err) != class || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v of class %d, want %q of class %d", err, fault.Of(err), words, class)
	}
}

func TestMacrosAreSpeltAsInBizTalk(t *testing.T) {
	for template, pattern := range map[string]string{
		"%MessageId%.xml": `\{[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}\}\.xml`, "%SourceFileName%.json": `50%time%\.txt\.json`,
		"%datetime%": `\d{4}-\d\d-\d\dT\d{6}`, "%datetime_bts2000%": `\d{15}`, "%time%": `\d{6}`, "%time.tz%": `\d{6}[-+]\d{3,4}`,
		"%datetime.tz%": `\d{4}-\d\d-\d\dT\d{6}[-+]\d{3,4}`, "100% {{ Name }}": `100% %time%`,
		"%SourceParty%%SourcePartyQualifier%%DestinationParty%%DestinationPartyQualifier%": "abcd",
	} {
		p := localPlace(t)
		p.port(template, "").MustSend(adaptertest.Message("x", message.ReceivedFileName, `C:\in/50%time%.txt`, "Name", "%time%",
			"BTS.SourceParty", "a", "BTS.SourcePartyQualifier", "b", "BTS.DestinationParty", "c", "BTS.DestinationPartyQualifier", "d"))
		if names := p.names(); len(names) != 1 || !regexp.MustCompile("^"+pattern+"$").MatchString(names[0]) {
			t.Errorf("%s gave %q", template, names)
		}
	}
}

func TestANameThatCannotBeMadeSafelyIsAnError(t *testing.T) {
	p := localPlace(t)
	whole, part := p.port("{{ Name }}", ""), p.port("a{{ Name }}.xml", "")
	for _, name := range []string{"../x", "a/../../x", `..\x`, "/etc/x", `C:\x`, `\\host\x`, "..", "NUL", "com1.txt", "a\x00b", "a\r\nDELE b", "", ".trestle/x", strings.Repeat("n", 300)} {
		expectFault(t, whole.Send(named(name, "x"))[0], fault.Permanent, "name")
	}
	expectFault(t, part.Send(named("2027/1", "x"))[0], fault.Permanent, "slash")
	expectFault(t, part.Send(adaptertest.Message("x"))[0], fault.Permanent, "Name")
	expectFault(t, p.port("%SourceFileName%", "").Send(named("a", "x"))[0], fault.Permanent, "FILE.ReceivedFileName")
	equal(t, "written", p.names())
	whole.MustSend(named("sub/console & co.txt", "x"))
	equal(t, "a value that is a whole path", []string{p.read("sub/console & co.txt")}, "x")
}

func TestNoValuesLeadOutOfTheFolder(t *testing.T) {
	p := localPlace(t)
	port := p.port("deep/{{ A }}{{ B }}/{{ B }}", "mode: overwrite")
	piece := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{".", "..", "/", `\`, "a", " ", "%", "~"}), 0, 4), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		port.Send(adaptertest.Message("x", "A", piece.Draw(t, "a"), "B", piece.Draw(t, "b")))
	})
	must(t, filepath.WalkDir(filepath.Dir(filepath.Dir(p.path(""))), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(path, p.path("deep")) {
			t.Errorf("wrote %s", path)
		}
		return err
	}))
}

func TestAClashFollowsTheModeOnEveryBackEnd(t *testing.T) {
	t.Parallel()
	onEveryBackEnd(t, func(t *testing.T, connection string) {
		p := newPlace(t, connection)
		results := p.port("new/a", "").Send(named("", "1"), named("", "2"))
		expectFault(t, results[1], fault.Passing, "exists already")
		equal(t, "after create", []string{p.read("new/a")}, "1")
		p.port("new/a", "mode: append").MustSend(named("", "3"), named("", ""))
		equal(t, "after append", []string{p.read("new/a")}, "13")
		p.port("new/a", "mode: overwrite").MustSend(named("", "4"), named("", ""))
		equal(t, "after overwrite", []string{p.read("new/a")}, "")
	})
}

func TestNoFileHasItsFinalNameBeforeItIsWhole(t *testing.T) {
	p := localPlace(t)
	m := named("", "")
	m.Body = message.StoredBody(stored{strings.Repeat("x", 1<<20), func() {
		if _, err := os.Stat(p.path("a")); err == nil {
			t.Error("the file is there while its body is being read")
		}
	}})
	p.port("a", "").MustSend(m)
	if size := len(p.read("a")); size != 1<<20 {
		t.Errorf("%d bytes", size)
	}
}

// stored is a large body that calls a function when it has been read to its end.
type stored struct {
	text  string
	atEnd func()
}

func (s stored) Original() int64 { return 1 }
func (s stored) Size() int64     { return int64(len(s.text)) }
func (s stored) Open() io.Reader { return io.MultiReader(strings.NewReader(s.text), s) }

func (s stored) Read([]byte) (int, error) {
	if s.atEnd != nil {
		s.atEnd()
	}
	return 0, io.EOF
}

func TestAFileCollectedBeforeItsDeliveryWasNotedIsNotWrittenAgain(t *testing.T) {
	p := localPlace(t)
	port := p.port("a", "")
	port.Stop = &adaptertest.Stop{At: 5, Die: true}
	if _, err := port.Try(named("", "x")); err == nil {
		t.Fatal("no stop")
	}
	must(t, os.Remove(p.path("a")))
	equal(t, "settled", []string{fmt.Sprint(port.Settle())}, "[true]")
}

func TestARetryWithoutRenamingKnowsItsOwnFile(t *testing.T) {
	t.Parallel()
	onEveryBackEnd(t, func(t *testing.T, connection string) {
		p := newPlace(t, connection)
		port, m := p.port("%MessageID%-%datetime_bts2000%", "rename: false"), named("", "x")
		port.MustSend(m)
		port.MustSend(m)
		equal(t, "written", p.lines(), "x")
	})
}

func TestAPreambleIsAppendedOnlyToAnEmptyFile(t *testing.T) {
	p := localPlace(t)
	port := p.port("{{ Name }}", "mode: append")
	headed := func(name, line string) *message.Message {
		m := named(name, "head "+line+" ")
		m.Preamble = len("head ")
		return m
	}
	large := headed("a", "")
	large.Body = message.StoredBody(stored{text: "head large "})
	port.MustSend(headed("a", "1"), headed("b", "2"), large, headed("a", "3"))
	port.MustSend(headed("b", "4"))
	equal(t, "lines", p.lines(), "head", "1", "large", "3", "head", "2", "4")
}

// interrupted leaves an append recorded and not yet made.
func interrupted(t *testing.T, p *place, text string) *adaptertest.Port {
	port := p.port("a", "mode: append")
	port.MustSend(named("", "old"))
	port.Stop = &adaptertest.Stop{At: 2, Die: true}
	if _, err := port.Try(named("", text)); err == nil {
		t.Fatal("no stop")
	}
	return port
}

func TestATornAppendIsTakenBack(t *testing.T) {
	text := strings.Repeat("0123456789", 1000)
	for connection, torn := range map[string]int{"file:" + filepath.ToSlash(t.TempDir()): 2*4096 - len("old"), demoServer(t, t.TempDir()): 5001} {
		p := newPlace(t, connection)
		port := interrupted(t, p, text)
		p.put("a", "old"+text[:torn])
		equal(t, "settled", []string{fmt.Sprint(port.Settle())}, "[false]")
		equal(t, "files", p.lines(), "old")
	}
}

func TestSettlingAnAppendCutsNothingThatAnotherWrote(t *testing.T) {
	p := localPlace(t)
	port := interrupted(t, p, "<message>mine</message>")
	p.put("a", "old<message>")
	equal(t, "settled", []string{fmt.Sprint(port.Settle())}, "[false]")
	equal(t, "files", p.lines(), "old<message>")
}

func TestTwoPortsAppendToOneFile(t *testing.T) {
	p := newPlace(t, demoServer(t, t.TempDir()))
	var both sync.WaitGroup
	for _, port := range []*adaptertest.Port{p.port("a", "mode: append"), p.port("a", "mode: append")} {
		both.Go(func() {
			for range 20 {
				if own, err := port.Try(named("", "line\n")); errors.Join(err, own[0]) != nil {
					t.Error(err, own)
				}
			}
		})
	}
	both.Wait()
	equal(t, "lines", p.lines(), strings.Fields(strings.Repeat("line ", 40))...)
}
