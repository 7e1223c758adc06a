package sql_test

import (
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/sql"
	"trestle/internal/fault"
	"trestle/internal/testserver"
)

func executor(t testing.TB, db *testserver.Database, entry string) *adaptertest.Port {
	return adaptertest.NewPort(t, setup(db, &sql.Execute{}, entry))
}

func TestStatementsConform(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		for _, entry := range []string{"sql: 'insert into items values (:name)'", "sql: ['select 1', 'insert into items values (:name)'], reply: Done"} {
			t.Run(entry, func(t *testing.T) {
				adaptertest.Destination(t, func(t *testing.T) adaptertest.DestinationRig {
					rig := insertRig(entry)(t, fresh)
					rig.Kind = &sql.Execute{}
					return rig
				})
			})
		}
	})
}

func TestAMessagesStatementsRunAllOrNone(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (step int, n int, check (step <> 3 or n <> 2))")
		port := executor(t, db, "sql: ['insert into t values (1, :n)', 'insert into t values (3, :n)', 'insert into t values (5, :n)']")
		expectFault(t, port.Send(row("n=1"), row("n=2"), row("n=3"))[1], fault.Permanent)
		equal(t, "rows", db.Rows(t, "select n, count(*) from t group by n order by n"), "1|3", "3|3")
	})
}

func TestParametersComeFromExpressionsPropertiesAndElements(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		db.Exec(t, "create table t (a varchar(40), b varchar(40), c int, d varchar(200))")
		port := executor(t, db, `sql: 'insert into t values (:A, :b, :c, :body)', parameters: {A: '{{ upper(P) }}'}, types: {c: integer}`)
		results := port.Send(
			adaptertest.Message(`<?xml version="1.0"?><R><B>'); drop table t --</B><c>1</c></R>`, "P", "x"),
			adaptertest.Message(`<R><b/><c/></R>`, "P", "y"),
			adaptertest.Message(`plain`, "P", "z", "b", "property"),
			adaptertest.Message(`<R><c>1</c></R>`, "P", "x"),
			adaptertest.Message(`<R><b/><c>one</c></R>`, "P", "x"),
		)
		expectFault(t, results[3], fault.Permanent, "no value for :b")
		expectFault(t, results[4], fault.Permanent, "parameter :c", "one")
		equal(t, "rows", db.Rows(t, "select * from t order by a"),
			"X|'); drop table t --|1|<R><B>'); drop table t --</B><c>1</c></R>", "Y||NULL|<R><b/><c/></R>", "Z|property|NULL|plain")
	})
}

func TestAProceduresResultsAreTheReplyEvenAfterACrash(t *testing.T) {
	onServers(t, "postgres mysql", func(t *testing.T, fresh newDatabase) {
		db := fresh(t)
		procedure := "create procedure twice(n int) begin insert into t values (n); select 2 * n as result; end"
		call := "call twice(:n)"
		if db.URL[0] == 'p' {
			procedure = "create procedure twice(n int, out result int) language sql as 'insert into t values (n); select 2 * n'"
			call = "call twice(:n, null)"
		}
		db.Exec(t, "create table t (n int)", procedure)
		for _, stop := range []int{0, 3} {
			port := executor(t, db, "sql: '"+call+"', reply: 'urn:a#Answer'")
			port.Stop = &adaptertest.Stop{At: stop, Die: true}
			if _, err := port.Try(row("n=21")); err != nil {
				port.Replies[0] = nil
				port.Settle()
			}
			text, err := port.Replies[0].Body.Bytes()
			must(t, err)
			equal(t, "reply", []string{port.Replies[0].Type, string(text)}, "urn:a#Answer", `<Answer xmlns="urn:a"><row xmlns="urn:a"><result>42</result></row></Answer>`)
		}
	})
}
