//go:build cgo

// Command etw-sql is etw sql with DuckDB linked in, which etw itself does without.
package main

import (
	"os"

	_ "github.com/duckdb/duckdb-go/v2"

	"github.com/etw/etw/internal/cli"
)

func main() { os.Exit(cli.Main(append([]string{"sql"}, os.Args[1:]...))) }
