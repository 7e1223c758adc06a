package sql_test

import (
	"fmt"
	"testing"

	"trestle/internal/message"
	"trestle/internal/testserver"
)

// BenchmarkInsert delivers nine-column rows, 4,000 to an attempt.
func BenchmarkInsert(b *testing.B) {
	for name, fresh := range map[string]func() *testserver.Database{
		"sqlite": func() *testserver.Database { return testserver.SQLite(b) }, "postgres": func() *testserver.Database { return postgres(b).Database(b) },
	} {
		for _, rejected := range []int{0, 10} {
			b.Run(fmt.Sprintf("%s/%d%% rejected", name, rejected), func(b *testing.B) {
				db := fresh()
				db.Exec(b, `create table claims (id bigint not null, member text not null, name text not null, provider text not null,
					kind text not null, description text not null, day date not null, amount numeric(12,2) not null check (amount > 0), diagnosis text not null)`)
				messages := make([]*message.Message, 4000)
				for i := range messages {
					amount := "amount=120.50"
					if i*7919%100 < rejected {
						amount = "amount=-1"
					}
					messages[i] = row(fmt.Sprint("id=", 1000000+i), "member=M0012345", "name=Ada Sample", "provider=Northside Clinic", "kind=DEN",
						"description=Dental care", "day=2026-12-28", amount, "diagnosis=K02.9")
				}
				port := inserter(b, db, "insert: claims")
				port.Send(messages...)
				for b.Loop() {
					_, err := port.Try(messages...)
					must(b, err)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(messages)), "ns/row")
			})
		}
	}
}
