package e2e

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"trestle/internal/testserver"
)

func (s *site) failing() (names []string) {
	for _, part := range s.records("status") {
		for _, note := range part.Notes {
			if remark := note.(map[string]any); remark["failing"] == true {
				names = append(names, fmt.Sprint(remark["part"], ": ", remark["detail"]))
			}
		}
	}
	slices.Sort(names)
	return names
}

func TestRowsOfATableAreAddedChangedAndRemovedLive(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "customers")
	s.edit("trestle.yaml", "refresh: 2s", "refresh: 50ms\n        defaults: {settle: 0s, every: 50ms}")
	config := s.database("config")
	config.Exec(t, "update receive_locations set opens = '0 3 29 2 *', closes = '1 3 29 2 *' where id <> 'always'",
		"insert into receive_locations values ('outside', '../in', null, null, null), ('typo', 'in/typo', null, '61 * * * *', '0 0 * * *')")
	sent := 0
	send := func(folder, extension string) {
		sent++
		s.write(fmt.Sprintf("%s/1001%d.%s", folder, sent, extension), "A-1|Bolt|40\r\n")
	}
	awaitOrders := func(count int) {
		t.Helper()
		s.await(fmt.Sprint(count, " orders"), func() bool { return strings.Count(s.read("out/1001.jsonl"), "\n") == count })
	}
	send("in/2002", "txt")
	send("in/new", "csv")
	send("in/1001", "txt")
	s.serve()
	awaitOrders(1)
	s.await("both bad rows to be reported", func() bool { return len(s.failing()) == 2 })
	contains(t, strings.Join(s.failing(), "\n"), "outside", "`within`", "typo", "not a cron expression")

	config.Exec(t, "delete from receive_locations where id in ('outside', 'typo')", "insert into receive_locations values ('new', 'in\\new', '*.txt', null, null)")
	send("in/new", "txt")
	awaitOrders(2)
	config.Exec(t, "update receive_locations set mask = '*.csv' where id = 'new'")
	awaitOrders(3)

	config.Exec(t, "alter table receive_locations rename to away")
	s.await("the failed query to be reported", func() bool { return strings.Contains(strings.Join(s.failing(), ""), "no such table") })
	send("in/1001", "txt")
	awaitOrders(4)

	config.Exec(t, "delete from away where id = 'always'", "alter table away rename to receive_locations")
	s.await("all to be well", func() bool { return len(s.failing()) == 0 })
	send("in/1001", "txt")
	send("in/new", "csv")
	awaitOrders(5)
	equal(t, []int{len(s.files("in/1001")), len(s.files("in/2002"))}, []int{1, 1})
}

func TestARowReachesItsOwnServerWithANamedSecret(t *testing.T) {
	t.Parallel()
	server := testserver.SFTP(t)
	testserver.WriteFile(t, server.Folder, "order.txt", "text")
	s := newSite(t, `
connections: {config: "sqlite:config.db"}
receive:
  partners:
    from: {table: select * from partners, connection: config, columns: {Folder: files}, secrets: secrets, defaults: {settle: 0s}}
send:
  out: {filter: Number == 7, to: {file: "out/{{ Partner }}-%SourceFileName%"}}
`)
	key, err := os.ReadFile(server.KeyFile)
	testserver.Must(t, err)
	s.write("secrets/acme", string(key))
	s.database("config").Exec(t, "create table partners (Partner text, Number int, Folder text, URL text, Secret text, HostKey text)",
		fmt.Sprintf("insert into partners values ('Acme', 7, '.', '%s', 'acme', '%s')", server.URL, ssh.FingerprintSHA256(server.HostKey)))
	s.run(0, "run", "--once")
	equal(t, s.files("out"), map[string]string{"Acme-order.txt": "text"})
}

func TestStaffIsPolledFromPostgreSQLExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	const total = 3000
	s, db := fromTemplate(t, "staff"), testserver.Postgres(t).Database(t)
	s.env = append(s.env, "HR="+db.URL)
	db.Exec(t, s.read("hr.sql"), "delete from staff; create index on staff (id) where polled is null",
		fmt.Sprintf("insert into staff select 'Name <' || n || '> & co', n, n + 0.10 from generate_series(1, %d) n", total),
		"create function slowly() returns trigger language plpgsql as 'begin perform pg_sleep(0.005); return null; end'",
		"create trigger slowly after update on staff execute function slowly()")
	waiting := func() string { return db.Rows(t, "select count(*) from staff where polled is null")[0] }
	for range 3 {
		before, server := waiting(), s.serve()
		s.await("rows to be taken", func() bool { return waiting() != before || before == "0" })
		server.kill()
	}
	s.run(0, "run", "--once")
	members := slices.Sorted(maps.Values(s.files("out")))
	equal(t, []int{len(members), len(slices.Compact(slices.Clone(members)))}, []int{total, total})
	equal(t, members[0], `<Member xmlns="urn:example:staff:member"><name>Name &lt;1&gt; &amp; co</name><id>1</id><salary>1.10</salary></Member>`)
}

func TestAScheduleRunsAStatementWhoseResultsAreRouted(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
connections: {db: "sqlite:db.db"}
receive:
  clock: {from: {schedule: 1s, zone: UTC}}
send:
  count:
    filter: BTS.ReceivePortName == "clock"
    to: {sql: ["insert into runs values (:Schedule.Time)", "select count(*) as n from runs"], connection: db, reply: Count}
  report: {filter: BTS.MessageType == "Count", to: {file: report.xml, mode: append}}
  never: {filter: BTS.MessageType == "Count", opens: 0 3 29 2 *, closes: 1 3 29 2 *, to: {file: never.xml}}
`)
	s.database("db").Exec(t, "create table runs (at text primary key)")
	s.serve()
	s.await("two runs", func() bool { return strings.Contains(s.read("report.xml"), "<n>2</n>") })
	contains(t, s.read("report.xml"), "<Count><row><n>1</n></row></Count><Count>")
	equal(t, s.read("never.xml"), "")
}

func TestNotifyCopiesBlobsByChangingOnlyTheConnection(t *testing.T) {
	t.Parallel()
	s, server := fromTemplate(t, "notify"), testserver.Azurite(t, nil)
	s.env = append(s.env, "BLOBS=azblob://"+url.UserPassword("account", server.Key).String()+"@test?endpoint="+server.Endpoint)
	blobs := map[string]string{`odd "name" é.csv`: "item,count\n", "empty.csv": "", "large.csv": strings.Repeat("x", 9<<20)}
	for name, content := range blobs {
		_, err := server.Container.NewBlockBlobClient("incoming/"+name).UploadBuffer(t.Context(), []byte(content), nil)
		testserver.Must(t, err)
	}
	s.start("copy-files")
	s.run(0, "run", "--once")
	s.wantNotices(blobs)
	for name, content := range blobs {
		copied, err := server.Container.NewBlobClient("staging/"+name).DownloadStream(t.Context(), nil)
		testserver.Must(t, err)
		data, err := io.ReadAll(copied.Body)
		if testserver.Must(t, errors.Join(err, copied.Body.Close())); string(data) != content {
			t.Errorf("%s was copied with %d bytes", name, len(data))
		}
	}
}

func TestAPolledRowThatXMLCannotHoldIsSuspendedAlone(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "staff")
	s.database("hr").Exec(t, "insert into staff values ('Bell' || char(7), 3, 1, null), ('Last', 4, 1, null)")
	s.run(3, "run", "--once")
	equal(t, []int{len(s.files("out")), len(s.suspended())}, []int{3, 1})
	contains(t, s.suspended()[0].Error, "column name", "0007")
}
