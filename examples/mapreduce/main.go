package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

type commands struct {
	Wordcount wordcountCommand `cmd:"" help:"Count the words of files, as uniq -c prints them."`
	Groupby   groupbyCommand   `cmd:"" help:"Count, sum and average a column of CSV files for each value of another."`
	Sort      sortCommand      `cmd:"" help:"Sort lines by their bytes, as LC_ALL=C sort does."`
	Worker    workerCommand    `cmd:"" help:"Join a cluster, and work for the drivers that use it."`
}

type wordcountCommand struct {
	driverFlags
	Paths []string `arg:"" help:"Files and folders."`
}

func (c *wordcountCommand) Run(ctx context.Context, out io.Writer) error {
	files, err := listFiles(c.Paths, "")
	if err != nil {
		return err
	}
	return c.drive(ctx, "wordcount", func(ctx context.Context, r *run) error {
		counts, err := wordCount.execute(ctx, r, files, options{})
		if err != nil {
			return err
		}
		return writeCounts(out, counts)
	})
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
	files, err := listFiles(c.Paths, ".csv")
	if err != nil {
		return err
	}
	return c.drive(ctx, "groupby", func(ctx context.Context, r *run) error {
		groups, err := groupBy.execute(ctx, r, files, options{By: c.By, Value: c.Value, Delimiter: []rune(c.Delimiter)[0]})
		if err != nil {
			return err
		}
		return writeGroups(out, c.By, groups)
	})
}

type sortCommand struct {
	driverFlags
	Generate string   `placeholder:"SIZE" help:"In place of files, make up so many bytes of lines, such as 2G, and only check the result."`
	Paths    []string `arg:"" optional:"" help:"Files and folders."`
}

func (c *sortCommand) Run(ctx context.Context, out io.Writer) error {
	if (c.Generate == "") == (len(c.Paths) == 0) {
		return errors.New("name the files to sort, or give --generate")
	}
	if c.Generate != "" {
		return c.runGenerated(ctx, out)
	}
	files, err := listFiles(c.Paths, "")
	if err != nil {
		return err
	}
	return c.drive(ctx, "sort", func(ctx context.Context, r *run) error {
		sorted, _, err := sortLines(ctx, r, cut(files, r.slots, options{}), partitionsFor(sizeOf(files), r.slots))
		for i := 0; i < len(sorted) && err == nil; i++ {
			err = r.read(ctx, sorted[i], func(part io.Reader) error {
				_, err := io.Copy(out, part)
				return err
			})
		}
		return err
	})
}

func (c *sortCommand) runGenerated(ctx context.Context, out io.Writer) error {
	size, err := parseSize(c.Generate)
	if err != nil {
		return err
	}
	return c.drive(ctx, "sort", func(ctx context.Context, r *run) error {
		d, err := sortGenerated(ctx, r, size)
		if err == nil {
			_, err = fmt.Fprintf(out, "%d lines of %d bytes in all are in order, and have the input's checksum, %x\n", d.Lines, d.Bytes, d.Sum)
		}
		return err
	})
}

func parseSize(text string) (int64, error) {
	const most = 1 << 37
	shift := 10 * (strings.IndexByte("KMG", text[len(text)-1]) + 1)
	size, err := strconv.ParseInt(text[:len(text)-min(shift, 1)], 10, 64)
	if err != nil || size < 1 || size > most>>shift {
		return 0, fmt.Errorf("--generate: %q is not a size from 1 to %dG; write it like 500M", text, most>>30)
	}
	return size << shift, nil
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
