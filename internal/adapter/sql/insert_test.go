package sql_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/sql"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

func inserter(t testing.TB, db *testserver.Database, entry string) *adaptertest.Port {
	return adaptertest.NewPort(t, setup(db, &sql.Insert{}, entry))
}

func expectFault(t *testing.T, err error, class fault.Class, words ...string) {
	t.Helper()
	if err == nil || fault.Of(err) != class {
		t.Fatalf("got %v of class %d, want class %d", err, fault.Of(err), class)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func TestAbsentNilAndEmptyEachHaveOneMeaning(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (id int, note varchar(9), amount int, state varchar(9) default 'new')")
		inserter(t, db, "insert: t").MustSend(
			row("id=1"),
			row("ID=2", "note=", "amount=", "state="),
			row("<state xsi:nil='true'/>", "<note xsi:nil='true'/>", "id=3", "amount= 7 "),
			adaptertest.Message(`<Row id="4" other="x"><note> a </note></Row>`),
		)
		equal(t, "rows", db.Rows(t, "select * from t order by id"), "1|NULL|NULL|new", "2||NULL|", "3|NULL|7|NULL", "4| a |NULL|new")
	})
}

func TestAValueThatWouldBeDamagedIsRefusedWithItsColumn(t *testing.T) {
	onServers(t, "postgres mysql", func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (code varchar(3), amount decimal(12, 2), day date, n int)")
		port := inserter(t, db, "insert: t")
		for field, words := range map[string][]string{
			"amount=twelve": {"amount", "twelve"}, "amount=1.005": {"amount", "rounded"}, "amount=12345678901.5": {"amount"},
			"day=01/02/2027": {"day", "01/02/2027"}, "day=2027-02-30": {"day"}, "day=2027-02-03T10:00:00": {"day", "lost"},
			"n=1.5": {"column n"}, "code=ABCD": {"code"}, "amuont=1": {`did you mean "amount"`}, "<code><a/></code>": {"code", "elements"},
			"<n>1</n><n>2</n>": {"more than one"}, "": {"no value"},
		} {
			expectFault(t, port.Send(row(field))[0], fault.Permanent, words...)
		}
		expectFault(t, port.Send(adaptertest.Message("a,b"))[0], fault.Permanent, "not XML")
		port.MustSend(row("amount=1.500", "day=20270203", "n=-3.0"), row("amount=1.2e3", "day=2027-02-03T00:00:00+02:00", "n=+4"))
		equal(t, "rows", db.Rows(t, "select amount, concat(day, ''), n from t order by n"), "1.50|2027-02-03|-3", "1200.00|2027-02-03|4")
	})
}

func TestDecimalsAndAwkwardTextArriveUnchanged(t *testing.T) {
	onServers(t, "postgres mysql", func(t *testing.T, fresh newDatabase) {
		const exact, text = "1234567890123456789012345678.0123456789", "a\tb\\N\n\"c\" ','{NULL} é😀 $trestle$ ?"
		for _, withBad := range []bool{false, true} { // the quick way and the careful one
			db := fresh(t)
			db.Exec(t, "create table t (amount decimal(38, 10) not null, note text)")
			messages := []*message.Message{row("amount="+exact, "note="+text), row("note=x")}
			if !withBad {
				messages = messages[:1]
			}
			must(t, inserter(t, db, "insert: t").Send(messages...)[0])
			equal(t, "rows", db.Rows(t, "select * from t"), exact+"|"+text)
		}
	})
}

func TestSQLiteRefusesANumberThatItCannotKeep(t *testing.T) {
	db := testserver.SQLite(t)
	db.Exec(t, "create table t (amount decimal(30, 2), exact text)")
	results := inserter(t, db, "insert: t").Send(row("amount=12345678901234567.89"), row("amount=120.50000000000000", "exact=0012345678901234567.80"))
	expectFault(t, results[0], fault.Permanent, "amount", "digits")
	equal(t, "rows", db.Rows(t, "select * from t"), "120.5|0012345678901234567.80")
}

func TestManyRejectedRowsLeaveExactlyTheOthers(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (id int primary key)")
		var messages []*message.Message
		for i := range 500 {
			if i%10 == 9 {
				i-- // a duplicate
			}
			messages = append(messages, row(fmt.Sprint("id=", i)))
		}
		for i, err := range inserter(t, db, "insert: t").Send(messages...) {
			if (err != nil) != (i%10 == 9) {
				t.Fatalf("row %d: %v", i, err)
			}
		}
		equal(t, "count", db.Rows(t, "select count(*) from t"), "450")
	})
}

func TestARejectionThatEndsTheTransactionStillFailsOneMessage(t *testing.T) {
	for name, ddl := range map[string][]string{
		"a trigger that rolls back": {"create table t (id int)", "create trigger no before insert on t when new.id % 7 = 3 begin select raise(rollback, 'not this'); end"},
		"a deferred key": {
			"create table known (id int primary key)", "create table t (id int references known deferrable initially deferred)",
			"with recursive n(i) as (select 0 union all select i + 1 from n where i < 30) insert into known select i from n where i % 7 <> 3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := testserver.SQLite(t)
			db.Exec(t, ddl...)
			var messages []*message.Message
			for i := range 21 {
				messages = append(messages, row(fmt.Sprint("id=", i)))
			}
			for i, err := range inserter(t, db, "insert: t").Send(messages...) {
				if (err != nil) != (i%7 == 3) {
					t.Fatalf("row %d: %v", i, err)
				}
			}
			equal(t, "counts", db.Rows(t, "select count(*), count(distinct id) from t"), "18|18")
		})
	}
}

func TestPostgresViewsDeferredKeysAndAwkwardNames(t *testing.T) {
	t.Parallel()
	db := postgres(t).Database(t)
	db.Exec(t, `create schema s; create table s."Order Lines" (id int generated always as identity, "Order No" int unique deferrable initially deferred, data bytea, ok bool, at timestamptz)`,
		`create view v as select "Order No" as n from s."Order Lines"`)
	results := inserter(t, db, `insert: 's."Order Lines"'`).Send(row("Order_x0020_No=1", "data=AP8=", "ok=true", "at=2027-01-02T03:04:05+02"), row("Order_x0020_No=1"))
	expectFault(t, results[1], fault.Permanent, "already exists")
	inserter(t, db, "insert: V").MustSend(row("n=2"))
	equal(t, "rows", db.Rows(t, `select "Order No", encode(data, 'hex'), ok, (at at time zone 'UTC')::text from s."Order Lines" order by 1`),
		"1|00ff|true|2027-01-02 01:04:05", "2|NULL|NULL|NULL")
}

func TestAKeyUpdatesOnlyTheColumnsThatAMessageHas(t *testing.T) {
	onServers(t, "sqlite postgres mysql", func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (id int primary key, name varchar(9), note varchar(9))", "insert into t values (1, 'old', 'kept')")
		results := inserter(t, db, "insert: t, key: id").Send(row("id=1", "name=new"), row("id=2", "name=a"), row("id=2", "name=b"), row("id=2"), row("name=c"))
		must(t, errors.Join(results[:4]...))
		expectFault(t, results[4], fault.Permanent, "id", "key")
		equal(t, "rows", db.Rows(t, "select * from t order by id"), "1|new|kept", "2|b|NULL")
	})
}

func TestAParentAndItsChildrenArriveTogetherOrNotAtAll(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		generated := map[string]string{"postg": "serial", "mysql": "int auto_increment"}[db.URL[:5]]
		if strings.HasPrefix(db.URL, "sqlserver") && os.Getenv("TRESTLE_TEST_SQLSERVER") != "" {
			generated = "int identity"
		}
		db.Exec(t, "create table orders (id "+cmp.Or(generated, "integer")+" primary key, name varchar(9))",
			"create table items (order_id int not null, n int check (n > 0))")
		lines := func(numbers ...int) (text string) {
			for _, n := range numbers {
				text += fmt.Sprintf("<Line><n>%d</n></Line>", n)
			}
			return text
		}
		results := inserter(t, db, "insert: orders, children: {Line: {table: items, link: {order_id: id}}, Lines: {table: items, link: {order_id: id}}}").Send(
			row("name=a", lines(1, 2)), row("name=b", lines(3, 4, 0, 5, 6)), row("name=c", "<Lines>"+lines(7, 8)+"</Lines>"), row("name=d", "<Lines/>"))
		expectFault(t, results[1], fault.Permanent)
		equal(t, "rows", db.Rows(t, "select name, n from orders left join items on order_id = id order by name, n"), "a|1", "a|2", "c|7", "c|8", "d|NULL")
		equal(t, "items", db.Rows(t, "select count(*) from items"), "4")
	})
}

func TestAReceiptAheadOfTheStoreHaltsThePort(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (id int)")
		port := inserter(t, db, "insert: t")
		port.MustSend(row("id=1"))
		port.MustSend(row("id=2"))
		for _, port.Recorded = range []int64{0, 1} { // a restored store
			_, err := port.Try(row("id=2"))
			expectFault(t, err, fault.Halted, "backup", "delete from trestle_receipts")
		}
		equal(t, "rows", db.Rows(t, "select id from t order by id"), "1", "2")
		db.Exec(t, "delete from trestle_receipts")
		port.MustSend(row("id=3"))
	})
}

func TestALostCommitReplyIsSettledAsDelivered(t *testing.T) {
	t.Parallel()
	server := postgres(t)
	db, proxy := server.Database(t), testserver.NewProxy(t, server.Port)
	db.Exec(t, "create table t (id int)")
	port := inserter(t, &testserver.Database{URL: strings.Replace(db.URL, server.Port, proxy.Port, 1)}, "insert: t")
	proxy.Set(func(fromClient bool, data []byte) ([]byte, bool) {
		if !fromClient && strings.Contains(string(data), "COMMIT") {
			return nil, false
		}
		return data, true
	})
	_, err := port.Try(row("id=1"), row("id=x"))
	expectFault(t, err, fault.Unreachable)
	equal(t, "settled", []string{fmt.Sprint(port.Settle())}, "[true false]")
	equal(t, "rows", db.Rows(t, "select id from t"), "1")
}

func TestWithoutTheRightToCreateReceiptsThePortHaltsWithTheDDL(t *testing.T) {
	t.Parallel()
	db := postgres(t).Database(t)
	role := fmt.Sprint("clerk", time.Now().UnixNano())
	db.Exec(t, "create role "+role+" login; create table t (id int); revoke create on schema public from public; grant insert on t to "+role)
	clerk := &testserver.Database{URL: strings.Replace(db.URL, "postgres@", role+"@", 1)}
	port := inserter(t, clerk, "insert: t")
	_, err := port.Try(row("id=1"))
	expectFault(t, err, fault.Halted, "permission denied", "at-least-once")
	inserter(t, clerk, "insert: t, delivery: at-least-once").MustSend(row("id=2"))

	_, ddl, _ := strings.Cut(err.Error(), "on the table: ")
	ddl, _, _ = strings.Cut(ddl, ";")
	db.Exec(t, ddl, "grant select, insert, update on trestle_receipts to "+role)
	port.MustSend(row("id=1"))
	equal(t, "rows", db.Rows(t, "select id from t order by id"), "1", "2")
}

func TestOutagesWaitAndShowNoSecret(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), testserver.FreePort(t)
	for _, url := range []string{"sqlite:" + filepath.ToSlash(dir) + "/absent.db", "postgres://", "mysql://", "sqlserver://"} {
		if strings.HasSuffix(url, "//") {
			url += "user:pl4nted-s3cret@127.0.0.1:" + port + "/db"
		}
		p := inserter(t, &testserver.Database{URL: url}, "insert: t")
		_, err := p.Try(row("id=1"))
		if expectFault(t, err, fault.Unreachable); strings.Contains(err.Error()+p.Destination.Address(), "s3cret") {
			t.Errorf("%v at %s", err, p.Destination.Address())
		}
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestAMissingTableWaitsAndAnAddedColumnIsUsedAtOnce(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		port := inserter(t, db, "insert: t")
		expectFault(t, port.Destination.(adapter.Checker).Check(t.Context()), fault.Unreachable, "no table t")
		_, err := port.Try(row("id=1"))
		expectFault(t, err, fault.Unreachable, "no table t")
		db.Exec(t, "create table t (id int)")
		port.MustSend(row("id=1"))
		db.Exec(t, "alter table t add note varchar(9)")
		port.MustSend(row("id=2", "note=new"))
		equal(t, "rows", db.Rows(t, "select * from t order by id"), "1|NULL", "2|new")
	})
}

func TestServersWithoutEncryptionAreRefusedUnlessTheURLOptsOut(t *testing.T) {
	onServers(t, "postgres mysql", func(t *testing.T, fresh newDatabase) {
		url, optOut, _ := strings.Cut(fresh(t).URL, "?")
		_, err := inserter(t, &testserver.Database{URL: url}, "insert: t").Try(row("id=1"))
		expectFault(t, err, fault.Unreachable, optOut)
	})
}

func TestPostgresIsVerifiedAgainstTheTrustedCertificate(t *testing.T) {
	t.Parallel()
	own, other := testserver.NewCertificate(t), testserver.NewCertificate(t)
	db := testserver.Postgres(t, "ssl=on", "ssl_cert_file="+own.File, "ssl_key_file="+own.KeyFile).Database(t)
	db.Exec(t, "create table t (id int)")
	url, _, _ := strings.Cut(db.URL, "?")
	for options, works := range map[string]bool{"": false, "trust: " + other.File: false, "trust: " + own.File: true, "insecure: true": true} {
		_, err := inserter(t, &testserver.Database{URL: "{url: '" + url + "', " + options + "}"}, "insert: t").Try(row("id=1"))
		if (err == nil) != works {
			t.Errorf("with %q: %v", options, err)
		}
	}
}
