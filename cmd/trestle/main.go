// Command trestle is an integration server.
package main

import (
	"context"
	"os"
	_ "time/tzdata" // Windows and small containers have no zone database

	"trestle/internal/cli"
)

func main() {
	relaxCollector()
	os.Exit(cli.Main(context.Background(), registry(), os.Args[1:]))
}
