package database

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"trestle/internal/fault"
)

var loadBuffers = sync.Pool{New: func() any { return new([]byte) }}

// postgresLoad copies rows in. If any is rejected, or the table takes no COPY, the server goes through them one by one.
func postgresLoad(ctx context.Context, tx *Tx, insert *Insert, rows Rows, stop bool) (Rejections, error) {
	// A deferred constraint would reject the whole batch at the commit.
	if _, err := tx.Execute(ctx, "set constraints all immediate; "+tx.savepoint); err != nil {
		return nil, err
	}
	if insert.Key == nil {
		err := copyIn(ctx, tx, insert, rows)
		if _, fromServer := postgresClass(err); !fromServer {
			return nil, err
		}
		if _, err := tx.Execute(ctx, tx.rollbackTo); err != nil {
			return nil, err
		}
	}
	return sift(ctx, tx, insert, rows, stop)
}

func copyIn(ctx context.Context, tx *Tx, insert *Insert, rows Rows) error {
	buffer := loadBuffers.Get().(*[]byte)
	defer loadBuffers.Put(buffer)
	data := (*buffer)[:0]
	for cells := rows.Cells; len(cells) > 0; cells = cells[len(insert.Columns):] {
		for i, column := range insert.Columns {
			data = append(appendCopyText(data, column, cells[i]), '\t')
		}
		data[len(data)-1] = '\n'
	}
	*buffer = data
	statement := "copy " + insert.Table.Name + " (" + tx.list(insert.Columns, "#", ", ") + ") from stdin"
	return tx.timed(ctx, func(ctx context.Context) error {
		return onPostgres(tx.Session, func(pg *pgconn.PgConn) error {
			_, err := pg.CopyFrom(ctx, bytes.NewReader(data), statement)
			return err
		})
	})
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendCopyText(data []byte, column *Column, cell Cell) []byte {
	switch {
	case cell.Null:
		return append(data, `\N`...)
	case column.Kind == Binary:
		return hex.AppendEncode(append(data, `\\x`...), []byte(cell.Text))
	}
	text, from := cell.Text, 0
	for i := range len(text) {
		if escape := copyEscapes[text[i]]; escape != 0 {
			data, from = append(append(data, text[from:i]...), '\\', escape), i+1
		}
	}
	return append(data, text[from:]...)
}

// siftProgram takes its rows from a setting of the transaction, and leaves the rejections in another, because a DO block has
// no parameters or results. Assigning to a variable of the column's type, unlike a cast, refuses text that is too long.
const siftProgram = `do $trestle$
declare
	trestle_row text[]; trestle_n int := 0; trestle_column text; trestle_detail text; trestle_rejected text[] := '{}';
	trestle_new %s%%rowtype;
begin
	foreach trestle_row slice 1 in array current_setting('trestle.rows')::text[] loop
		begin
			%s
			trestle_column := '';
			%s;
		exception when others then
			if left(sqlstate, 2) in ('%s') and sqlstate <> '428C9' and sqlerrm not like '%%row-level security%%' then raise; end if;
			get stacked diagnostics trestle_detail = pg_exception_detail;
			trestle_rejected := trestle_rejected || array[trestle_n::text, trestle_column, sqlerrm, trestle_detail];
			exit when %t;
		end;
		trestle_n := trestle_n + 1;
	end loop;
	perform set_config('trestle.rows', to_json(trestle_rejected)::text, true);
end $trestle$; select current_setting('trestle.rows')`

// sift inserts row by row inside the server, which spares a round trip for each rejection.
func sift(ctx context.Context, tx *Tx, insert *Insert, rows Rows, stop bool) (Rejections, error) {
	if _, err := tx.Execute(ctx, "select set_config('trestle.rows', $1, true) is null", arrayText(insert, rows)); err != nil {
		return nil, err
	}
	var assignments strings.Builder
	for i, column := range insert.Columns {
		fmt.Fprintf(&assignments, "trestle_column := '%d'; trestle_new.%s := trestle_row[%d]; ", i, tx.quote(column.Name), i+1)
	}
	// COPY takes a value for an identity column, and a row must fare the same whichever way it goes.
	statement := tx.insertStatement(insert, "("+tx.list(insert.Columns, "trestle_new.#", ", ")+")")
	statement = strings.Replace(statement, ") values (", ") overriding system value values (", 1)
	found := new(Result)
	program := fmt.Sprintf(siftProgram, insert.Table.Name, &assignments, statement, strings.Join(postgresOutages, "', '"), stop)
	if err := tx.Query(ctx, found, program); err != nil {
		return nil, fault.Unreachable.Wrap(err)
	}
	var reported []string
	if err := json.Unmarshal([]byte(found.Rows[0][0].Text), &reported); err != nil {
		return nil, err
	}
	rejections := Rejections{}
	for ; len(reported) >= 4; reported = reported[4:] {
		row, _ := strconv.Atoi(reported[0])
		cause := errors.New(strings.TrimSuffix(reported[2]+": "+reported[3], ": "))
		if column, err := strconv.Atoi(reported[1]); err == nil {
			cause = insert.Columns[column].reject(rows.slice(row, row+1).Cells[column].Text, fmt.Errorf("is refused: %w", cause))
		}
		rejections[row] = tx.explain(fault.Permanent.Wrap(cause))
	}
	return rejections, nil
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func arrayText(insert *Insert, rows Rows) string {
	var text strings.Builder
	text.WriteString("{{")
	for i, cell := range rows.Cells {
		column := i % len(insert.Columns)
		if column > 0 {
			text.WriteByte(',')
		} else if i > 0 {
			text.WriteString("},{")
		}
		switch {
		case cell.Null:
			text.WriteString("NULL")
		case insert.Columns[column].Kind == Binary:
			fmt.Fprintf(&text, `"\\x%x"`, cell.Text)
		default:
			text.WriteByte('"')
			text.WriteString(arrayEscapes.Replace(cell.Text))
			text.WriteByte('"')
		}
	}
	return text.String() + "}}"
}
