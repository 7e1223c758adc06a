package sql_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

func TestWideRowsAreSplitBelowSQLServersLimitsInOneTransaction(t *testing.T) {
	t.Parallel()
	server := testserver.NewTDS(t, nil)
	var columns, fields []string
	for i := range 40 {
		columns, fields = append(columns, fmt.Sprint("c", i, " int")), append(fields, fmt.Sprint("c", i, "=1"))
	}
	server.Exec(t, "create table t ("+strings.Join(columns, ", ")+")")
	port, messages, inserts := inserter(t, server.Database, "insert: t"), slices.Repeat([]*message.Message{row(fields...)}, 300), 0
	server.Script(func(request testserver.TDSRequest) []byte {
		if strings.HasPrefix(request.SQL, "insert into [t]") {
			if inserts++; inserts == 3 {
				return testserver.TDSError(1205, "Transaction was deadlocked and has been chosen as the victim.")
			}
		}
		return nil
	})
	_, err := port.Try(messages...)
	expectFault(t, err, fault.Unreachable, "deadlocked")
	equal(t, "rows after the deadlock", server.Rows(t, "select count(*) from t"), "0")
	port.MustSend(messages...)
	equal(t, "rows", server.Rows(t, "select count(*) from t"), "300")
}

func TestNothingRunsInATransactionThatSQLServerHasRolledBack(t *testing.T) {
	t.Parallel()
	server := testserver.NewTDS(t, nil)
	server.Exec(t, "create table t (id int)")
	doomed := false
	server.Script(func(request testserver.TDSRequest) []byte {
		switch {
		case doomed && request.SQL == "rollback transaction trestle":
			return testserver.TDSError(3903, "The ROLLBACK TRANSACTION request has no corresponding BEGIN TRANSACTION.")
		case request.SQL == "rollback":
			doomed = false
		case doomed:
			t.Errorf("ran outside a transaction: %s", request.SQL)
		case strings.HasPrefix(request.SQL, "insert into [t]") && slices.Contains(request.Args, "3"):
			doomed = true
			return testserver.TDSError(3609, "The transaction ended in the trigger.")
		}
		return nil
	})
	results := inserter(t, server.Database, "insert: t").Send(row("id=1"), row("id=2"), row("id=3"), row("id=4"), row("id=5"))
	expectFault(t, results[2], fault.Permanent, "trigger")
	equal(t, "rows", server.Rows(t, "select id from t"), "1", "2", "4", "5")
}

func TestSQLServerGetsExactTextAndTellsTheFirstCause(t *testing.T) {
	t.Parallel()
	const exact = "1234567890123456789012345678.0123456780"
	server := testserver.NewTDS(t, nil)
	server.Exec(t, "create table t (amount decimal(38,10) check (amount > 0), at datetime, zoned datetimeoffset, data varbinary(9))")
	port := inserter(t, server.Database, "insert: t")
	port.MustSend(row("amount="+exact, "at=2027-03-28 02:30:00.12345", "zoned=2027-01-02T03:04+0530"))
	request := server.Requests()[len(server.Requests())-2]
	equal(t, "sent", []string{request.SQL, fmt.Sprint(request.Args), request.Declared[strings.LastIndex(request.Declared, "@"):]},
		"insert into [t] ([amount], [at], [zoned], [data]) values (@p1, cast(@p2 as datetime2), @p3, @p4)",
		"["+exact+" 2027-03-28T02:30:00.12345 2027-01-02T03:04:00+05:30 <nil>]", "@p4 varbinary(max)")
	expectFault(t, port.Send(row("amount=-1"))[0], fault.Permanent, "CHECK constraint")
}

func TestSQLServerIsEncryptedAndVerifiedUnlessTheURLOptsOut(t *testing.T) {
	t.Parallel()
	try := func(server *testserver.TDS, options string) error {
		url, _, _ := strings.Cut(server.URL, "?")
		server.Exec(t, "create table if not exists t (id int)")
		_, err := inserter(t, &testserver.Database{URL: "{url: '" + url + "', " + options + "}"}, "insert: t").Try(row("id=1"))
		return err
	}
	expectFault(t, try(testserver.NewTDS(t, nil), ""), fault.Unreachable, "does not support encryption")

	// The certificates that older servers make for themselves can have a negative serial number.
	own := testserver.NewCertificate(t).TLS
	own.Certificate[0] = bytes.Replace(own.Certificate[0], []byte{2, 4, 0x7e}, []byte{2, 4, 0xfe}, 1)
	pinned := testserver.WriteFile(t, t.TempDir(), "own.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]})))
	server := testserver.NewTDS(t, &own)
	expectFault(t, try(server, ""), fault.Unreachable, "unknown authority", "`trust`")
	expectFault(t, try(server, "trust: "+testserver.NewCertificate(t).File), fault.Unreachable, "certificate")
	must(t, try(server, "trust: "+pinned))
}
