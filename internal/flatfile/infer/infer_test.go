package infer

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"trestle/internal/flatfile"
	"trestle/internal/project"
	"trestle/internal/xml/xsd"
)

// findings spells a result on one line.
func findings(r *Result) string {
	parts := []string{r.Layout + r.Delimiter}
	if r.TitleRows > 0 {
		parts = append(parts, fmt.Sprint("titles=", r.TitleRows))
	}
	if r.Nesting != "" {
		parts = append(parts, "["+r.Nesting+"]")
	}
	for _, record := range r.Records {
		for _, f := range record.Fields {
			parts = append(parts, when(r.Header || r.options.Names != nil, f.Name+"=")+f.Example+when(f.Type != "string", ":"+f.Type)+when(f.Format != "", ":"+f.Format))
		}
	}
	return strings.Join(parts, " ") + fmt.Sprint(" ×", r.Messages)
}

func TestFindings(t *testing.T) {
	for _, c := range []struct{ name, sample, want string }{
		{"header row", "Claim Id,Name,Amount,Served\n007,\"Lee, A\",12,20260131\n008,Bo,,20260201\n", "delimited, ClaimId=007 Name=Lee, A Amount=12:decimal Served=20260131:date:yyyyMMdd ×2"},
		{"no header row", "C-1,Ada,1.5\nC-2,Bo,2\n", "delimited, C-1 Ada 1.5:decimal ×2"},
		{"one line", "a|1|true", "delimited| a 1:long true:boolean ×1"},
		{"only text", "name,city\nAda,Paris\nBo,Oslo\n", "delimited, name=Ada city=Paris ×2"},
		{"decimal commas", "Ada;1,5\nBo;2,25\n", "delimited; Ada 1,5 ×2"},
		{"semicolons in quotes", "\"a;b\",1\n\"c;d\",2\n", "delimited, a;b 1:long ×2"},
		{"tabs and a line break", "id\tnote\n1\t\"x\ny\"\n2\tz, w\n", "delimited\t id=1:long note=x\ny ×2"},
		{"single quotes", "'a,b','c',1\n'd','e',2\n", "delimited, a,b c 1:long ×2"},
		{"titles", "Claims, March 2026\n\nid,name,n\n1,a,2\n", "delimited, titles=1 id=1:long name=a n=2:long ×1"},
		{"titles from a spreadsheet", "Report,,\n,,\nid,name,n\n1,a,2\n,,\n", "delimited, titles=1 id=1:long name=a n=2:long ×1"},
		{"a title without a header row", "Report 2026\n1;a\n2;b\n3;c\n", "delimited; titles=1 1:long a ×3"},
		{"odd headings", ",Unit price (€),2026,a,a\n0,1.5,7,x,y\n1,2,8,x,y\n", "delimited, Field1=0:long UnitPrice=1.5:decimal _2026=7:long a=x a_2=y ×2"},
		{"a kind is no tag", "DEN,1,a\nINP,2,b\nDEN,3,c\n", "delimited, DEN 1:long a ×3"},
		{"totals and an empty last column", "id,name,n,\n1,a,2,\nTotal,,2,\n", "delimited, id=1:long name=a n=2:long ×1"},
		{"numbers in addresses", "Mill Lane;4415 Lund\nHigh St, 223;400-38 Oslo\n", "delimited; Mill Lane 4415 Lund ×2"},
		{"Excel's hint", "sep=;\nId;Name;Amt\n1;a;1,5\n2;b;2,5\n", "delimited; titles=1 Id=1:long Name=a Amt=1,5 ×2"},
		{"a missing value is no heading", "Smith,John,N/A\nJones,Mary,12\nBrown,Al,14\n", "delimited, Smith John N/A ×3"},
		{"short rows", "id,name,note\n1,a\n2,b,x\n", "delimited, id=1:long name=a note=x ×2"},
		{"day or month", "1,01/02/2026,13/02/2026,2/13/2026\n2,03/04/2026,01/02/2026,1/2/2026\n", "delimited, 1:long 01/02/2026 13/02/2026:date:dd/MM/yyyy 2/13/2026:date:M/d/yyyy ×2"},
		{"times", "2026-01-31,2026-01-31T10:00:00Z,2026-01-31 10:00\n", "delimited, 2026-01-31:date 2026-01-31T10:00:00Z:dateTime 2026-01-31 10:00:dateTime:yyyy-MM-dd HH:mm ×1"},
		{"one column", "Account\n1001\n1002\n1003\n", "delimited Account=1001 ×3"},
		{"a field on each line", "Zoë\r\nSample\r\n34\r\nMain St, Malmö", "lines Zoë Sample 34:long Main St, Malmö ×1"},
		{"orders", "H,1,a\nD,x,1,2\nD,y,2,3\nH,2,b\nD,z,3,4\n", "delimited, [H D+] 1:long a x 1:long 2:long ×2"},
		{"nested loops", "FH|f\nPO|1|a\nLI|x\nNT|n|m|o\nLI|y\nPO|2|b\nLI|z\nFT|2\n", "delimited| [FH (PO (LI NT?)+)+ FT] f 1:long a x n m o 2:long ×1"},
		{"any order", "00;a\n10;1;2\n20;x\n10;1;2\n00;b\n20;y\n10;3;4\n", "delimited; [00 (10 | 20)+] a 1:long 2:long x ×2"},
		{"quoted tags", "\"H\",\"a\"\n\"D\",\"b\",1\n\"T\",1\n", "delimited, [H D+ T] a b 1:long 1:long ×1"},
		{"columns", "0001 Ada Lee     12.50 20260131\n0002 Bob Ray    130.00 20260201\n0003 Al           1.00 20260202\n", "positional 0001 Ada Lee 12.50:decimal 20260131:date:yyyyMMdd ×3"},
		{"columns that touch", "0001Ada       Paris\n0002BartolomeoRome \n0003Cy        Oslo \n", "positional 0001 Ada Paris ×3"},
		{"columns with commas", "1  Lee, Ada    12,5  x\n2  Ray, Bo     13,5  y\n3  Oz, Al      14,5  z\n", "positional 1:long Lee, Ada 12,5 x ×3"},
		{"columns with headings", "Stock 2026\n\nID   Item name   Count\n---- ----------- -----\n0001 Red bolt       12\n0002 Tan nut       130\n0003 Big cog         7\n", "positional titles=1 ID=0001 ItemName=Red bolt Count=12:long ×3"},
		{"columns padded to bytes", "01  Zoë   Paris  7\n02  Bo     Malmö 8\n03  Cy     Oslo   9\n", "positional 01 Zoë Paris 7:long ×3"},
		{"no-break spaces", "01  Ada   Paris  7\n02\u00A0\u00A0Bo\u00A0\u00A0\u00A0\u00A0Rome\u00A0\u00A0\u00A08\n03  Cy    Oslo   9\n", "positional 01 Ada Paris 7:long ×3"},
		{"trimmed columns", "01  Ada   Paris\n02  Bo    Rome\n03  Cy\n04  Di    Oslo\n", "positional 01 Ada Paris ×4"},
		{"tagged columns", "HDR20260131ACME\nDTL0001Bolt    12\nDTL0002Nut      7\nTRL0002\n", "positional [HDR DTL+ TRL] 20260131:date:yyyyMMdd ACME 0001 Bolt 12:long 0002 ×1"},
		{"tagged columns of one length", "1ACME  20260131\n60001Bolt    12\n60102Nut      7\n90002          \n", "positional [1 6+ 9] ACME 20260131:date:yyyyMMdd 0001 Bolt 12:long 0002 ×1"},
	} {
		if r, err := Schema([]byte(c.sample), Options{}); err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := findings(r); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestOptionsOverrideFindings(t *testing.T) {
	for _, c := range []struct {
		options      Options
		sample, want string
	}{
		{Options{DayFirst: new(true)}, "1,01/02/2026\n", "delimited, 1:long 01/02/2026:date:dd/MM/yyyy ×1"},
		{Options{Header: new(true)}, "x,y\na,b\n", "delimited, x=a y=b ×1"},
		{Options{Header: new(false)}, "id,n\n1,2\n", "delimited, id n ×2"},
		{Options{Names: []string{"", "Day"}, Types: map[string]string{"id": "string", "Day": "date:yyMMdd"}}, "id,n\n1,260131\n", "delimited, id=1 Day=260131:date:yyMMdd ×1"},
		{Options{Delimiter: "::"}, "a::b,c\n", "delimited:: a b,c ×1"},
		{Options{Quote: "none"}, "\"a\",\"b\n", `delimited, "a" "b ×1`},
		{Options{Widths: map[string][]int{"": {2, 3}}}, "ab012\ncd034\n", "positional ab 012 ×2"},
		{Options{Tags: new(true)}, "A,1\nB,2\nA,3\nB,4\n", "delimited, [A B] 1:long 2:long ×2"},
		{Options{Layout: Lines}, "a,b\nc,d\n", "lines a,b c,d ×1"},
		{Options{OneMessage: true, Charset: "latin1"}, "\xE9,1\nb,2\n", "delimited, é 1:long ×1"},
	} {
		if r, err := Schema([]byte(c.sample), c.options); err != nil {
			t.Errorf("%q: %v", c.sample, err)
		} else if got := findings(r); got != c.want {
			t.Errorf("%q:\n got %q\nwant %q", c.sample, got, c.want)
		}
	}
}

func TestRefusesWhatWouldBeMisread(t *testing.T) {
	for sample, want := range map[string]string{
		"\n":                            "empty",
		"id,name\n1,Ren\xE9\n":          "--charset",
		"i\x00d\x00":                    "UTF-16",
		"id,name\n1,a\n2,Lee, A\n3,c\n": "line 3 has 3 fields",
		"1,\"a,b\",2\n3,\"c,4\n5,e,6\n": "line 2 has a quote",
		"01  Ada   Paris\n02  Zoe\u0308   Rome \n03  Cy    Oslo \n": "line 2 has an accent",
		"1,\"a,2\n3,c\",4\n5,e,6\n":                                 "look like whole records",
	} {
		if _, err := Schema([]byte(sample), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", sample, err, want)
		}
	}
}

func TestTheSchemaWritesItsSampleBack(t *testing.T) {
	for _, sample := range []string{
		"Zoë\r\nSample\r\n34\r\nMalmö",
		"\uFEFFClaim Id;Name;Day;Count\n007;\"Lee; \"\"A\"\"\";31.01.2026;\n008;Bo;01.02.2026;3\n",
		"\"a\",1\r\n\"b\",2\r\n",
		"H,1\nD,x,1\nD,y,2\nH,2\nD,z,3\n",
		"0001 Ada      12.50\n0002 Bob Ray 130.00\n",
		"HDR20260131\nDTL0001Bolt    12\nDTL0002Nut      7\nTRL0002\n",
		"Ada   12 x\nBo   130 y\n",
	} {
		r, err := Schema([]byte(sample), Options{Namespace: "urn:example"})
		if err != nil {
			t.Fatal(err)
		}
		schema, _ := xsd.NewLoader(project.New(fstest.MapFS{"s.xsd": {Data: r.Schema}})).Load("s.xsd")
		grammar, _ := flatfile.Compile(schema, schema.Elements[0])
		var file []byte
		for i, doc := range r.Preview {
			text, err := flatfile.NewWriter(grammar, flatfile.Options{}, false).Write(nil, doc, nil)
			if err != nil {
				t.Fatal(err)
			}
			file = append(file, text.Data[min(i, 1)*text.Preamble:]...)
		}
		if string(file) != sample {
			t.Errorf("%q was written back as %q", sample, file)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add("id,name\n1,\"a\"\n")
	f.Add("HDR1\nDTL01Bolt  1\nDTL02Nut   7\nTRL2\n")
	f.Add("ID  Name\n--- ----\n01  Ada\n02  Bo\n")
	f.Fuzz(func(t *testing.T, sample string) {
		if r, err := Schema([]byte(sample), Options{}); err == nil && len(r.Schema) == 0 {
			t.Error("no schema and no error")
		}
	})
}
