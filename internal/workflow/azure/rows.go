package azure

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/workflow/azure/wdl"
)

// eachRow reads the rows of a dataset's text or JSON files.
func (d *dataset) eachRow(ctx context.Context, s selection, source any, use func(map[string]any) error) error {
	option := func(name string) string {
		return cmp.Or(wdl.TextAt(source, "formatSettings", name), wdl.TextAt(s.properties, "format", name), wdl.TextAt(s.properties, name))
	}
	entries, err := s.entries(ctx)
	for i := 0; i < len(entries) && err == nil; i++ {
		file := s.folder.Join(entries[i].Name)
		err = file.Read(ctx, func(content io.Reader) error {
			text, err := charset.NewReader(content, option("encodingName"))
			if err != nil {
				return err
			} else if d.format == "json" {
				return jsonRows(text, use)
			}
			return textRows(bufio.NewReader(text), option, use)
		})
	}
	return err
}

func jsonRows(text io.Reader, use func(map[string]any) error) error {
	decoder := json.NewDecoder(io.LimitReader(text, message.MaxLoaded))
	for decoder.More() {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return err
		}
		value, err := message.ParseJSON(raw)
		rows, isList := value.([]any)
		if !isList {
			rows = []any{value}
		}
		for i := 0; i < len(rows) && err == nil; i++ {
			if row, isObject := rows[i].(map[string]any); isObject {
				err = use(row)
			} else {
				err = errors.New("a row is not an object")
			}
		}
		if err != nil {
			return err
		}
	}
	// More hides a failure to read.
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errors.New("the text is not JSON"))
	}
	return nil
}

func textRows(text *bufio.Reader, option func(string) string, use func(map[string]any) error) error {
	delimiter := []rune(cmp.Or(option("columnDelimiter"), ","))
	if len(delimiter) != 1 || cmp.Or(option("quoteChar"), `"`) != `"` || strings.Trim(option("rowDelimiter"), "\r\n") != "" {
		return fault.Permanent.Wrap(errors.New(`only text with a one-character delimiter, the quote " and a row on each line is supported`))
	}
	for range number(option("skipLineCount"), 0) {
		if _, err := text.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	reader := csv.NewReader(text)
	reader.Comma = delimiter[0]
	var columns []string
	for null := option("nullValue"); ; {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if columns == nil && isTrue(option("firstRowAsHeader")) {
			columns = record
			continue
		}
		row := make(map[string]any, len(record))
		for i, field := range record {
			if i == len(columns) {
				columns = append(columns, fmt.Sprint("Prop_", i))
			}
			if row[columns[i]] = field; field == null || field == "" && !strings.EqualFold(option("treatEmptyAsNull"), "false") {
				row[columns[i]] = nil
			}
		}
		if err := use(row); err != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}
