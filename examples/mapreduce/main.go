package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

type commands struct {
	Wordcount wordcountCommand `cmd:"" help:"Count the words of files, as uniq -c prints them."`
	Groupby   groupbyCommand   `cmd:"" help:"Count, sum and average a column of CSV files for each value of another."`
	Worker    workerCommand    `cmd:"" help:"Work for a driver that has the same HARRIER_TOKEN."`
}

type wordcountCommand struct {
	driverFlags
	Paths []string `arg:"" help:"Files and folders."`
}

func (c *wordcountCommand) Run(ctx context.Context, out io.Writer) error {
	counts, err := wordCount.execute(ctx, c.driverFlags, c.Paths, options{})
	if err != nil {
		return err
	}
	return writeCounts(out, counts)
}

type groupbyCommand struct {
	driverFlags
	By        string   `required:"" help:"The column to group by."`
	Value     string   `required:"" help:"The column of numbers."`
	Delimiter string   `default:"," help:"The character between cells."`
	Paths     []string `arg:"" help:"Files with a header row, and folders of .csv files."`
}

func (c *groupbyCommand) Run(ctx context.Context, out io.Writer) error {
	if utf8.RuneCountInString(c.Delimiter) != 1 {
		return fmt.Errorf("--delimiter: %q is not one character; for a tab, write $'\\t'", c.Delimiter)
	}
	groups, err := groupBy.execute(ctx, c.driverFlags, c.Paths, options{By: c.By, Value: c.Value, Delimiter: []rune(c.Delimiter)[0]})
	if err != nil {
		return err
	}
	return writeGroups(out, c.By, groups)
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("mapreduce: ")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	out := bufio.NewWriter(os.Stdout)
	err := kong.Parse(new(commands), kong.Name("mapreduce"),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.BindTo(out, (*io.Writer)(nil))).Run()
	stop()
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		log.Fatal(err)
	}
}
