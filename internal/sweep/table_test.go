package sweep

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestAColumnFileIsReadAsPeopleSaveIt(t *testing.T) {
	const clean, want = "id,path\n1,a b\n2,é\n", "x 'a b' 1|x 'é' 2"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		clean, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean),
		"\n,\nid,path\n\n1,a b\n , \n\"\",\"\"\n2,é\n\n",
		"\ufeff\"id\",\"path\"\r\n\"1\",\"a b\"\r\n\"2\",\"é\"\r\n",
		"id, path\n 1 , \"a b\" \n2,\té\n",
		"id,path,,\n1,a b,,\n2,é\n",
		",path,id\n0,a b,1\n1,é,2\n",
	} {
		if got, err := typed(t, text, "-C , --header : x {path} {id}"); got != want || err != nil {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestQuotesKeepAValueWhole(t *testing.T) {
	for _, c := range []struct{ separator, text, want string }{
		{",", "\"a,b\",\" c \",\"say \"\"d\"\"\",5\" disk\n", `x a,b ' c ' 'say "d"' '5" disk'`},
		{",", "\"a\r\n\r\nb\",c\r\nd,e\r\n", "x 'a\n\nb' c|x d e"},
		{",", "\"a;b\"\n", "x 'a;b'"},
		{`\t`, "{\"a\":1}\t\t\"b\"\n", `x '{"a":1}' '' b`},
		{"~+", "a\n\"b  c\"  d\n", "x a|x 'b  c' d"},
	} {
		if got, err := typed(t, c.text, "-C "+c.separator+" x"); got != c.want || err != nil {
			t.Errorf("%q: got %s, %v", c.text, got, err)
		}
	}
}

func TestAnAmbiguousColumnFileIsRefusedBeforeAnyTask(t *testing.T) {
	for _, c := range []struct{ flags, text, want string }{
		{"-C ,", "Runs of May\n\n1,a\n", `line 1: "Runs of May" has one value, and line 3 has 2; delete it if it is a title`},
		{"-C , --header :", "Runs of May,\nid,path\n1,a\n", "delete it if it is a title"},
		{"-C ,", "Runs, May\n1,a,b\n", "line 2: it has 3 columns, and line 1 has 2"},
		{"-C ,", "1;a\n2;b\n", "line 1: \"1;a\" is not divided into columns; pass --colsep ';'"},
		{"-C ,", "\"1\";\"a\"\n", "line 1: text follows the quote"},
		{"-C ,", "a;0,5\nb;1,5\n", "pass --colsep ';'"},
		{"-C ;", "1\ta\n", `pass --colsep '\t'`},
		{"--header :", "id,path\n1,a\n", "pass --colsep ','"},
		{"-C ,", "1,a\n2,b\n3,c,d\n", "line 3: it has 3 columns"},
		{"-C , --header :", "id,path\n1,a\n2\n", "line 3: it has 1 column, and line 1 has 2"},
		{"-C , --header :", "id,path\n1,a\nid,path\n", "line 3: it repeats the header"},
		{"-C ,", "1,a\n2,\"b\n3,c\n", "line 2: a quote opens a value and none closes it"},
		{"-C ,", "1,a\r2,b\r", "CR alone"},
		{"-C ~ x {2}", "1 a\n2\n", "line 2: it has 1 column"},
	} {
		inFolderWith(t, "f", c.text)
		got, err := typed(t, "", c.flags+" x :::: f")
		if expectRefusal(t, c.text, err, c.want); got != "" {
			t.Errorf("%q: made %s", c.text, got)
		}
	}
}

func TestAStreamRunsUpToItsBadRow(t *testing.T) {
	got, err := typed(t, "1,a\n2\n3,c\n", "-C , x")
	if expectRefusal(t, "a short row", err, "stdin: line 2"); got != "x 1 a" {
		t.Errorf("made %s", got)
	}
}

// FuzzColumns reads any text without a crash, and reads back what package csv writes.
func FuzzColumns(f *testing.F) {
	f.Add("a,\"b\n\"\"c\" ,d\n", "x", ",")
	f.Add("\"", "a\nb", " +")
	f.Fuzz(func(t *testing.T, first, second, separator string) {
		read := func(flags Flags, text string) (values []string, err error) {
			s, err := Open(&flags, []Word{"x"}, strings.NewReader(text))
			if err != nil {
				return nil, err
			}
			err = s.Each(func(in Input) error { values = append(values, in.Values...); return nil })
			return values, err
		}
		for _, header := range []string{"", ":"} {
			if _, err := read(Flags{Colsep: separator, Header: header}, first+second); err != nil && !errors.Is(err, job.Invalid) {
				t.Errorf("got %v", err)
			}
		}
		want := []string{"a", "b", "c", first, second, "d"}
		if strings.ContainsAny(first+second, "\r\x00") || strings.TrimRight(first, padding) != first || strings.TrimRight(second, padding) != second {
			return // package csv does not quote a value for the spaces at its end
		}
		var text strings.Builder
		_ = csv.NewWriter(&text).WriteAll([][]string{want[:3], want[3:]})
		if got, err := read(Flags{Colsep: ","}, text.String()); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text.String(), got, err)
		}
	})
}
