package sql

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"trestle/internal/database"
	"trestle/internal/xml/tree"
)

// frame returns the markup around the rows of a result, and the element for each, as BizTalk's WCF-SQL adapter has them.
type frame func(result int, fields []database.Field) (opening, closing string, row *tree.Name)

func pollingShape(root *tree.Name, typed bool) shape {
	if typed {
		return shape{root: root, row: root, named: true, frame: typedFrame("TypedPollingResultSet", root.Space)}
	}
	return shape{root: root, row: root, named: true, frame: dataSetFrame, inside: "PolledData"}
}

// typedFrame gives the list and its rows one name, which ends in the result's number.
func typedFrame(name, rowSpace string) frame {
	return func(result int, _ []database.Field) (opening, closing string, row *tree.Name) {
		numbered := fmt.Sprint(name, result)
		return "<" + numbered + ">", "</" + numbered + ">", tree.NewName(rowSpace, numbered, "")
	}
}

var schemaTypes = map[database.Kind]string{
	database.Integer: "long", database.Decimal: "decimal", database.Double: "double", database.Single: "float", database.Bool: "boolean",
	database.Date: "dateTime", database.DateTime: "dateTime", database.Zoned: "dateTime", database.Time: "duration", database.Binary: "base64Binary",
}

// dataSetFrame is .NET's form of a DataSet: a schema, and then the rows as a diffgram.
func dataSetFrame(_ int, fields []database.Field) (opening, closing string, row *tree.Name) {
	var columns strings.Builder
	for i, field := range fields {
		fmt.Fprintf(&columns, `<xs:element minOccurs="0" name="%s" type="xs:%s"/>`, columnName(field, i), cmp.Or(schemaTypes[field.Kind], "string"))
	}
	opening = `<DataSet xmlns="http://schemas.datacontract.org/2004/07/System.Data">` +
		`<xs:schema id="NewDataSet" xmlns="" xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:msdata="urn:schemas-microsoft-com:xml-msdata">` +
		`<xs:element msdata:IsDataSet="true" name="NewDataSet"><xs:complexType><xs:sequence>` +
		`<xs:element minOccurs="0" maxOccurs="unbounded" name="NewTable"><xs:complexType><xs:sequence>` + columns.String() +
		`</xs:sequence></xs:complexType></xs:element></xs:sequence></xs:complexType></xs:element></xs:schema>` +
		`<diffgr:diffgram xmlns:diffgr="urn:schemas-microsoft-com:xml-diffgram-v1"><NewDataSet xmlns="">`
	return opening, `</NewDataSet></diffgr:diffgram></DataSet>`, tree.NewName("", "NewTable", "")
}

func columnName(field database.Field, place int) string {
	return tree.EscapeName(cmp.Or(field.Name, fmt.Sprint("Column", place+1)))
}

func (r *renderer) openFrame(out []byte) []byte {
	if r.framing {
		return out
	}
	r.framing = true
	return append(out, r.opening...)
}

func (r *renderer) closeFrame(out []byte) []byte {
	if !r.framing {
		return out
	}
	r.framing = false
	return append(out, r.closing...)
}

// asAdapterWrites spells dates as xs:dateTime and times as xs:duration, as the adapter's schemas declare them.
func (r *renderer) asAdapterWrites(cells []database.Cell) []database.Cell {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		switch kind := r.fields[i].Kind; {
		case kind == database.Date && len(cell.Text) == len("2006-01-02"):
			cells[i].Text += "T00:00:00"
		case kind == database.Time && len(cell.Text) >= len("15:04:05"):
			cells[i].Text = "PT" + cell.Text[:2] + "H" + cell.Text[3:5] + "M" + cell.Text[6:] + "S"
		}
	}
	return cells
}

// enclosed returns an element around markup. Without a namespace it takes that of its parent.
func enclosed(space, name, markup string) string {
	if space == "" {
		return "<" + name + ">" + markup + "</" + name + ">"
	}
	return "<" + name + ` xmlns="` + html.EscapeString(space) + `">` + markup + "</" + name + ">"
}
