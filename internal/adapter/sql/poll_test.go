package sql_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/sql"
	"trestle/internal/fault"
	"trestle/internal/testserver"
)

func poller(t testing.TB, db *testserver.Database, statement, options string) *adaptertest.Location {
	return adaptertest.NewLocation(t, pollSetup(db, statement, options))
}

func pollSetup(db *testserver.Database, statement, options string) adaptertest.Setup {
	return setup(db, &sql.Poll{}, strings.TrimSuffix(fmt.Sprintf("poll: %q, %s", statement, options), ", "))
}

func valuesOf(column string, bodies ...string) (values []string) {
	for _, found := range regexp.MustCompile("<"+column+">(.*?)</").FindAllStringSubmatch(strings.Join(bodies, ""), -1) {
		values = append(values, found[1])
	}
	return values
}

// taking gives a statement that takes two rows of the table work.
func taking(db *testserver.Database) string {
	switch {
	case strings.HasPrefix(db.URL, "mysql"):
		return "delete from work order by id limit 2 returning id, name"
	case strings.HasPrefix(db.URL, "sqlserver") && os.Getenv("TRESTLE_TEST_SQLSERVER") != "":
		return "delete top (2) from work with (readpast) output deleted.id, deleted.name"
	}
	return "delete from work where id in (select id from work order by id limit 2) returning id, name"
}

func pollRig(t *testing.T, db *testserver.Database) adaptertest.SourceRig {
	text := map[string]string{"mysql": "longtext"}[db.URL[:5]]
	db.Exec(t, "create table work (id int primary key, name "+cmp.Or(text, "text")+")")
	id := 0
	return adaptertest.SourceRig{
		Add:   func(_, text string) { id++; db.Exec(t, fmt.Sprintf("insert into work values (%d, '%s')", id, text)) },
		Texts: func(body string) []string { return valuesOf("name", body) },
	}
}

func TestPollsConform(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		for _, options := range []string{"root: Work, available: select count(*) from work", "row: Item"} {
			t.Run("marking, "+options, func(t *testing.T) {
				adaptertest.Source(t, func(t *testing.T) adaptertest.SourceRig {
					db := fresh(t)
					rig := pollRig(t, db)
					rig.Setup, rig.Waiting = pollSetup(db, taking(db), options), func() int { return len(db.Rows(t, "select id from work")) }
					return rig
				})
			})
		}
		for _, options := range []string{"key: id, root: Work", "key: id, overlap: 0s"} {
			t.Run(options, func(t *testing.T) {
				adaptertest.Source(t, func(t *testing.T) adaptertest.SourceRig {
					db := fresh(t)
					rig, query := pollRig(t, db), "select * from work where id > :id order by id"
					if !strings.HasPrefix(db.URL, "sqlserver") {
						query += " limit 5"
					}
					rig.Setup = pollSetup(db, query, options)
					return rig
				})
			})
		}
	})
}

func TestColumnsAreSpeltAsXMLSchemaHasThem(t *testing.T) {
	onServers(t, "sqlite postgres mysql", func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (name varchar(20), amount decimal(12, 2), day date, at timestamp null, nothing_here int, n bigint)",
			"insert into t values ('<a> & é', 10.25, '2027-01-02', '2027-03-28 02:30:00', null, 9007199254740993)")
		l := poller(t, db, `select t.*, 1 as "two words" from t`, "root: 'urn:a#All', row: 'urn:b#One'")
		l.Drain()
		equal(t, "bodies", l.Bodies(), `<All xmlns="urn:a"><One xmlns="urn:b"><name>&lt;a&gt; &amp; é</name><amount>10.25</amount>`+
			`<day>2027-01-02</day><at>2027-03-28T02:30:00</at><n>9007199254740993</n><two_x0020_words>1</two_x0020_words></One></All>`)
	})
}

func TestPostgresValuesKeepTheirScaleAndZone(t *testing.T) {
	t.Parallel()
	db := postgres(t).Database(t)
	db.URL += "&timezone=Asia/Tokyo"
	l := poller(t, db, `select 10.00 as a, 12345678901234567890123456789012345678 as b, true as c, '\x00ff'::bytea as d, '2027-01-02 03:04:05.5Z'::timestamptz as e`, "")
	l.Drain()
	equal(t, "bodies", l.Bodies(), "<row><a>10.00</a><b>12345678901234567890123456789012345678</b><c>true</c><d>AP8=</d><e>2027-01-02T12:04:05.5+09:00</e></row>")
}

func TestARowThatXMLCannotHoldArrivesAloneWithItsCause(t *testing.T) {
	db := testserver.SQLite(t)
	db.Exec(t, "create table work (id int, name text)", "insert into work values (1, 'a'), (2, 'b' || char(1)), (3, 'c')")
	l := poller(t, db, "delete from work returning *", "root: Work")
	l.Drain()
	equal(t, "good rows", valuesOf("name", l.Bodies()...), "a", "c")
	bad := l.Arrivals()[1]
	if cause, _ := bad.Properties.Get("Trestle.Fault"); !strings.Contains(cause.Text, "column name") || string(bad.Data) != `{"id":"2","name":"b\u0001"}` {
		t.Errorf("%s: %s", bad.Data, cause.Text)
	}
}

func TestAStatementThatUsesNothingUpIsRunOncePerPoll(t *testing.T) {
	db := testserver.SQLite(t)
	db.Exec(t, "create table work (id int, n int)", "insert into work values (1, 0)")
	for _, statement := range []string{"/* all */ select id, random() from work", "update work set n = n + 1 returning id"} {
		l := poller(t, db, statement, "every: 1h")
		if round := l.Drain(); round.Wait != time.Hour {
			t.Errorf("%+v", round)
		}
		equal(t, statement, valuesOf("id", l.Bodies()...), "1")
	}
	equal(t, "runs that count", db.Rows(t, "select n from work"), "1")
}

func TestRowsThatAreAlikeAreAllTakenAndAvailabilityIsHeeded(t *testing.T) {
	db := testserver.SQLite(t)
	db.Exec(t, "create table work (name text)", "insert into work values ('same'), ('same')")
	l := poller(t, db, "delete from work where rowid = (select min(rowid) from work) returning name", "available: select count(*) > 2 from work")
	l.Drain()
	equal(t, "before", l.Bodies())
	db.Exec(t, "insert into work values ('same')")
	l = poller(t, db, "delete from work where rowid = (select min(rowid) from work) returning name", "")
	for range 3 { // they look like a statement that uses nothing up, and so come one in each poll
		l.Drain()
	}
	equal(t, "after", valuesOf("name", l.Bodies()...), "same", "same", "same")
}

func TestAResultLargerThanTheMemoryForItArrivesWhole(t *testing.T) {
	t.Parallel()
	l := poller(t, postgres(t).Database(t), "select n, repeat('x', 1000) as pad from generate_series(1, 20000) n", "root: All")
	l.Drain()
	if numbers := valuesOf("n", l.Bodies()...); len(l.Bodies()) != 1 || len(numbers) != 20000 || numbers[19999] != "20000" || !strings.HasSuffix(l.Bodies()[0], "x</pad></row></All>") {
		t.Errorf("%d rows in %d bodies", len(numbers), len(l.Bodies()))
	}
}

func TestALostCommitReplyNeitherLosesNorRepeatsPolledRows(t *testing.T) {
	t.Parallel()
	server := postgres(t)
	for _, cutAt := range []string{"commit\x00", "COMMIT"} { // the request, and the reply
		db, proxy := server.Database(t), testserver.NewProxy(t, server.Port)
		pollRig(t, db).Add("", "one")
		l := poller(t, &testserver.Database{URL: strings.Replace(db.URL, server.Port, proxy.Port, 1)}, taking(db), "")
		proxy.Set(func(_ bool, data []byte) ([]byte, bool) {
			if strings.Contains(string(data), cutAt) {
				return nil, false
			}
			return data, true
		})
		_, err := l.Poll()
		expectFault(t, err, fault.Unreachable)
		equal(t, "before it is settled", l.Bodies())
		proxy.Set(nil)
		l.Drain()
		equal(t, "taken", valuesOf("name", l.Bodies()...), "one")
	}
}

func TestABlockedPollTimesOutVisiblyAtReadCommitted(t *testing.T) {
	t.Parallel()
	db := postgres(t).Database(t)
	pollRig(t, db).Add("", "one")
	impatient := &testserver.Database{URL: "{url: '" + db.URL + "&default_transaction_isolation=serializable', timeout: 1s}"}
	l := poller(t, impatient, "delete from work returning current_setting('transaction_isolation') as name", "")
	owner, err := db.DB.Begin()
	must(t, err)
	_, err = owner.Exec("lock table work")
	must(t, err)
	_, err = l.Poll()
	expectFault(t, err, fault.Unreachable, "blocked by a lock")
	must(t, owner.Rollback())
	l.Drain()
	equal(t, "taken", valuesOf("name", l.Bodies()...), "read committed")
}

func TestALowerKeyThatCommitsLateIsStillTakenOnce(t *testing.T) {
	t.Parallel()
	db := postgres(t).Database(t)
	db.Exec(t, "create table work (id serial, name text)")
	l := poller(t, db, "select * from work where id > :id order by id limit 2", "key: id, root: Work, overlap: 300ms")
	slow, err := db.DB.Begin()
	must(t, err)
	_, err = slow.Exec("insert into work (name) values ('late')")
	must(t, err)
	db.Exec(t, "insert into work (name) values ('a'), ('b'), ('c')")
	l.Drain()
	must(t, slow.Commit())
	db.Exec(t, "update work set name = 'edited' where name = 'a'")
	time.Sleep(300 * time.Millisecond) // the overlap
	for range 3 {
		l.Restart()
		l.Drain()
	}
	equal(t, "taken", valuesOf("name", l.Bodies()...), "a", "b", "c", "late")
	if receipts, _ := l.Receipts(t.Context()); len(receipts) != 1 {
		t.Errorf("still remembered: %v", receipts)
	}
}

func TestRowsThatShareATimeAreAllTakenAcrossPages(t *testing.T) {
	onServers(t, "sqlite postgres mysql", func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table work (at timestamp null, name text)")
		var want []string
		for i, second := range []int{1, 1, 2, 2, 2, 3, 3, 4, 4, 4} {
			want = append(want, fmt.Sprint(min(i, 8)))
			db.Exec(t, fmt.Sprintf("insert into work values ('2027-01-02 03:04:0%d', '%s')", second, want[i]))
		}
		query := "select at, name from work where at > :at order by at limit 4"
		const options = "key: at, start: 2000-01-01"
		if strings.HasPrefix(db.URL, "sqlite") {
			_, err := poller(t, db, query, options).Poll()
			expectFault(t, err, fault.Halted, "at || '' as at")
			query = strings.Replace(query, "at,", "at || '' as at,", 1)
		}
		l := poller(t, db, query, options)
		l.Drain()
		l.Drain()
		equal(t, "taken", slices.Sorted(slices.Values(valuesOf("name", l.Bodies()...))), want...)
	})
}

func TestEveryLimitAndComparisonTakesEachRowOnce(t *testing.T) {
	db := testserver.SQLite(t)
	db.Exec(t, "create table work (id int primary key)")
	rapid.Check(t, func(r *rapid.T) {
		db.Exec(t, "delete from work")
		query := fmt.Sprintf("select id from work where id %s :id order by id limit %d",
			rapid.SampledFrom([]string{">", ">="}).Draw(r, "comparison"), rapid.IntRange(2, 5).Draw(r, "limit"))
		l := poller(t, db, query, "key: id, root: Work")
		defer l.Restart() // which closes its connections
		var want []string
		for _, commit := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(1, 30), 0, 8), 1, 4).Draw(r, "commits") {
			for _, id := range commit {
				db.Exec(t, fmt.Sprintf("insert or ignore into work values (%d)", id))
				want = append(want, fmt.Sprint(id))
			}
			l.Drain()
		}
		slices.Sort(want)
		if got := slices.Sorted(slices.Values(valuesOf("id", l.Bodies()...))); !slices.Equal(got, slices.Compact(want)) {
			r.Fatalf("took %v", got)
		}
	})
}

func TestAKeyThatCannotWorkHaltsThePoll(t *testing.T) {
	db := testserver.SQLite(t)
	db.Exec(t, "create table work (id int, part int)", "insert into work values (1, 1), (2, 1), (2, 2)")
	for query, words := range map[string]string{"order by id desc": "order of the key", "order by id": "`unique`"} {
		_, err := poller(t, db, "select * from work where id > :id and (part = 1 or '"+query+"' = 'order by id') "+query, "key: id").Poll()
		expectFault(t, err, fault.Halted, words)
	}
	l := poller(t, db, "select * from work where id > :id order by id", "key: id, unique: part")
	l.Drain()
	equal(t, "taken", valuesOf("id", l.Bodies()...), "1", "2", "2")
}

func TestMoreRowsOfOneKeyThanAPageHoldsHaltThePoll(t *testing.T) {
	db := testserver.SQLite(t)
	db.Exec(t, "create table work (at text, name text)", "insert into work values ('x', 'a'), ('x', 'b'), ('x', 'c'), ('y', 'd')")
	_, err := poller(t, db, "select * from work where at > :at order by at limit 2", "key: at, start: a").Poll()
	expectFault(t, err, fault.Halted, "raise the query's limit")
	l := poller(t, db, "select * from work where at > :at order by at limit 4", "key: at, start: a")
	l.Drain()
	equal(t, "taken", valuesOf("name", l.Bodies()...), "a", "b", "c", "d")
}

func TestPollsAndInsertsWorkThroughAPoolerWhileColumnsAreAdded(t *testing.T) {
	t.Parallel()
	server := postgres(t)
	db := server.Database(t)
	pollRig(t, db)
	pooled := &testserver.Database{URL: testserver.PgBouncer(t, server, db)}
	port, l := inserter(t, pooled, "insert: work"), poller(t, pooled, "delete from work returning *", "")
	results := port.Send(row("id=1"), row("id=1"))
	expectFault(t, results[1], fault.Permanent, "duplicate")
	l.Drain()
	db.Exec(t, "alter table work add note text")
	port.MustSend(row("id=2", "note=new"))
	adaptertest.NewPort(t, setup(pooled, &sql.Execute{}, "sql: 'insert into work (id) values (:id)'")).MustSend(row("id=3"), row("id=4"))
	l.Drain()
	equal(t, "taken", l.Bodies(), "<row><id>1</id></row>", "<row><id>2</id><note>new</note></row>", "<row><id>3</id></row>", "<row><id>4</id></row>")
}
