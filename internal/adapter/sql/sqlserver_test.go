package sql_test

import (
	"bytes"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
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

func TestTextThatAVarcharColumnCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	server := testserver.NewTDS(t, nil)
	server.Exec(t, "create table t (narrow varchar(9), wide nvarchar(9))")
	expectFault(t, inserter(t, server.Database, "insert: t").Send(row("narrow=René €", "wide=Łódź"), row("narrow=Łódź"))[1], fault.Permanent, "narrow", "1252")
	equal(t, "rows", server.Rows(t, "select * from t"), "René €|Łódź")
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

// procedure gives a stand-in one reply for `exec take`, and then no rows.
func procedure(t *testing.T, reply ...[]byte) *testserver.TDS {
	server, called := testserver.NewTDS(t, nil), false
	server.Script(func(request testserver.TDSRequest) []byte {
		if request.SQL != "exec take" {
			return nil
		} else if called {
			return []byte{}
		}
		called = true
		return bytes.Join(reply, nil)
	})
	return server
}

func forXML(text string) []byte {
	var pieces [][]any
	for piece := range slices.Chunk([]rune(text), 2033) {
		pieces = append(pieces, []any{string(piece)})
	}
	return testserver.TDSResult([]testserver.TDSColumn{{Name: "XML_F52E2B61-18A1-11d1-B105-00805F49916B"}}, pieces...)
}

func TestForXMLPiecesAreJoinedUnderTheRoot(t *testing.T) {
	t.Parallel()
	fragments := strings.Repeat(`<Member name="René &amp; co"/>`, 40_000)
	rooted := `<Staff xmlns="urn:staff">` + fragments + "</Staff>"
	wrapped := `<ns0:Staff xmlns:ns0="urn:staff">` + fragments + "</ns0:Staff>"
	for _, c := range []struct {
		reply         []byte
		options, want string
	}{
		{forXML(fragments), "root: 'urn:staff#Staff'", wrapped},
		{testserver.TDSResult([]testserver.TDSColumn{{}}, []any{fragments}), "root: 'urn:staff#Staff'", wrapped}, // as with TYPE
		{forXML(rooted), "root: 'urn:staff#Staff'", rooted},
		{forXML(rooted), "", rooted},
	} {
		l := poller(t, procedure(t, c.reply).Database, "exec take", c.options)
		l.Drain()
		equal(t, c.options, l.Bodies(), c.want)
	}
	l := poller(t, procedure(t, testserver.TDSResult([]testserver.TDSColumn{{}}, []any{nil})).Database, "exec take", "root: Staff")
	l.Drain()
	equal(t, "for no rows", l.Bodies())
}

func TestAnErrorAfterTheRowsPublishesNothing(t *testing.T) {
	t.Parallel()
	rows := testserver.TDSResult([]testserver.TDSColumn{{Name: "id"}}, []any{"1"})
	for _, reply := range [][][]byte{{rows}, {rows, rows}} {
		server := procedure(t, append(reply, testserver.TDSError(50000, "too late"))...)
		l := poller(t, server.Database, "exec take", "")
		if _, err := l.Poll(); err == nil || !strings.Contains(err.Error(), "too late") {
			t.Error(err)
		}
		equal(t, "last request", []string{server.Requests()[len(server.Requests())-1].SQL}, "rollback")
		l.Drain()
		equal(t, "taken", l.Bodies())
	}
}

// The bytes follow the definitions of the types in [MS-TDS] 2.2.5.5.1.
func TestSQLServerValuesAreReadAsTheServerSpellsThem(t *testing.T) {
	t.Parallel()
	digits, _ := new(big.Int).SetString("12345678901234567890123456789012345678", 10)
	magnitude := digits.FillBytes(make([]byte, 16))
	slices.Reverse(magnitude)
	var columns []testserver.TDSColumn
	var values []any
	want := ""
	for i, c := range [][3]string{
		{"2410", "ff19966f868b11d0b42d00c04fc964ff", "6F9619FF-8B86-D011-B42D-00C04FC964FF"},
		{"2410", "", ""},
		{"6a050902", "01e8030000", "10.00"},
		{"6a11260a", "00" + hex.EncodeToString(magnitude), "-1234567890123456789012345678.9012345678"},
		{"6e08", "0000000039300000", "1.2345"},
		{"6801", "01", "true"},
		{"28", "07240b", "2000-01-01"},
		{"6f08", "ac8e0000" + "e1322900", "2000-01-01T02:30:00.003"},
		{"2a00", "282300" + "07240b", "2000-01-01T02:30:00"},
		{"2b00", "282300" + "07240b" + "4a01", "2000-01-01T08:00:00+05:30"},
	} {
		kind, _ := hex.DecodeString(c[0])
		value, _ := hex.DecodeString(c[1])
		columns, values = append(columns, testserver.TDSColumn{Name: fmt.Sprint("c", i), Type: kind}), append(values, value)
		if c[2] != "" {
			want += fmt.Sprintf("<c%d>%s</c%[1]d>", i, c[2])
		}
	}
	l := poller(t, procedure(t, testserver.TDSResult(columns, values)).Database, "exec take", "")
	l.Drain()
	if got := l.Bodies(); len(got) != 1 || got[0] != "<row>"+want+"</row>" {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAzureSQLSignsInWithEntraID(t *testing.T) {
	t.Parallel()
	certificate := testserver.NewCertificate(t)
	server, authority := testserver.NewTDS(t, &certificate.TLS), testserver.NewAuthority(t, certificate)
	server.Exec(t, "create table t (id int)")
	url := "{url: 'sqlserver://127.0.0.1:" + server.Port + "', " + authority.Settings + ", password: right}"
	inserter(t, &testserver.Database{URL: url}, "insert: t").MustSend(row("id=1"))
	if !server.LoginHolds(authority.Token.Load().(string)) || server.LoginHolds("application") {
		t.Error("the login should hold the token, and no name")
	}
	_, err := inserter(t, &testserver.Database{URL: strings.Replace(url, "right", "wrong", 1)}, "insert: t").Try(row("id=1"))
	expectFault(t, err, fault.Refused, "AADSTS")
}
