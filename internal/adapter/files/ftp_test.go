package files_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/files"
	"trestle/internal/fault"
	"trestle/internal/testserver"
)

// proxied returns a folder on vsftpd twice: as the test reaches it, and through a proxy of the control connection.
func proxied(t *testing.T, settings string, options ...string) (direct, through *place, proxy *testserver.Proxy) {
	t.Parallel()
	server := testserver.FTP(t, append(options, "force_dot_files=YES")...)
	direct, proxy = newPlace(t, server.Connection), testserver.NewProxy(t, server.Port)
	return direct, &place{t: t, folder: direct.folder, connection: "{url: 'ftp://127.0.0.1:" + proxy.Port + "', " + settings + "}"}, proxy
}

func rewriting(pattern, replacement string) testserver.Filter {
	compiled := regexp.MustCompile(pattern)
	return func(_ bool, data []byte) ([]byte, bool) { return compiled.ReplaceAll(data, []byte(replacement)), true }
}

func TestATransferCountsOnlyWhenTheServerConfirmsIt(t *testing.T) {
	direct, through, proxy := proxied(t, "")
	direct.put("a", "text")
	l, port := through.location(""), through.port("out", "")
	proxy.Set(rewriting("226 Transfer complete", "426 Broken"))
	_, err := l.Poll()
	expectFault(t, err, fault.Unreachable, "426")
	_, err = port.Try(named("", "text"))
	expectFault(t, err, fault.Unreachable, "426")
	equal(t, "settled", []string{fmt.Sprint(port.Settle())}, "[false]")
	equal(t, "taken", l.Bodies())

	proxy.Set(rewriting("^213 4\r", "213 3\r"))
	expectFault(t, port.Send(named("", "text"))[0], fault.Passing, "should have 4 bytes")
	proxy.Set(nil)
	l.Drain()
	equal(t, "taken", l.Bodies(), "text")
	equal(t, "left", direct.names())
}

func TestAServerThatFreezesAtAnyPointCostsOneTimeout(t *testing.T) {
	direct, through, proxy := proxied(t, "timeout: 500ms")
	for _, verb := range []string{"PASS", "EPSV", "LIST", "RNTO", "RETR", "SIZE", "DELE"} {
		t.Run(verb, func(t *testing.T) {
			direct.put("a", verb)
			var frozen atomic.Bool
			proxy.Set(func(fromClient bool, data []byte) ([]byte, bool) {
				if fromClient && bytes.HasPrefix(data, []byte(verb)) {
					frozen.Store(true)
				} else if !fromClient && frozen.Load() {
					return nil, true
				}
				return data, true
			})
			l := through.location("")
			_, err := l.Poll()
			expectFault(t, err, fault.Unreachable, "timeout")
			proxy.Set(nil)
			l.Drain()
			equal(t, "taken", l.Bodies(), verb)
			equal(t, "left", direct.names())
		})
	}
}

func TestARenameWhoseReplyIsLostIsSettledAsDelivered(t *testing.T) {
	direct, through, proxy := proxied(t, "")
	port := through.port("{{ Name }}", "")
	proxy.Set(func(_ bool, data []byte) ([]byte, bool) {
		if bytes.HasPrefix(data, []byte("250 Rename")) {
			return nil, false
		}
		return data, true
	})
	_, err := port.Try(named("a", "1"), named("b", "2"))
	expectFault(t, err, fault.Unreachable, "closed the connection")
	proxy.Set(nil)
	equal(t, "settled", []string{fmt.Sprint(port.Settle())}, "[true false]")
	equal(t, "files", direct.names(), "a")
}

func TestDataConnectionsGoToTheControlHostAndFallBackToPlainPassive(t *testing.T) {
	direct, through, proxy := proxied(t, "")
	direct.put("a", "text")
	blocked := rewriting(`\(\|\|\|\d+\|\)`, "(|||"+testserver.FreePort(t)+"|)")
	proxy.Set(func(fromClient bool, data []byte) ([]byte, bool) {
		return blocked(fromClient, bytes.Replace(data, []byte("(127,0,0,1,"), []byte("(127,0,0,2,"), 1))
	})
	l := through.location("")
	l.Drain()
	equal(t, "taken", l.Bodies(), "text")

	proxy.Set(func(_ bool, data []byte) ([]byte, bool) { return data, !bytes.HasPrefix(data, []byte("EPSV")) })
	through.connection = strings.Replace(through.connection, "}", "passive: plain}", 1)
	through.port("b", "").MustSend(named("", "text"))
}

func TestAnUnreadableListingWarnsAndFallsBackToNames(t *testing.T) {
	direct, through, proxy := proxied(t, "")
	direct.put("a b.txt", "text")
	proxy.Set(rewriting("^LIST", "NLST"))
	var log bytes.Buffer
	setup := through.source("")
	setup.Log = slog.NewTextHandler(&log, nil)
	l := adaptertest.NewLocation(t, setup)
	l.Drain()
	if equal(t, "taken", l.Bodies(), "text"); !strings.Contains(log.String(), "unknown form") {
		t.Errorf("log: %s", &log)
	}
}

func TestAFileThatCannotBeRemovedIsTakenOnce(t *testing.T) {
	direct, through, proxy := proxied(t, "")
	direct.put("a", "text")
	proxy.Set(rewriting("^(DELE|RNFR) .*", "$1 absent\r"))
	l := through.location("")
	for range 2 {
		l.Drain()
		if !expectLeft(t, l.Drain(), "a", "could not be removed").Fault {
			t.Error("nobody would be told")
		}
		l.Restart()
	}
	proxy.Set(nil)
	l.Drain()
	equal(t, "taken", l.Bodies(), "text")
	equal(t, "left", direct.names())
}

func TestAMailboxIsAskedNothingOnceAFileIsOpen(t *testing.T) {
	direct, through, proxy := proxied(t, "mailbox: true")
	direct.put("a", "text")
	var reads atomic.Int64
	proxy.Set(func(fromClient bool, data []byte) ([]byte, bool) {
		switch verb := string(data[:4]); {
		case verb == "RETR":
			reads.Add(1)
		case verb == "DELE":
			must(t, direct.fs.Remove(t.Context(), direct.folder+"/a")) // the server got there first
			reads.Add(100)
		case reads.Load() < 100 && (verb == "RNFR" || verb == "SIZE" || verb == "MDTM"):
			t.Errorf("sent %s", data)
		}
		return data, true
	})
	l := through.location("")
	if round := l.Drain(); len(round.Left) > 0 || reads.Load() != 101 {
		t.Errorf("left %v after %d", round.Left, reads.Load())
	}
	equal(t, "taken", l.Bodies(), "text")
}

// together builds many locations on one connection, and polls each twice at the same time.
func together(t *testing.T, setup adaptertest.Setup, check func(error)) {
	env := setup.Env(t)
	var all sync.WaitGroup
	for range 12 {
		source, err := setup.Settings(t).(adapter.SourceSettings).Build(env)
		must(t, err)
		all.Go(func() {
			for range 2 {
				_, err := source.(adapter.Poller).Poll(t.Context(), adaptertest.NewInbox())
				check(err)
			}
		})
	}
	all.Wait()
}

func TestLocationsShareACappedPool(t *testing.T) {
	_, through, proxy := proxied(t, "limit: 2")
	together(t, through.source(""), func(err error) { must(t, err) })
	if made := proxy.Accepted.Load(); made > 2 {
		t.Errorf("%d connections", made)
	}
}

func TestARefusedLoginIsNotRepeatedByAnyLocation(t *testing.T) {
	url := demoServer(t, t.TempDir())
	proxy := testserver.NewProxy(t, url[strings.LastIndex(url, ":")+1:])
	p := &place{t: t, folder: ".", connection: "ftp://demo:stale-password@127.0.0.1:" + proxy.Port}
	together(t, p.source(""), func(err error) {
		if fault.Of(err) != fault.Refused || strings.Contains(err.Error(), "stale") {
			t.Error(err)
		}
	})
	if made := proxy.Accepted.Load(); made != 1 {
		t.Errorf("%d logins", made)
	}
}

func TestFTPSVerifiesTheServerInBothModes(t *testing.T) {
	t.Parallel()
	server := testserver.FTPS(t, "implicit_ssl=YES")
	p := newPlace(t, strings.Replace(server.Connection, "}", ", implicit: true}", 1))
	large := strings.Repeat("0123456789", 300_000)
	p.port("a", "").MustSend(named("", large))
	equal(t, "written", p.lines(), large)

	p.connection = testserver.FTPS(t).URL
	_, err := p.location("").Poll()
	expectFault(t, err, fault.Unreachable, "certificate")
}

func TestAnUploadThatMayHavePausedIsWaitedFor(t *testing.T) {
	p, _, _ := proxied(t, "")
	l := adaptertest.NewLocation(t, p.setup(&files.Source{}, fmt.Sprintf("{files: %q, connection: c, every: 1h}", p.folder)))
	for i, least := range []time.Duration{5 * time.Second, 30 * time.Second} {
		p.put("a", strings.Repeat("part", i+1))
		round := poll(t, l)
		if expectLeft(t, round, "a", "settled"); round.Wait < least {
			t.Errorf("after %d parts it waits only %s", i+1, round.Wait)
		}
	}
}
