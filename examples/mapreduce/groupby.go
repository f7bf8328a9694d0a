package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// group is what is known of the rows with one key. The sum is exact, so no order of merging changes it.
type group struct {
	Rows, Numbers int64
	Sum           *big.Rat
}

var groupBy = define("groupby", program[group]{read: readRows, merge: func(a, b group) group {
	return group{a.Rows + b.Rows, a.Numbers + b.Numbers, new(big.Rat).Add(a.Sum, b.Sum)}
}})

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

// readRows emits each row under its key. An empty value counts as a row, but not towards the mean.
func readRows(file io.Reader, o options, emit func(string, group)) error {
	rows := csv.NewReader(file)
	rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = o.Delimiter, -1, o.Delimiter != '\t'
	header, err := nextRow(rows)
	if header == nil {
		return err
	}
	by, err := column(header, o.By)
	if err != nil {
		return err
	}
	value, err := column(header, o.Value)
	if err != nil {
		return err
	}
	for {
		row, err := nextRow(rows)
		if row == nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		if len(row) <= max(by, value) || len(row) > len(header) && !blank(row[len(header):]) {
			return fmt.Errorf("line %d has %d cells and the header %d; fill the row, or quote a cell that holds %q", line, len(row), len(header), o.Delimiter)
		}
		if !utf8.ValidString(row[by]) {
			return fmt.Errorf("line %d: %q is not UTF-8; save the file as CSV UTF-8", line, row[by])
		}
		g := group{Rows: 1, Sum: new(big.Rat)}
		if cell := row[value]; cell != "" {
			if !decimal.MatchString(cell) {
				return fmt.Errorf("line %d: %s: %q is not a number; write it like -1234.5, or leave it empty", line, o.Value, cell)
			}
			g.Numbers = 1
			g.Sum.SetString(cell)
		}
		emit(norm.NFC.String(row[by]), g)
	}
}

// nextRow gives the trimmed cells of the next row that is not blank, or nil at the end.
func nextRow(rows *csv.Reader) ([]string, error) {
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		if !blank(row) {
			return row, nil
		}
	}
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}

func column(header []string, name string) (int, error) {
	named := func(cell string) bool { return strings.EqualFold(cell, name) }
	i := slices.IndexFunc(header, named)
	if i < 0 {
		return 0, fmt.Errorf("no column %q among %.60q; the first row must be the header, with cells parted by --delimiter", name, header)
	}
	if slices.ContainsFunc(header[i+1:], named) {
		return 0, fmt.Errorf("two columns are named %q; rename one", name)
	}
	return i, nil
}

func writeGroups(out io.Writer, by string, groups map[string]group) error {
	table := [][]string{{asText(by), "count", "sum", "mean"}}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		g, mean := groups[key], ""
		if g.Numbers > 0 {
			nearest, _ := new(big.Rat).Quo(g.Sum, big.NewRat(g.Numbers, 1)).Float64()
			mean = strconv.FormatFloat(nearest, 'f', -1, 64)
		}
		digits, _ := g.Sum.FloatPrec()
		table = append(table, []string{asText(key), strconv.FormatInt(g.Rows, 10), g.Sum.FloatString(digits), mean})
	}
	return csv.NewWriter(out).WriteAll(table)
}

// asText keeps a spreadsheet from taking a key for a formula.
func asText(cell string) string {
	if strings.IndexAny(cell, "=+-@") == 0 && !decimal.MatchString(cell) {
		return "'" + cell
	}
	return cell
}
