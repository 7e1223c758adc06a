package sql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/sql"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

const wcf = "http://schemas.microsoft.com/Sql/2008/05/"

func tableRequest(operation, table, content string) string {
	return fmt.Sprintf(`<%s xmlns="%sTableOp/dbo/%s" xmlns:i="http://www.w3.org/2001/XMLSchema-instance">%s</%[1]s>`, operation, wcf, table, content)
}

// ask sends one request, and returns its response without the adapter's part of each namespace.
func ask(t *testing.T, port *adaptertest.Port, request string) []string {
	t.Helper()
	port.MustSend(adaptertest.Message(request))
	body, err := port.Replies[0].Body.Bytes()
	must(t, err)
	_, err = port.Replies[0].Body.Tree()
	must(t, err)
	return []string{strings.ReplaceAll(string(body), wcf, "")}
}

func TestTableOperationsAnswerAsTheAdapterDoes(t *testing.T) {
	t.Parallel()
	server := testserver.NewTDS(t, nil)
	server.Exec(t, "create table Pet (Id integer primary key, Name nvarchar(9), Born datetime)")
	port := adaptertest.NewPort(t, setup(server.Database, &sql.Requests{},
		"wcf_sql: [TableOp/Insert/dbo/Pet, TableOp/Select/dbo/Pet, TableOp/Update/dbo/Pet, TableOp/Delete/dbo/Pet], reply: true"))
	const long = `<long xmlns="http://schemas.microsoft.com/2003/10/Serialization/Arrays">`
	equal(t, "insert", ask(t, port, tableRequest("Insert", "Pet",
		`<Rows><Pet><Name>O'Hare</Name><Born>2020-01-01T01:30:00+02:00</Born></Pet><Pet><Name>Rex</Name><Born i:nil="true"/></Pet></Rows>`)),
		`<InsertResponse xmlns="TableOp/dbo/Pet"><InsertResult>`+long+`1</long>`+long+`2</long></InsertResult></InsertResponse>`)
	equal(t, "rows", server.Rows(t, "select Id, Name, Born || '' from Pet where Id = 1"), "1|O'Hare|2019-12-31T23:30:00")
	equal(t, "update", ask(t, port, tableRequest("Update", "Pet", `<Rows><RowPair><After><Name>Max</Name></After><Before><Born i:nil="true"/></Before></RowPair></Rows>`)),
		`<UpdateResponse xmlns="TableOp/dbo/Pet"><UpdateResult>1</UpdateResult></UpdateResponse>`)
	equal(t, "delete", ask(t, port, tableRequest("Delete", "Pet", `<Rows><Pet><Name>O'Hare</Name></Pet></Rows>`)),
		`<DeleteResponse xmlns="TableOp/dbo/Pet"><DeleteResult>1</DeleteResult></DeleteResponse>`)
	equal(t, "select", ask(t, port, tableRequest("Select", "Pet", `<Columns>*</Columns><Query>where Id > 0</Query>`)),
		`<SelectResponse xmlns="TableOp/dbo/Pet"><SelectResult><Pet xmlns="Types/Tables/dbo"><Id>2</Id><Name>Max</Name></Pet></SelectResult></SelectResponse>`)
}

func TestABadRequestFailsAloneAndACompositeOneAsAWhole(t *testing.T) {
	t.Parallel()
	server := testserver.NewTDS(t, nil)
	server.Exec(t, "create table Pet (Name nvarchar(9))")
	port := adaptertest.NewPort(t, setup(server.Database, &sql.Requests{}, "wcf_sql: [CompositeOperation, TableOp/Insert/dbo/Pet], reply: true"))
	add := func(table, name string) string {
		return tableRequest("Insert", table, "<Rows><Pet><Name>"+name+"</Name></Pet></Rows>")
	}
	var messages []*message.Message
	for _, request := range []string{
		"<All>" + add("Pet", "undone") + add("Gone", "x") + "</All>",
		tableRequest("Delete", "Pet", "<Rows><Pet><Name>kept</Name></Pet></Rows>"),
		"<All>" + tableRequest("Delete", "Pet", "<Rows><Pet/></Rows>") + "</All>",
		"<All>" + tableRequest("Select", "Pet", "<Query>were</Query><Columns>Nothing</Columns>") + "</All>",
		add("Pet", "kept"),
	} {
		messages = append(messages, adaptertest.Message(request))
	}
	results := port.Send(messages...)
	for i, cause := range []string{"no table [dbo].[Gone]", "the port allows", "no columns", "Select/dbo/Pet"} {
		expectFault(t, results[i], fault.Permanent, cause)
	}
	equal(t, "rows", server.Rows(t, "select Name from Pet"), "kept")
	if response := ask(t, port, `<All xmlns="urn:a">`+add("Pet", "b")+"</All>")[0]; !strings.HasPrefix(response, `<AllResponse xmlns="urn:a"><InsertResponse`) {
		t.Error(response)
	}
}

func TestAProcedureAnswersWithItsResultsAndOutputs(t *testing.T) {
	t.Parallel()
	server := testserver.NewTDS(t, nil)
	var called testserver.TDSRequest
	server.Script(func(request testserver.TDSRequest) []byte {
		switch {
		case strings.Contains(request.SQL, "sys.parameters"):
			return testserver.TDSResult(make([]testserver.TDSColumn, 5), []any{"@Id", "int", "0", "10", "0"}, []any{"@Unused", "int", "0", "10", "0"}, []any{"@Note", "varchar", "1", "0", "0"})
		case strings.Contains(request.SQL, "exec @r"):
			called = request
			return slices.Concat(testserver.TDSResult([]testserver.TDSColumn{{Name: "A"}}, []any{"1"}, []any{"2"}), testserver.TDSResult([]testserver.TDSColumn{{Name: "B"}}, []any{"3"}),
				testserver.TDSResult([]testserver.TDSColumn{{Name: "trestle_outcome"}, {Name: "Note"}}, []any{"0", "a<b"}))
		}
		return nil
	})
	port := adaptertest.NewPort(t, setup(server.Database, &sql.Requests{}, "wcf_sql: [TypedProcedure/dbo/Ship, Procedure/dbo/Ship], reply: true"))
	const row = ` xmlns="ProceduresResultSets/dbo/Ship">`
	equal(t, "typed", ask(t, port, `<Ship xmlns="`+wcf+`TypedProcedures/dbo"><Id>7</Id></Ship>`),
		strings.NewReplacer("S0", "StoredProcedureResultSet0", "S1", "StoredProcedureResultSet1").Replace(
			`<ShipResponse xmlns="TypedProcedures/dbo"><S0><S0`+row+`<A>1</A></S0><S0`+row+`<A>2</A></S0></S0><S1><S1`+row+`<B>3</B></S1></S1>`+
				`<ReturnValue>0</ReturnValue><Note>a&lt;b</Note></ShipResponse>`))
	equal(t, "call", []string{called.SQL, fmt.Sprint(called.Args)},
		"declare @r int, @v2 nvarchar(max); exec @r = [dbo].[Ship] @Id = @p1, @Note = @v2 output; select @r as trestle_outcome, @v2 as [Note]", "[7]")
	untyped := ask(t, port, `<Ship xmlns="`+wcf+`Procedures/dbo"><Id>7</Id></Ship>`)[0]
	if !strings.Contains(untyped, "<ShipResult><DataSet") || !strings.Contains(untyped, "<NewTable><B>3</B></NewTable></NewDataSet></diffgr:diffgram></DataSet></ShipResult>") {
		t.Error(untyped)
	}
}

func TestPollsTakeTheAdaptersShapes(t *testing.T) {
	t.Parallel()
	results := [][]byte{testserver.TDSResult([]testserver.TDSColumn{{Name: "A"}}, []any{"1"}), testserver.TDSResult([]testserver.TDSColumn{{Name: "B"}}, []any{"2"})}
	l := poller(t, procedure(t, results...).Database, "exec take", "root: 'urn:p#TypedPolling', shape: typed")
	l.Drain()
	equal(t, "typed", l.Bodies(), strings.ReplaceAll(`<TypedPolling xmlns="urn:p"><#0><#0 xmlns="urn:p"><A>1</A></#0></#0><#1><#1 xmlns="urn:p"><B>2</B></#1></#1></TypedPolling>`, "#", "TypedPollingResultSet"))
	l = poller(t, procedure(t, results...).Database, "exec take", "root: 'urn:p#Polling', shape: dataset")
	l.Drain()
	body := l.Bodies()[0]
	if _, err := adaptertest.Message(body).Body.Tree(); err != nil || !strings.HasPrefix(body, `<Polling xmlns="urn:p"><PolledData><DataSet`) || strings.Count(body, "<NewTable>") != 2 {
		t.Error(body, err)
	}
}
