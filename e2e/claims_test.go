package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"trestle/internal/testserver"
)

func claimLines(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, "C-%d,Member %d,DEN,20261228,1.25\r\n", n, n)
	}
	return lines.String()
}

const badClaim = "C-0,Bad,DEN,20261228,twelve\r\n"

// newClaims is the claims example, taking files as soon as they are there.
func newClaims(t *testing.T) *site {
	t.Parallel()
	s := fromTemplate(t, "claims")
	s.edit("trestle.yaml", "        mask:", "        settle: 0s\n        mask:")
	return s
}

// wantClaims checks the number of rows, and that none is there twice.
func (s *site) wantClaims(count int) {
	s.Helper()
	equal(s.T, s.database("warehouse").Rows(s, "select count(*), count(distinct claim_id) from claims"), []string{fmt.Sprintf("%d|%d", count, count)})
}

func TestClaimsGoFromFTPIntoPostgreSQLByChangingOnlyTheURLs(t *testing.T) {
	t.Parallel()
	s := fromTemplate(t, "claims")
	ftp, postgres := testserver.FTP(t), testserver.Postgres(t)
	reference, warehouse := postgres.Database(t), postgres.Database(t)
	reference.Exec(t, s.read("reference.sql"))
	warehouse.Exec(t, s.read("warehouse.sql"))
	for name, content := range s.files("samples") {
		testserver.WriteFile(t, ftp.Folder, name, content)
	}
	s.env = append(s.env, "PROVIDER="+ftp.URL, "REFERENCE="+reference.URL, "WAREHOUSE="+warehouse.URL)

	s.run(0, "check", "--connect")
	s.run(3, "run", "--once")

	equal(t, warehouse.Rows(t, "select claim_id, member_name, description, service_date::text, amount::text from claims order by 1"), []string{
		"C-1001|Sample, Ada|Dental care|2026-12-28|120.50",
		"C-1002|René Exemple|Hospital stay|2026-12-29|8400.00",
		"C-1005|O'Test <&>|Prescription|2026-12-30|9.99",
		"C-2001|Xml Sender|Dental care|2026-12-31|75.25",
	})
	left, err := os.ReadDir(ftp.Folder)
	testserver.Must(t, err)
	equal(t, len(left), 0)
	equal(t, len(s.suspended()), 2)
}

func TestTheDemoShowsTheClaimsInTheTable(t *testing.T) {
	t.Parallel()
	out, log := newSite(t, "").run(0, "demo", "--once")
	contains(t, out, "C-1001", "Dental care", "120.50", "C-2001")
	contains(t, log, "suspended")
}

func TestABadRecordIsSuspendedWithItsPlaceAndResumedOnceItsCauseIsGone(t *testing.T) {
	s := newClaims(t)
	s.write("drop/monday.txt", s.read("samples/monday.txt"))
	s.run(3, "run", "--once")
	s.wantClaims(3)
	suspended := s.suspended()
	contains(t, suspended[0].Error, "monday.txt", "line 4", "ZZZ")
	contains(t, suspended[1].Error, "monday.txt", "line 3", "Amount", "twelve")
	original, _ := s.run(0, "show", suspended[0].ID, "--original")
	equal(t, original, s.read("samples/monday.txt"))

	delivered := s.records("messages", "--where", `ClaimId == "C-1002"`)
	var stages []string
	for _, step := range s.records("show", delivered[0].ID)[0].Trail {
		stages = append(stages, step.Stage)
	}
	equal(t, stages, []string{"receive", "decode", "promote", "validate", "lookup", "map", "send"})

	s.database("reference").Exec(t, "insert into claim_types values ('ZZZ', 'Other')")
	s.run(0, "resume", "--all")
	s.run(3, "run", "--once")
	s.wantClaims(4)
	equal(t, s.records("messages", "--where", `ClaimId == "C-1004"`)[0].State, "delivered")

	s.run(0, "terminate", s.suspended()[0].ID)
	s.run(0, "run", "--once")
	equal(t, len(s.records("messages", "--state", "terminated")), 1)
}

func TestRecordsResumedFromALargeFileAreReadAgainByTheNewestSchema(t *testing.T) {
	s := newClaims(t)
	var file strings.Builder
	for n := range 30 {
		fmt.Fprintf(&file, "%sX-%d,Free,DEN,20261228,none\r\n", claimLines(n*200+1, n*200+200), n)
	}
	s.write("drop/large.txt", file.String())
	s.run(3, "run", "--once")
	s.wantClaims(6000)

	s.edit("schemas/Claim.xsd", "xs:decimal", "xs:string")
	s.edit("maps/claim-row.yaml", "amount: Claim/Amount", "amount: translate(Claim/Amount, 'none', '0')")
	s.run(0, "resume", "--port", "claims")
	s.run(0, "run", "--once")
	s.wantClaims(6030)
}

func TestWithErrorsFileOneBadRecordHoldsBackAllUntilTheFileIsResumed(t *testing.T) {
	for _, count := range []int{5, 9000} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			s := newClaims(t)
			s.edit("trestle.yaml", "    steps:", "    errors: file\n    steps:")
			s.write("drop/bad.txt", claimLines(1, count)+"C-0,New,NEW,20261228,1\r\n")
			s.write("drop/good.txt", claimLines(10_001, 10_010))
			s.run(3, "run", "--once")
			s.wantClaims(10)
			equal(t, len(s.records("messages")), 11)
			contains(t, s.suspended()[0].Error, "bad.txt", fmt.Sprint("line ", count+1), "NEW", "no record of this file")

			s.database("reference").Exec(t, "insert into claim_types values ('NEW', 'New')")
			s.run(0, "resume", "--all")
			s.run(0, "run", "--once")
			s.wantClaims(count + 11)
		})
	}
}

func TestARowThatTheDatabaseRejectsIsSuspendedAlone(t *testing.T) {
	s := newClaims(t)
	warehouse := s.database("warehouse")
	warehouse.Exec(t, "create unique index one_each on claims (claim_id)", "insert into claims values ('C-7', '', '', '', '2026-01-01', 0)")
	s.write("drop/a.txt", claimLines(1, 20))
	s.run(3, "run", "--once")
	s.wantClaims(20)
	contains(t, s.suspended()[0].Error, "a.txt", "line 7", "UNIQUE")

	warehouse.Exec(t, "delete from claims where amount = 0")
	s.run(0, "resume", "--all")
	s.run(0, "run", "--once")
	s.wantClaims(20)
}

func TestNothingIsLostOrSuspendedWhileADatabaseIsAway(t *testing.T) {
	for _, name := range []string{"reference.db", "warehouse.db"} {
		t.Run(name, func(t *testing.T) {
			s := newClaims(t)
			here, away := filepath.Join(s.dir, name), filepath.Join(s.dir, "away")
			testserver.Must(t, os.Rename(here, away))
			s.write("drop/a.txt", claimLines(1, 20))
			_, log := s.run(3, "run", "--once")
			contains(t, log, name)
			equal(t, len(s.suspended())+len(s.files("drop")), 0)
			status, _ := s.run(0, "status")
			contains(t, status, name)

			s.serve()
			testserver.Must(t, os.Rename(away, here))
			s.awaitClaims(20)
		})
	}
}

func (s *site) awaitClaims(count int) {
	s.Helper()
	s.await("the claims", func() bool { return s.claims() >= count })
	s.wantClaims(count)
}

func (s *site) claims() (count int) {
	warehouse := s.database("warehouse").DB
	defer warehouse.Close()
	testserver.Must(s, warehouse.QueryRow("select coalesce(max(rowid), 0) from claims").Scan(&count))
	return count
}

func TestKillsAndStopsInMidFileLoseAndRepeatNothing(t *testing.T) {
	const total = 60_000
	s := newClaims(t)
	s.write("drop/big.txt", claimLines(1, total))
	random := rand.New(rand.NewPCG(1, 2))
	for round := 0; round < 8 && s.claims() < total; round++ {
		before, server := s.claims(), s.serve()
		s.await("progress", func() bool { return s.claims() > before || s.claims() == total })
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond) // to vary where the kill falls
		if round%3 == 2 {
			testserver.Must(t, server.process.Process.Signal(syscall.SIGTERM))
			testserver.Must(t, server.process.Wait())
		}
		server.kill()
	}
	s.run(0, "run", "--once")
	s.wantClaims(total)
}

func TestAFileThatWasTakenIsProcessedByTheVersionThatTookIt(t *testing.T) {
	s := newClaims(t)
	s.env = append(s.env, "REFERENCE=sqlite:missing.db")
	s.write("drop/a.txt", claimLines(1, 3))
	s.run(3, "run", "--once")

	s.env = s.env[:len(s.env)-1]
	s.edit("maps/claim-row.yaml", "normalize-space(Claim/MemberName)", `"'changed'"`)
	s.write("drop/b.txt", claimLines(4, 4))
	s.run(0, "run", "--once")
	equal(t, s.database("warehouse").Rows(t, "select member_name from claims order by rowid"), []string{"Member 1", "Member 2", "Member 3", "changed"})
}

func TestRequestsAreAnsweredOnlyWithTheTruth(t *testing.T) {
	s := newClaims(t)
	s.edit("trestle.yaml", "- http: /claims", "- http: /claims\n        max_size: 1MB")
	server := s.serve()
	token, _ := s.run(0, "token", "claims")
	bearer := []string{"Authorization", "Bearer " + strings.TrimSpace(token)}

	server.post(401, "/claims", claimLines(1, 1))
	server.post(401, "/claims", claimLines(1, 1), "Authorization", "Bearer wrong")
	server.post(413, "/claims", claimLines(1, 40_000), bearer...)
	contains(t, server.post(422, "/claims", badClaim, bearer...), "twelve")
	contains(t, server.post(422, "/claims", strings.Repeat(badClaim, 3000), bearer...), "twelve")
	contains(t, server.post(422, "/claims", "", bearer...), "no records")
	equal(t, len(s.records("messages", "--state", "refused")), 3002)
	equal(t, len(s.suspended()), 0)

	contains(t, server.post(202, "/claims", claimLines(1, 2)+badClaim, bearer...), `"accepted":2,"suspended":1`)
	for _, body := range []string{claimLines(3, 4), claimLines(5, 5000)} {
		keyed := append([]string{"Idempotency-Key", body[:4]}, bearer...)
		server.post(202, "/claims", body, keyed...)
		contains(t, server.post(202, "/claims", body, keyed...), "duplicate")
	}
	_, complaint := s.run(1, "run", "--once")
	contains(t, complaint, "another `trestle run`")

	server.kill()
	s.run(3, "run", "--once")
	s.wantClaims(5000)
}

func TestARunningServerTakesUpResumedMessages(t *testing.T) {
	s := newClaims(t)
	s.write("drop/a.txt", "C-1,New,NEW,20261228,1\n")
	s.serve()
	s.await("the suspension", func() bool { return len(s.suspended()) == 1 })
	s.database("reference").Exec(t, "insert into claim_types values ('NEW', 'New')")
	s.run(0, "resume", "--where", `ClaimType == "NEW"`)
	s.awaitClaims(1)
}

func TestTheBacklogOfARemovedPortIsSuspendedUntilItIsBack(t *testing.T) {
	s := newClaims(t)
	s.env = append(s.env, "WAREHOUSE=sqlite:missing.db")
	s.write("drop/a.txt", claimLines(1, 3))
	s.run(3, "run", "--once")

	s.env = s.env[:len(s.env)-1]
	s.edit("trestle.yaml", "  warehouse:\n    filter", "  renamed:\n    filter")
	s.run(3, "run", "--once")
	contains(t, s.suspended()[2].Error, "send warehouse is no longer in the application")

	s.edit("trestle.yaml", "  renamed:", "  warehouse:")
	s.run(0, "resume", "--all")
	s.run(0, "run", "--once")
	s.wantClaims(3)
}

func TestAPlantedSecretReachesNoLogOrStore(t *testing.T) {
	const secret = "pl4nted-s3cret"
	s := newClaims(t)
	s.edit("trestle.yaml", "${WAREHOUSE:-sqlite:warehouse.db}", "postgres://user:"+secret+"@127.0.0.1:"+testserver.FreePort(t)+"/db")
	s.edit("trestle.yaml", "- http: /claims", "- http: /claims\n        token: "+secret)
	s.write("drop/a.txt", claimLines(1, 3))
	_, log := s.run(3, "run", "--once")
	contains(t, log, "refused")
	status, _ := s.run(0, "status")
	all := log + status
	for _, content := range s.files(".trestle") {
		all += content
	}
	if strings.Contains(all, secret) {
		t.Fatal("the secret leaked")
	}
}
