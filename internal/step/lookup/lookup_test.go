package lookup_test

import (
	"cmp"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/step/lookup"
	"trestle/internal/testserver"
)

func build(t testing.TB, db *testserver.Database, query, options string) step.Step {
	t.Helper()
	setup := adaptertest.Setup{Connections: "db: " + db.URL, Kind: &lookup.Settings{}, Entry: fmt.Sprintf("{lookup: %q, connection: db, %s}", query, options)}
	built, err := setup.Settings(t).(step.Settings).Build(&step.Env{Connections: setup.Env(t).Connections})
	testserver.Must(t, err)
	return built
}

func withCodes(codes ...string) (messages []*message.Message) {
	for _, code := range codes {
		messages = append(messages, adaptertest.Message("", "Code", code))
	}
	return messages
}

// answers gives each message's new properties, or its error.
func answers(t *testing.T, s step.Step, codes ...string) (all []string) {
	t.Helper()
	messages := withCodes(codes...)
	testserver.Must(t, s.Run(t.Context(), messages))
	for _, m := range messages {
		var texts []string
		for _, property := range m.Own[1:] {
			texts = append(texts, fmt.Sprintf("%s=%#v", property.Name, property.Value.Native()))
		}
		if m.Err != nil && fault.Of(m.Err) == fault.Permanent {
			texts = append(texts, m.Err.Error())
		}
		all = append(all, strings.Join(texts, " "))
	}
	return all
}

func types(t testing.TB, db *testserver.Database) *testserver.Database {
	db.Exec(t, "create table types (code varchar(9), name varchar(9), n int)",
		"insert into types values ('007', 'Agent', 7), ('two', 'a', 1), ('two', 'b', 2), ('null', null, null)")
	return db
}

func TestOneRowSetsPropertiesAndAnythingElseFailsTheMessage(t *testing.T) {
	for kind, db := range map[string]*testserver.Database{"sqlite": testserver.SQLite(t), "postgres": testserver.Postgres(t).Database(t), "sqlserver": testserver.SQLServer(t)} {
		t.Run(kind, func(t *testing.T) {
			s := build(t, types(t, db), "select name from types where code = :Code and name <> ':Not' /* :Nor */ or code = :Code", "into: Name")
			adaptertest.Equal(t, "answers", answers(t, s, "007", "7", "two", "null", "007", "' or 1=1 --"),
				`Name="Agent"`, `db has no row, for Code = "7"`, `db has more than one row, for Code = "two"`, "", `Name="Agent"`, `db has no row, for Code = "' or 1=1 --"`)
			if kind == "postgres" {
				got := answers(t, build(t, db, "select name, n from types where n = :Code::int", ""), "7", "seven", "1")
				if got[0] != `name="Agent" n=7` || !strings.Contains(got[1], "invalid input") || got[2] != `name="a" n=1` {
					t.Errorf("%q", got)
				}
			}
		})
	}
}

func TestRowsAreCachedAndTheirLackIsNot(t *testing.T) {
	db := types(t, testserver.SQLite(t))
	const query = "select name from types where code = :Code"
	cached, uncached := build(t, db, query, "into: Name, missing: none"), build(t, db, query, "into: Name, cache: 0s")
	adaptertest.Equal(t, "before", append(answers(t, cached, "007", "new"), answers(t, uncached, "007")...), `Name="Agent"`, `Name="none"`, `Name="Agent"`)
	db.Exec(t, "update types set name = 'Changed'", "insert into types values ('new', 'New', 0)")
	adaptertest.Equal(t, "after", append(answers(t, cached, "007", "new"), answers(t, uncached, "007")...), `Name="Agent"`, `Name="New"`, `Name="Changed"`)
}

func TestAnOutageWaitsAndLeavesTheMessagesAsTheyWere(t *testing.T) {
	db := types(t, testserver.SQLite(t))
	s := build(t, db, "select name from types where code = :Code", "into: Code")
	answers(t, s, "007")
	db.Exec(t, "drop table types")
	messages := withCodes("007", "two")
	if err := s.Run(t.Context(), messages); !fault.Of(err).Waits() || len(messages[0].Own) > 1 || cmp.Or(messages[0].Err, messages[1].Err) != nil {
		t.Fatalf("%v, with %v", err, messages[0].Own)
	}
}

func TestAParameterCanBeSentAsVarchar(t *testing.T) {
	server := testserver.NewTDS(t, nil)
	s := build(t, types(t, server.Database), "select name from types where code = :Code", "types: {Code: varchar}")
	answers(t, s, "007", "é")
	requests := server.Requests()
	adaptertest.Equal(t, "declared", []string{requests[0].Declared, requests[1].Declared}, "@p1 varchar(3)", "@p1 nvarchar(1)")
}

func distinct(from, count int) []*message.Message {
	codes := make([]string, count)
	for i := range codes {
		codes[i] = fmt.Sprint(from + i)
	}
	return withCodes(codes...)
}

func TestTheCacheStaysWithinItsMemory(t *testing.T) {
	s := build(t, testserver.SQLite(t), "select :Code || hex(zeroblob(500))", "into: Name, memory: 1MiB")
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	for i := range 20 {
		testserver.Must(t, s.Run(t.Context(), distinct(1000*i, 1000)))
	}
	if grown := heap() - before; grown > 3<<20 {
		t.Errorf("20 MB of answers left %d bytes", grown)
	}
	runtime.KeepAlive(s)
}

func BenchmarkLookup(b *testing.B) {
	for kind, db := range map[string]*testserver.Database{"sqlite": testserver.SQLite(b), "postgres": testserver.Postgres(b).Database(b)} {
		db.Exec(b, "create table types (code text primary key, name text)",
			"with recursive n(i) as (select 0 union all select i + 1 from n where i < 1000000) insert into types select i, 'Dental care' from n")
		for name, stride := range map[string]int{"hits": 0, "a million keys": 1000} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				s, messages := build(b, db, "select name from types where code = :Code", "into: Name"), distinct(0, 1000)
				for from := 0; b.Loop(); from = (from + stride) % 1_000_000 {
					for i, m := range messages {
						if m.Own = m.Own[:1]; stride > 0 {
							m.Own[0].Value.Text = strconv.Itoa(from + i)
						}
					}
					testserver.Must(b, s.Run(b.Context(), messages))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(messages)), "ns/message")
			})
		}
	}
}
