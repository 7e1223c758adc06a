package database

import (
	"database/sql/driver"
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

func mySQL() *dialect {
	return &dialect{
		connector: mySQLConnector, class: mySQLClass, execute: standardExecute, query: standardQuery,
		placeholder: func(int) string { return "?" }, quotes: "``", backslashes: true,
		begin:     "set transaction isolation level read committed; start transaction",
		savepoint: "savepoint trestle", rollbackTo: "rollback to savepoint trestle",
		columns: func(parts []string, _ string) (string, []any) {
			var schema any
			if len(parts) > 1 {
				schema = parts[0]
			}
			// MariaDB spells the lack of a default as the word NULL.
			return `select column_name, if(column_type = 'tinyint(1)', 'boolean', data_type),
				if(extra like '%auto_increment%', 2, coalesce(column_default, 'NULL') <> 'NULL' or extra <> ''), numeric_scale
				from information_schema.columns
				where table_schema = coalesce(?, database()) and table_name = ? order by ordinal_position`, []any{schema, parts[len(parts)-1]}
		},
		kind: kindsOf(map[Kind]string{
			Text: "char varchar tinytext text mediumtext longtext", Integer: "tinyint smallint mediumint int bigint year", Decimal: "decimal",
			Double: "double", Single: "float", Bits: "bit", Bool: "boolean", Date: "date", DateTime: "datetime timestamp",
			Binary: "binary varbinary tinyblob blob mediumblob longblob",
		}),
		bind: standardBind,
		valueOf: func(column *Column, placeholder string) string {
			if column.Kind == Bits {
				return "cast(" + placeholder + " as unsigned)"
			}
			return placeholder
		},
		upsert: func(d *dialect, _ *Insert, changed []*Column, plain, _ string) string {
			return plain + " on duplicate key update " + d.list(changed, "# = values(#)", ", ")
		},
		returning:       func(insert, _ string) []string { return []string{insert, "select last_insert_id()"} },
		returnsIdentity: true, mostParameters: 10000, mostRows: 256,
	}
}

func mySQLConnector(c *conn.Connection) (driver.Connector, error) {
	config, err := mysql.ParseDSN("/?" + c.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	config.User, config.Passwd = c.Login()
	config.Net, config.Addr, config.DBName = "tcp", c.HostPort("3306"), strings.TrimPrefix(c.URL.Path, "/")
	config.DialFunc, config.Logger = c.Dial, new(mysql.NopLogger)
	config.InterpolateParams, config.MultiStatements, config.ClientFoundRows, config.ParseTime = true, true, true, false
	if config.TLS = nil; config.TLSConfig == "" {
		if config.TLS, err = c.TLS(); err != nil {
			return nil, err
		}
	}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	if config.Params["sql_mode"] == "" { // or the server would cut and invent values
		config.Params["sql_mode"] = "concat(@@sql_mode, ',STRICT_ALL_TABLES')"
	}
	connector, err := mysql.NewConnector(config)
	return advising{connector, "does not support TLS", "to connect without encryption, add ?tls=false to the URL"}, err
}

// mySQLOutages are the errors that no value causes, beyond those of the states 08, 40 and 42: a full disk, a lock
// timeout, a server that is read-only or stopping, a killed query.
var mySQLOutages = []uint16{1021, 1030, 1041, 1046, 1114, 1205, 1290, 1317, 1792, 1836, 1927, 1969, 3024}

func mySQLClass(err error) (fault.Class, bool) {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return 0, false
	}
	switch state := string(failure.SQLState[:2]); {
	case state == "28":
		return fault.Refused, true
	case state == "08" || state == "40" || state == "42" || slices.Contains(mySQLOutages, failure.Number):
		return fault.Unreachable, true
	}
	return fault.Permanent, true
}
