package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/sql"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

var (
	must  = testserver.Must
	equal = adaptertest.Equal
)

var (
	servers  testserver.Shared
	postgres = testserver.Once(&servers, func(t testing.TB) *testserver.DatabaseServer { return testserver.Postgres(t) })
	mariaDB  = testserver.Once(&servers, testserver.MariaDB)
)

func TestMain(m *testing.M) {
	defer servers.Stop()
	m.Run()
}

type newDatabase func(testing.TB) *testserver.Database

// onServers runs tests on each kind of database. They share its server, and each makes a database of its own.
func onServers(t *testing.T, kinds string, tests func(t *testing.T, fresh newDatabase)) {
	t.Parallel()
	for kind := range strings.FieldsSeq(kinds) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			fresh := map[string]newDatabase{"sqlite": testserver.SQLite, "sqlserver": testserver.SQLServer}[kind]
			switch kind {
			case "postgres":
				fresh = postgres(t).Database
			case "mysql":
				fresh = mariaDB(t).Database
			}
			tests(t, fresh)
		})
	}
}

const allKinds = "sqlite postgres mysql sqlserver"

func setup(db *testserver.Database, kind any, entry string) adaptertest.Setup {
	return adaptertest.Setup{Connections: "db: " + db.URL, Kind: kind, Entry: "{" + entry + ", connection: db}"}
}

func row(fields ...string) *message.Message {
	body := "<Row xmlns='urn:test' xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'>"
	for _, field := range fields {
		if name, value, plain := strings.Cut(field, "="); plain && field[0] != '<' {
			field = fmt.Sprintf("<%s>%s</%[1]s>", name, value)
		}
		body += field
	}
	return adaptertest.Message(body + "</Row>")
}

func insertRig(entry string) func(*testing.T, newDatabase) adaptertest.DestinationRig {
	return func(t *testing.T, fresh newDatabase) adaptertest.DestinationRig {
		db := fresh(t)
		db.Exec(t, "create table items (name varchar(20) not null check (name <> 'bad'))")
		return adaptertest.DestinationRig{
			Setup:   setup(db, &sql.Insert{}, entry),
			Message: func(text string) *message.Message { return row("name=" + text) },
			Bad:     func() *message.Message { return row("name=bad") },
			Arrived: func() []string { return db.Rows(t, "select name from items") },
		}
	}
}

func TestInsertConforms(t *testing.T) {
	onServers(t, allKinds, func(t *testing.T, fresh newDatabase) {
		for _, entry := range []string{"insert: items", "insert: items, delivery: at-least-once"} {
			t.Run(entry, func(t *testing.T) {
				adaptertest.Destination(t, func(t *testing.T) adaptertest.DestinationRig { return insertRig(entry)(t, fresh) })
			})
		}
	})
}
