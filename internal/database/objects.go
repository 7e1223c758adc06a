package database

import "trestle/internal/message"

// Objects returns the rows as JSON objects.
func (r *Result) Objects() []any {
	rows := make([]any, len(r.Rows))
	for i, cells := range r.Rows {
		row := make(map[string]any, len(cells))
		for place, field := range r.Fields {
			if row[field.Name] = nil; cells[place].Null {
				continue
			}
			value := field.Value(cells[place])
			row[field.Name] = value.Native()
			// JSON's rule keeps the digits of a decimal that a float64 would lose.
			if exact, err := message.ParseJSON([]byte(value.Text)); value.Kind == message.Number && err == nil {
				row[field.Name] = exact
			}
		}
		rows[i] = row
	}
	return rows
}
