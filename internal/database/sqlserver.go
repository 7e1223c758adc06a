package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"trestle/internal/conn"
	"trestle/internal/entra"
	"trestle/internal/fault"
)

func sqlServer() *dialect {
	return &dialect{
		connector: sqlServerConnector, class: sqlServerClass, execute: sqlServerExecute, query: sqlServerQuery,
		placeholder: func(n int) string { return "@p" + strconv.Itoa(n) }, quotes: "[]",
		begin:     "set transaction isolation level read committed; begin transaction",
		savepoint: "save transaction trestle", rollbackTo: "rollback transaction trestle",
		columns: func(parts []string, quoted string) (string, []any) {
			catalog := "sys"
			if len(parts) == 3 {
				catalog = "[" + strings.ReplaceAll(parts[0], "]", "]]") + "].sys"
			}
			return `select name, type_name(system_type_id), case when is_identity = 1 then 2
				when default_object_id <> 0 or is_computed = 1 or type_name(system_type_id) = 'timestamp' then 1 else 0 end, scale,
				case when type_name(system_type_id) in ('char', 'varchar', 'text') then cast(collationproperty(collation_name, 'CodePage') as int) end
				from ` + catalog + `.columns where object_id = object_id(@p1) order by column_id`, []any{quoted}
		},
		kind: kindsOf(map[Kind]string{
			Text: "char varchar nchar nvarchar text ntext", Integer: "tinyint smallint int bigint", Decimal: "decimal numeric money smallmoney",
			Double: "float", Single: "real", Bool: "bit", Date: "date", Time: "time", DateTime: "datetime datetime2 smalldatetime",
			Zoned: "datetimeoffset", Binary: "binary varbinary image timestamp", GUID: "uniqueidentifier", XML: "xml",
		}),
		bind: func(column *Column, cell Cell) (any, error) {
			if cell.Null && column.Kind == Binary {
				return []byte(nil), nil // an untyped NULL is text, which does not convert to binary
			}
			return standardBind(column, cell)
		},
		valueOf: func(column *Column, placeholder string) string {
			if column.Kind == DateTime { // datetime itself refuses more than three decimals; this way the server rounds
				return "cast(" + placeholder + " as datetime2)"
			}
			return placeholder
		},
		upsert: func(d *dialect, insert *Insert, changed []*Column, _, tuples string) string {
			columns := d.list(insert.Columns, "#", ", ")
			return "merge " + insert.Table.Name + " with (holdlock) as t using (values " + tuples + ") as s (" + columns + ") on " +
				d.list(insert.Key, "t.# = s.#", " and ") + " when matched then update set " + d.list(changed, "# = s.#", ", ") +
				" when not matched then insert (" + columns + ") values (" + d.list(insert.Columns, "s.#", ", ") + ");"
		},
		// An OUTPUT clause is refused on a table with triggers.
		returning:       func(insert, _ string) []string { return []string{insert + "; select scope_identity()"} },
		returnsIdentity: true,
		// The limits are 2,100 parameters, of which sp_executesql takes two, and 1,000 rows. Longer lists compile slowly.
		mostParameters: 2000, mostRows: 128,
	}
}

func sqlServerConnector(c *conn.Connection) (driver.Connector, error) {
	address, options := *c.URL, c.URL.Query()
	if user, password := c.Login(); c.Settings.Auth != "" {
		address.User = nil
	} else if user != "" {
		address.User = url.UserPassword(user, password)
	}
	// Without this the driver encrypts only the login, and trusts any certificate.
	if !slices.ContainsFunc(slices.Collect(maps.Keys(options)), func(key string) bool { return strings.EqualFold(key, "encrypt") }) {
		options.Set("encrypt", "true")
	}
	address.RawQuery = options.Encode()
	config, err := msdsn.Parse(address.String())
	if err != nil {
		return nil, err
	}
	config.DisableRetry = true
	config.ConnTimeout = c.Settings.Timeout + time.Second // neither a login nor a cancellation heeds the context
	if config.TLSConfig != nil && (c.Settings.Trust != "" || c.Settings.Certificate != "" || c.Settings.Insecure) {
		if config.TLSConfig, err = c.TLS(); err != nil {
			return nil, err
		}
		config.TLSConfig.DynamicRecordSizingDisabled = true // SQL Server wants one record for each packet
	}
	connector, err := sqlServerLogin(c, config)
	if err != nil {
		return nil, err
	}
	connector.Dialer = hostDialer{c}
	return advising{connector, "certificate", "name the server's certificate or its authority under the connection's `trust`"}, nil
}

func sqlServerLogin(c *conn.Connection, config msdsn.Config) (*mssql.Connector, error) {
	if c.Settings.Auth == "" {
		return mssql.NewConnectorConfig(config), nil
	}
	credential, err := entra.Credential(c)
	if err != nil {
		return nil, err
	}
	scope := "https://database.windows.net/.default"
	for _, cloud := range []string{"database.usgovcloudapi.net", "database.chinacloudapi.cn"} {
		if strings.HasSuffix(config.Host, "."+cloud) {
			scope = "https://" + cloud + "/.default"
		}
	}
	return mssql.NewSecurityTokenConnector(config, func(ctx context.Context) (string, error) {
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		return token.Token, err
	})
}

// hostDialer makes the driver leave the resolving of names to the connection.
type hostDialer struct{ c *conn.Connection }

func (d hostDialer) HostName() string { return d.c.URL.Hostname() }

func (d hostDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d.c.Dial(ctx, network, address)
}

// sqlServerOutages are the errors below severity 17 that no value causes: syntax, missing objects and rights,
// deadlocks and lock timeouts, a database that is read-only or moving, and Azure SQL's transient errors.
var sqlServerOutages = []int32{
	102, 105, 137, 156, 201, 207, 208, 213, 229, 230, 262, 297, 615, 911, 916, 926, 942, 976, 978, 1205, 1222, 2812, 3906, 3960, 4060, 4221,
	8144, 8145, 10928, 10929, 40197, 40501, 40544, 40613, 49918, 49919, 49920,
}

func sqlServerClass(err error) (fault.Class, bool) {
	failure, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return 0, false
	}
	class := fault.Permanent
	for _, each := range append(failure.All, failure) {
		switch {
		case each.Class >= 20:
			return 0, false // the server has closed the connection
		case each.Class >= 17 || slices.Contains(sqlServerOutages, each.Number):
			return fault.Unreachable, true
		case each.Number == 18456 || each.Number >= 18486 && each.Number <= 18488:
			class = fault.Refused
		}
	}
	return class, true
}

// withEarlierErrors tells all that the server said. The driver gives only the last, often "The statement has been terminated."
func withEarlierErrors(err error) error {
	if failure, ok := errors.AsType[mssql.Error](err); ok && len(failure.All) > 1 {
		return fmt.Errorf("%s %w", failure.All[0].Message, err)
	}
	return err
}

func sqlServerExecute(ctx context.Context, s *Session, statement string, args []any) (int64, error) {
	affected, err := standardExecute(ctx, s, statement, args)
	return affected, withEarlierErrors(err)
}

func sqlServerQuery(ctx context.Context, s *Session, statement string, args []any, to Sink) error {
	return withEarlierErrors(standardQuery(ctx, s, statement, args, to))
}
