// Package demo sets up the claims bridge in a scratch folder, with an FTP server and two SQLite databases.
package demo

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"trestle/internal/app"
	"trestle/internal/demo/ftpd"
	"trestle/internal/ops"
)

// Demo is the claims application with its sample files waiting on its FTP server.
type Demo struct {
	Dir string
	// Drop is the folder that the FTP server serves, and URL leads to it.
	Drop, URL string

	server    *ftpd.Server
	warehouse *sql.DB
	shown     int64
}

// Start prepares the demo. It points this process's variables at its own servers, whatever they held.
func Start(ctx context.Context, registry app.Registry) (*Demo, error) {
	dir, err := os.MkdirTemp("", "trestle-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{Dir: dir, Drop: filepath.Join(dir, "ftp")}
	if err := d.prepare(ctx, registry); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) prepare(ctx context.Context, registry app.Registry) (err error) {
	if err := ops.Init(ctx, d.Dir, "claims", registry); err != nil {
		return err
	}
	if err := d.hurry(); err != nil {
		return err
	}
	if err := os.CopyFS(d.Drop, os.DirFS(filepath.Join(d.Dir, "samples"))); err != nil {
		return err
	}
	if d.server, err = ftpd.Start(ctx, d.Drop, "provider", rand.Text()); err != nil {
		return err
	}
	d.URL = d.server.URL()
	d.warehouse, err = sql.Open("sqlite", "file:"+url.PathEscape(filepath.Join(d.Dir, "warehouse.db"))+"?_pragma=busy_timeout(5000)")
	return errors.Join(err, os.Setenv("PROVIDER", d.URL), os.Unsetenv("REFERENCE"), os.Unsetenv("WAREHOUSE"))
}

// hurry has files taken sooner than suits a real FTP server, where an upload may pause.
func (d *Demo) hurry() error {
	file := filepath.Join(d.Dir, "trestle.yaml")
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	const location = "        connection: provider\n"
	return os.WriteFile(file, []byte(strings.Replace(string(text), location, location+"        settle: 1s\n", 1)), 0o600) //nolint:gosec // the demo's own temporary folder
}

// Claim is a row of the warehouse's table.
type Claim struct {
	ID          string `json:"claim_id"`
	Member      string `json:"member_name"`
	Description string `json:"description"`
	Date        string `json:"service_date"`
	Amount      string `json:"amount"`
}

// Arrived returns the rows that are new since it was last called.
func (d *Demo) Arrived(ctx context.Context) ([]Claim, error) {
	rows, err := d.warehouse.QueryContext(ctx, `select rowid, claim_id, member_name, description, cast(service_date as text),
		printf('%.2f', amount) from claims where rowid > ? order by rowid`, d.shown)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var claims []Claim
	for rows.Next() {
		var c Claim
		if err := rows.Scan(&d.shown, &c.ID, &c.Member, &c.Description, &c.Date, &c.Amount); err != nil {
			return nil, err
		}
		claims = append(claims, c)
	}
	return claims, rows.Err()
}

// Close stops the FTP server and removes the folder.
func (d *Demo) Close() (err error) {
	if d.server != nil {
		err = d.server.Close()
	}
	if d.warehouse != nil {
		err = errors.Join(err, d.warehouse.Close())
	}
	return errors.Join(err, os.RemoveAll(d.Dir))
}
