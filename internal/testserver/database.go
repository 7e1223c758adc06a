package testserver

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql" // drivers for looking at the databases
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/microsoft/go-mssqldb"
	_ "modernc.org/sqlite"
)

// Database is an empty database, and a way into it that does not pass through Trestle.
type Database struct {
	URL string // for a connection
	DB  *sql.DB
}

func openDatabase(t testing.TB, url, driver, dsn string) *Database {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &Database{url, db}
}

// Exec runs statements.
func (d *Database) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := d.DB.ExecContext(t.Context(), statement)
		Must(t, err)
	}
}

// Rows runs a query, and gives each row as its values with | between them.
func (d *Database) Rows(t testing.TB, query string) (all []string) {
	t.Helper()
	rows, err := d.DB.QueryContext(t.Context(), query)
	Must(t, err)
	defer rows.Close() // Err reports it
	names, err := rows.Columns()
	Must(t, err)
	for rows.Next() {
		cells, texts := make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		Must(t, rows.Scan(cells...))
		for i, cell := range cells {
			if texts[i] = cell.(*sql.NullString).String; !cell.(*sql.NullString).Valid {
				texts[i] = "NULL"
			}
		}
		all = append(all, strings.Join(texts, "|"))
	}
	Must(t, rows.Err())
	return all
}

// SQLite makes a database file.
func SQLite(t testing.TB) *Database {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	d := openDatabase(t, "sqlite:"+filepath.ToSlash(path), "sqlite", path+"?_pragma=busy_timeout(20000)")
	d.Exec(t, "pragma journal_mode = wal")
	return d
}

// DatabaseServer makes databases. Start one for a test, and give each subtest a database of its own.
type DatabaseServer struct {
	Port  string
	admin *Database
	open  func(t testing.TB, name string) *Database
	count atomic.Int64
}

// Database makes an empty database.
func (s *DatabaseServer) Database(t testing.TB) *Database {
	t.Helper()
	name := fmt.Sprint("test", s.count.Add(1))
	s.admin.Exec(t, "create database "+name)
	return s.open(t, name)
}

// Postgres starts PostgreSQL, which trusts any login. Options are settings such as "fsync=on"; fsync is off without that.
func Postgres(t testing.TB, options ...string) *DatabaseServer {
	t.Helper()
	const install, programs = "apt-get install postgresql", "/usr/lib/postgresql/*/bin"
	initdb, folder := Program(t, "initdb", install, programs), Folder(t)
	runToEnd(t, Command(folder, initdb, "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync"))
	s := &DatabaseServer{Port: FreePort(t)}
	s.open = func(t testing.TB, name string) *Database {
		url := fmt.Sprintf("postgres://postgres@127.0.0.1:%s/%s?sslmode=disable", s.Port, name)
		return openDatabase(t, url, "pgx", url)
	}
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", s.Port, "-k", "", "-c", "fsync=off", "-c", "max_connections=200"}
	for _, option := range options {
		args = append(args, "-c", option)
	}
	s.admin = s.open(t, "postgres")
	Serve(t, Command(folder, Program(t, "postgres", install, programs), args...), s.Port, s.admin.DB.Ping)
	return s
}

// PgBouncer puts a transaction pooler before a database of Postgres, and returns the URL that leads through it.
func PgBouncer(t testing.TB, server *DatabaseServer, database *Database) string {
	t.Helper()
	program, folder, port := Program(t, "pgbouncer", "apt-get install pgbouncer"), Folder(t), FreePort(t)
	config := WriteFile(t, folder, "pgbouncer.ini", strings.Join([]string{
		"[databases]", "* = host=127.0.0.1 user=postgres port=" + server.Port, "[pgbouncer]", "listen_addr = 127.0.0.1", "listen_port = " + port,
		"unix_socket_dir =", "auth_type = any", "pool_mode = transaction", "server_reset_query_always = 1", "server_round_robin = 1",
	}, "\n"))
	Serve(t, Command(folder, program, config), port, nil)
	return strings.Replace(database.URL, ":"+server.Port, ":"+port, 1)
}

// MariaDB starts MariaDB, which trusts any login.
func MariaDB(t testing.TB) *DatabaseServer {
	t.Helper()
	const install = "apt-get install mariadb-server"
	folder := Folder(t)
	common := []string{"--no-defaults", "--datadir=" + folder + "/data", "--tmpdir=" + folder, "--innodb-log-file-size=8M", "--innodb-flush-method=nosync"}
	runToEnd(t, Command(folder, Program(t, "mariadb-install-db", install), append(common, "--skip-test-db", "--auth-root-authentication-method=normal")...))
	s := &DatabaseServer{Port: FreePort(t)}
	s.open = func(t testing.TB, name string) *Database {
		return openDatabase(t, fmt.Sprintf("mysql://root@127.0.0.1:%s/%s?tls=false", s.Port, name), "mysql", fmt.Sprintf("root@tcp(127.0.0.1:%s)/%s", s.Port, name))
	}
	s.admin = s.open(t, "")
	args := append(common, "--bind-address=127.0.0.1", "--port="+s.Port, "--socket="+folder+"/socket", "--skip-grant-tables", "--character-set-server=utf8mb4")
	Serve(t, Command(folder, Program(t, "mariadbd", install), args...), s.Port, s.admin.DB.Ping)
	return s
}

// SQLServer returns a database on the server that TRESTLE_TEST_SQLSERVER names by its URL, whose login must be allowed
// to create databases. Without that variable it returns a stand-in.
func SQLServer(t testing.TB) *Database {
	t.Helper()
	address := os.Getenv("TRESTLE_TEST_SQLSERVER")
	if address == "" {
		return NewTDS(t, nil).Database
	}
	admin, name := openDatabase(t, "", "sqlserver", address), "trestle_test_"+rand.Text()
	admin.Exec(t, "create database "+name)
	t.Cleanup(func() {
		_, _ = admin.DB.ExecContext(context.Background(), "alter database "+name+" set single_user with rollback immediate; drop database "+name)
	})
	parsed, err := url.Parse(address)
	Must(t, err)
	options := parsed.Query()
	options.Set("database", name)
	parsed.RawQuery = options.Encode()
	return openDatabase(t, parsed.String(), "sqlserver", parsed.String())
}
