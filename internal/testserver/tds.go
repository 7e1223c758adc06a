package testserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// TDS stands in for SQL Server. It speaks the wire protocol to the real driver, keeps SQL Server's limits on parameters
// and rows, and runs statements on SQLite after a little rewriting. It shows what is sent and how replies are
// read; it does not show that SQL Server accepts the statements.
type TDS struct {
	*Database
	Port        string
	certificate *tls.Certificate

	mu       sync.Mutex
	script   func(TDSRequest) []byte
	requests []TDSRequest
	login    []byte
}

// NewTDS starts a stand-in, which encrypts if it has a certificate.
func NewTDS(t testing.TB, certificate *tls.Certificate) *TDS {
	t.Helper()
	listener := Listen(t)
	s := &TDS{Database: SQLite(t), certificate: certificate}
	_, s.Port, _ = net.SplitHostPort(listener.Addr().String())
	if s.URL = "sqlserver://tester:tds-password@" + listener.Addr().String(); certificate == nil {
		s.URL += "?encrypt=disable"
	}
	var sessions sync.WaitGroup
	sessions.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = socket.Close() })
			sessions.Go(func() { s.serve(t.Context(), socket); _ = socket.Close() })
		}
	})
	t.Cleanup(func() { _ = listener.Close(); sessions.Wait() })
	return s
}

// Script answers requests ahead of SQLite, with TDSResult and TDSError joined. It returns nil for those that it leaves.
func (s *TDS) Script(script func(TDSRequest) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Requests returns the requests so far.
func (s *TDS) Requests() []TDSRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// LoginHolds reports whether the latest login carried some text in the clear, such as an access token.
func (s *TDS) LoginHolds(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(string(s.login), string(wide(text)))
}

func (s *TDS) greet(ctx context.Context, socket net.Conn) (io.ReadWriter, error) {
	const encryptOn, encryptUnsupported = 1, 2
	if _, _, err := readTDS(socket); err != nil {
		return nil, err
	}
	if s.certificate == nil {
		return socket, writeTDS(socket, tdsReply, []byte{1, 0, 6, 0, 1, 0xff, encryptUnsupported})
	}
	if err := writeTDS(socket, tdsReply, []byte{1, 0, 6, 0, 1, 0xff, encryptOn}); err != nil {
		return nil, err
	}
	carrier := &handshaking{Conn: socket}
	secure := tls.Server(carrier, &tls.Config{Certificates: []tls.Certificate{*s.certificate}, MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS12})
	err := secure.HandshakeContext(ctx)
	carrier.done = true
	return secure, err
}

func (s *TDS) serve(ctx context.Context, socket net.Conn) {
	wire, err := s.greet(ctx, socket)
	if err != nil {
		return
	}
	session, err := s.DB.Conn(ctx)
	if err != nil {
		return
	}
	defer func() { _ = session.Raw(func(any) error { return driver.ErrBadConn }) }() // this closes it, and so rolls back
	for err == nil {
		kind, payload, readErr := readTDS(wire)
		if readErr != nil {
			return
		}
		reply := done(doneAttention)
		switch kind {
		case tdsLogin:
			s.mu.Lock()
			s.login = payload
			s.mu.Unlock()
			reply = append(sized(tokenLoginAck, []byte{1, 0x74, 0, 0, 4, 0, 16, 0, 0, 0}), done(0)...)
		case tdsBatch, tdsRPC:
			reply = append(s.answer(ctx, session, parseRequest(kind, payload)), done(0)...)
		}
		err = writeTDS(wire, tdsReply, reply)
	}
}

var (
	tdsPhrases = strings.NewReplacer(
		"set transaction isolation level read committed; begin transaction", "begin immediate",
		"save transaction", "savepoint", "rollback transaction trestle", "rollback to trestle", "scope_identity()", "last_insert_rowid()", "@@rowcount", "changes()", "[dbo].", "",
	)
	tdsCasts = regexp.MustCompile(`cast\((@p\d+) as datetime2\)`)
)

const tdsColumns = `select name, substr(type, 1, instr(type || '(', '(') - 1), iif(type like 'integer', 2, dflt_value is not null),
	iif(instr(type, ','), cast(substr(type, instr(type, ',') + 1) as int), 0), iif(type like 'varchar%', 1252, null)
	from pragma_table_info(trim(replace(@p1, '[dbo]' || '.', ''), '[]'))`

func (s *TDS) answer(ctx context.Context, session *sql.Conn, request TDSRequest) []byte {
	s.mu.Lock()
	s.requests = append(s.requests, request)
	script := s.script
	s.mu.Unlock()
	if script != nil {
		if reply := script(request); reply != nil {
			return reply
		}
	}
	switch {
	case len(request.Args)+2 > 2100:
		return TDSError(8003, "The incoming request has too many parameters.")
	case strings.Count(request.SQL, "), (") >= 1000:
		return TDSError(10738, "The number of row value expressions exceeds 1000.")
	case strings.Contains(request.SQL, "sys.columns"):
		request.SQL = tdsColumns
	}
	args := make([]any, len(request.Args))
	for i, value := range request.Args {
		args[i] = sql.Named(fmt.Sprint("p", i+1), value)
	}
	reply, err := tdsQuery(ctx, session, tdsCasts.ReplaceAllString(tdsPhrases.Replace(request.SQL), "$1"), args)
	switch {
	case err == nil:
		return reply
	case strings.Contains(err.Error(), "constraint"):
		return append(TDSError(547, err.Error()), TDSError(3621, "The statement has been terminated.")...)
	}
	return TDSError(208, err.Error())
}

func tdsQuery(ctx context.Context, session *sql.Conn, statement string, args []any) ([]byte, error) {
	rows, err := session.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close() // Err reports it
	names, err := rows.Columns()
	columns, targets := make([]TDSColumn, len(names)), make([]any, len(names))
	for i, name := range names {
		columns[i].Name, targets[i] = name, new(sql.NullString)
	}
	var all [][]any
	for err == nil && rows.Next() {
		err = rows.Scan(targets...)
		row := make([]any, len(names))
		for i, target := range targets {
			row[i], _ = target.(*sql.NullString).Value()
		}
		all = append(all, row)
	}
	if err != nil || rows.Err() != nil || len(names) == 0 {
		return nil, cmp.Or(err, rows.Err())
	}
	return TDSResult(columns, all...), nil
}
