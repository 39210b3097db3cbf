// Command fanlog runs the broker, and talks to one from a shell.
package main

import (
	"context"
	"os"

	"github.com/fanlog/fanlog/internal/cli"
)

func main() { os.Exit(cli.Main(context.Background(), os.Args[1:])) }
