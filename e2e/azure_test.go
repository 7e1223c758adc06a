package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const blobDataset = `{"properties": {"type": "Binary", "linkedServiceName": {"referenceName": "Blobs"},
  "parameters": {"container": {"type": "string"}, "file": {"type": "string", "defaultValue": ""}},
  "typeProperties": {"location": {"container": "@dataset().container", "fileName": {"value": "@dataset().file", "type": "Expression"}}}}}`

const announcingApp = `{"definition": {"triggers": {"manual": {"type": "Request", "kind": "Http"}}, "actions": {
  "Send": {"type": "ApiConnection", "runAfter": {}, "inputs": {"method": "post",
    "host": {"connection": {"name": "@parameters('$connections')['servicebus']['connectionId']"}},
    "path": "/@{encodeURIComponent(encodeURIComponent('copied'))}/messages",
    "body": {"ContentData": "@{base64(triggerBody()?['Message'])}", "SessionId": "@triggerBody()?['SessionID']"}}}}}}`

func TestAnImportedPipelineCopiesFilesAndAnnouncesThemThroughALogicApp(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("factory/dataset/File.json", blobDataset)
	s.write("apps/announce/workflow.json", announcingApp)
	s.write("factory/pipeline/Stage.json", `{"name": "Stage", "properties": {"parameters": {"from": {"type": "string", "defaultValue": "in"}}, "activities": [
  {"name": "Each", "type": "ForEach", "dependsOn": [{"activity": "List", "dependencyConditions": ["Succeeded"]}],
   "typeProperties": {"items": "@activity('List').output.childItems", "activities": [
    {"name": "Copy", "type": "Copy", "typeProperties": {"source": {}, "sink": {}},
     "inputs": [{"referenceName": "File", "type": "DatasetReference", "parameters": {"container": "@pipeline().parameters.from", "file": "@item().name"}}],
     "outputs": [{"referenceName": "File", "type": "DatasetReference", "parameters": {"container": "staging"}}]},
    {"name": "Tell", "type": "WebActivity", "dependsOn": [{"activity": "Copy", "dependencyConditions": ["Succeeded"]}], "typeProperties": {
     "url": "https://example.invalid/workflows/1/triggers/manual/paths/invoke?sig=s3cret", "method": "POST",
     "body": {"SessionID": "@pipeline().RunId", "Message": {"FileName": "@item().name", "FileSize": "@activity('Copy').output.dataWritten"}}}}]}},
  {"name": "List", "type": "GetMetadata", "typeProperties": {"fieldList": ["childItems"],
   "dataset": {"referenceName": "File", "type": "DatasetReference", "parameters": {"container": "@pipeline().parameters.from"}}}}]}}`)
	s.run(0, "import", "factory/pipeline/Stage.json", "apps", "-o", "app")
	s.dir += "/app"
	if strings.Contains(s.read("azure/pipeline/Stage.json")+s.read("trestle.yaml")+s.read("IMPORT.md"), "s3cret") {
		t.Fatal("the signature was copied")
	}
	for _, name := range []string{"a.csv", `odd "name"`, "z"} {
		s.write("data/BLOBS/in/"+name, "content of "+name)
	}
	s.start("Stage")
	s.run(0, "run", "--once")
	equal(t, s.files("data/BLOBS/staging"), s.files("data/BLOBS/in"))
	s.wantNotices(s.files("data/BLOBS/in"))
}

func TestAPipelineLoadsATableOnceAndItsOutcomeFollowsItsLastActivities(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
connections: {db: "sqlite:stock.db", files: "file:."}
workflows:
  load: {datafactory: pipeline/load.json, services: {Db: db, Files: files}}
  strict: {datafactory: pipeline/strict.json}
`)
	s.write("dataset/Csv.json", `{"properties": {"type": "DelimitedText", "linkedServiceName": {"referenceName": "Files"},
		"typeProperties": {"location": {"container": "in", "fileName": "stock.csv"}, "firstRowAsHeader": true}}}`)
	s.write("dataset/Table.json", `{"properties": {"type": "AzureSqlTable", "linkedServiceName": {"referenceName": "Db"}, "typeProperties": {"table": "stock"}}}`)
	s.write("pipeline/load.json", `{"properties": {"activities": [
  {"name": "Broken", "type": "Fail", "typeProperties": {"message": "on purpose", "errorCode": "7"}},
  {"name": "Load", "type": "Copy", "dependsOn": [{"activity": "Broken", "dependencyConditions": ["Failed"]}],
   "inputs": [{"referenceName": "Csv"}], "outputs": [{"referenceName": "Table"}],
   "typeProperties": {"translator": {"mappings": [{"source": {"name": "Item"}, "sink": {"name": "name"}}, {"source": {"name": "Price"}, "sink": {"name": "price"}}]}}},
  {"name": "Note", "type": "Lookup", "dependsOn": [{"activity": "Load", "dependencyConditions": ["Succeeded"]}], "typeProperties": {"dataset": {"referenceName": "Table"},
   "source": {"sqlReaderQuery": "insert into stock values ('@{activity('Broken').error.message}', @{activity('Load').output.rowsCopied}) returning name"}}}]}}`)
	s.write("pipeline/strict.json", `{"properties": {"activities": [
  {"name": "Broken", "type": "Fail", "typeProperties": {"message": "on purpose"}},
  {"name": "Handler", "type": "Wait", "dependsOn": [{"activity": "Broken", "dependencyConditions": ["Failed"]}], "typeProperties": {"waitTimeInSeconds": 0}},
  {"name": "Next", "type": "Wait", "dependsOn": [{"activity": "Broken", "dependencyConditions": ["Succeeded"]}], "typeProperties": {"waitTimeInSeconds": 0}}]}}`)
	s.write("in/stock.csv", "\ufeffPrice,Item\r\n1.5,\"nut, small\"\r\n,bolt\r\n")
	stock := s.database("stock")
	stock.Exec(t, "create table stock (name text, price decimal(9, 2))")
	s.start("load")
	s.start("strict")
	s.run(3, "run", "--once")
	equal(t, stock.Rows(t, "select name, coalesce(price, 'none') from stock"), []string{"nut, small|1.5", "bolt|none", "on purpose|2"})
	suspended := s.suspended()
	equal(t, []any{len(suspended), suspended[0].Port}, []any{1, "strict"})
	contains(t, suspended[0].Error, "Broken failed: on purpose")
}

func TestAnImportedLogicAppCallsRetriesLoopsAndResponds(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	partner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Header.Get("x-api-key") != "from-the-environment":
			w.WriteHeader(http.StatusForbidden)
		case calls.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(string(body), "-1"):
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write(body)
	}))
	defer partner.Close()
	s := newSite(t, "")
	s.write("sum.json", `{"triggers": {"manual": {"type": "Request", "inputs": {"relativePath": "for/{who}"}}}, "actions": {
  "Total": {"type": "InitializeVariable", "inputs": {"variables": [{"name": "total", "type": "Integer"}]}},
  "Wanted": {"type": "Query", "inputs": {"from": "@triggerBody()", "where": "@not(equals(item(), 0))"}},
  "Each": {"type": "Foreach", "foreach": "@body('Wanted')", "runAfter": {"Total": ["SUCCEEDED"], "Wanted": ["Succeeded"]}, "actions": {
    "Ask": {"type": "Http", "inputs": {"method": "POST", "uri": "@{appsetting('Partner')}/echo", "headers": {"x-api-key": "in-the-file"},
      "body": {"n": "@items('Each')"}, "retryPolicy": {"type": "fixed", "count": 2, "interval": "PT0S"}}},
    "Add": {"type": "IncrementVariable", "runAfter": {"Ask": ["Succeeded"]}, "inputs": {"name": "total", "value": "@body('Ask').n"}}}},
  "Good": {"type": "Response", "runAfter": {"Each": ["Succeeded"]},
    "inputs": {"statusCode": 201, "body": {"@{triggerOutputs().relativePathParameters.who}": "@variables('total')"}}},
  "Bad": {"type": "Response", "runAfter": {"Each": ["Failed"]}, "inputs": {"statusCode": 409, "body": "only @{variables('total')}"}}}}`)
	_, said := s.run(0, "import", "sum.json", "-o", "app")
	contains(t, said, "Set PARTNER", "Set SUM_X_API_KEY")
	s.dir, s.env = s.dir+"/app", append(s.env, "PARTNER="+partner.URL, "SUM_X_API_KEY=from-the-environment")
	token, _ := s.run(0, "token", "sum")
	server, bearer := s.serve(), []string{"Authorization", "Bearer " + strings.TrimSpace(token), "Content-Type", "application/json"}
	equal(t, server.post(201, "/sum/for/ada", "[1, 0, 2, 4]", bearer...), `{"ada":7}`)
	equal(t, server.post(409, "/sum/for/ada", "[1, -1, 2]", bearer...), "only 3")
	equal(t, calls.Load(), 7)
}

func TestWhatALogicAppCannotDoHereIsAnOpenItemWithItsLine(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("odd.json", `{"triggers": {"manual": {"type": "Request"}}, "actions": {
  "Code": {"type": "JavaScriptCode"},
  "Text": {"type": "Compose", "inputs": "@chunk('abc', 1)"}}}`)
	s.write("damaged.json", `{"triggers": `)
	_, said := s.run(3, "import", "odd.json", "damaged.json", "-o", "app")
	contains(t, said, "odd.json:2: Code: actions of the type JavaScriptCode", "odd.json:3: Text", "the function chunk", "damaged.json is not JSON", "Disabled: workflow odd")
}
