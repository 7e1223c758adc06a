package sql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files"
	"trestle/internal/adapter/sql"
	"trestle/internal/setting"
	"trestle/internal/testserver"
)

// listed describes each row as its name, and then its entry and properties or its error.
func listed(t *testing.T, dir string, db *testserver.Database, query, options string) (rows []string) {
	t.Helper()
	config := setup(db, &sql.Table{}, strings.TrimSuffix(fmt.Sprintf("table: %q, %s", query, options), ", "))
	config.Dir, config.Connections = dir, config.Connections+"\nshare: file:share\nserver: ftp://127.0.0.1:1/base"
	settings, env := config.Settings(t).(*sql.Table), config.Env(t)
	settings.Kinds = []adapter.SourceSettings{&files.Source{}}
	env.Location = func(entry *setting.Node) (*adapter.Location, error) {
		location := new(adapter.Location)
		for _, item := range entry.Items {
			location.Name += " " + item.Key + "=" + item.Text
		}
		return location, nil
	}
	source, err := settings.Build(env)
	must(t, err)
	found, _, err := source.(adapter.Table).Rows(t.Context())
	must(t, err)
	for _, row := range found {
		if location, err := row.Build(); err != nil {
			rows = append(rows, row.Name+": "+err.Error())
		} else {
			rows = append(rows, fmt.Sprint(row.Name, ":", location.Name, " ", location.Properties))
		}
	}
	return rows
}

func TestColumnsBecomeKeysOrProperties(t *testing.T) {
	equal(t, "rows", listed(t, t.TempDir(), testserver.SQLite(t), `
		select 'a' as Name, 'in\a  ' as Path, '' as MASK, 7 as Customer, 1 as Enabled, null as settle
		union all select 'off', 'in/b', null, 8, 0, null
		union all select null, 'in/c', '*.x', null, null, '5s'
		union all select 'twice', 'in/d', null, null, null, null union all select 'twice', 'in/e', null, null, null, null
		union all select 'nothing', null, null, null, null, null`, "columns: {path: files}, defaults: {settle: 2s}"),
		"a: name=a files=in/a enabled=1 settle=2s [{Customer {1 7}}]", "in/c *.x: files=in/c mask=*.x settle=5s []",
		"twice: more than one row has this name", "nothing: the row needs a value in a column named files")
}

func TestAProcedureMayListLocationsAsXML(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		`<All xmlns="urn:a" at="now"><One><Name>a</Name><Files>in/a</Files></One><One><Name>b</Name><Files>in/b</Files><Mask/></One></All>`,
		`<All><One name="a" files="in/a"/>` + strings.Repeat(" ", 3000) + `<One name="b" files="in/b"/></All>`,
		`<row name="a" files="in/a"/><row name="b"><files>in/b</files></row>`,
	} {
		equal(t, "rows", listed(t, t.TempDir(), procedure(t, forXML(text)).Database, "exec take", ""), "a: name=a files=in/a []", "b: name=b files=in/b []")
	}
}

func TestARowCannotReachBeyondWhatWasSetAsideForIt(t *testing.T) {
	dir, allowed, elsewhere, db := t.TempDir(), t.TempDir(), t.TempDir(), testserver.SQLite(t)
	must(t, os.Symlink(elsewhere, filepath.Join(dir, "link")))
	t.Setenv("TRESTLE_SECRET_ACME_1", "planted")
	t.Setenv("OTHER", "planted")
	for columns, refusal := range map[string]string{
		"'in/x' as files": "", "'" + allowed + "/x' as files": "", "'x' as files, 'share' as connection": "", "'/x' as files, 'server' as connection": "",
		"'.' as files, 'ftp://me@127.0.0.1:1' as url, 'acme-1' as secret": "",
		"'..' as files": "within", "'.' as files": "own files", "'.trestle/x' as files": "own files", "'link/x' as files": "within",
		"'" + allowed + "-not' as files": "within", "'in' as files, '" + elsewhere + "' as archive": "archive",
		"'" + elsewhere + "' as files, 'share' as connection": "within", "'.' as files, 'file:" + elsewhere + "' as url": "within",
		`'a\..\..' as files, 'server' as connection`:                     "leads out",
		"'.' as files, 'ftp://me@127.0.0.1:1' as url, 'OTHER' as secret": "no variable", "'.' as files, 'ftp://me@127.0.0.1:1' as url, '../x' as secret": "name of a secret",
		"'.' as files, 'ftp://me:planted@127.0.0.1:1' as url, 'server' as connection": "either",
	} {
		row := listed(t, dir, db, "select "+columns, "within: '"+allowed+"'")[0]
		if refused := !strings.Contains(row, "files="); refused != (refusal != "") || !strings.Contains(row, refusal) || strings.Contains(row, "planted") {
			t.Errorf("%s: %s", columns, row)
		}
	}
}
