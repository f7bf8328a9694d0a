package run

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

// object writes one line of JSON, field by field, since an output may not fit in memory.
// Errors of writing stay with the console; err is one of reading the spool.
type object struct {
	out   *streamWriter
	spool *spool
	err   error
}

func (r *runner) newObject(t *task) *object {
	o := &object{out: &streamWriter{console: r.console, stream: job.Stdout}, spool: &r.spool}
	fmt.Fprintf(o.out, `{"index":%d`, t.number-1)
	o.bytes("input", &output{head: []byte(t.input)})
	if r.sweep.Several && utf8.ValidString(t.input) {
		values, _ := json.Marshal(t.values) // strings cannot fail
		fmt.Fprintf(o.out, `,"values":%s`, values)
	} else if r.sweep.Several {
		fmt.Fprint(o.out, `,"values":null`)
	}
	return o
}

func (o *object) end() error {
	fmt.Fprint(o.out, "}\n")
	return o.err
}

// bytes writes the field as text if it is UTF-8, and otherwise as null and its _base64 twin.
func (o *object) bytes(name string, data *output) {
	var err error
	if o.isText(data) {
		fmt.Fprintf(o.out, `,"%s":"`, name)
		_, err = io.Copy(escaper{o.out}, o.spool.reader(data))
	} else {
		fmt.Fprintf(o.out, `,"%s":null,"%[1]s_base64":"`, name)
		encoder := base64.NewEncoder(base64.StdEncoding, o.out)
		_, err = io.Copy(encoder, o.spool.reader(data))
		encoder.Close()
	}
	fmt.Fprint(o.out, `"`)
	o.err = errors.Join(o.err, err)
}

func (o *object) isText(data *output) bool {
	if data.spilled == 0 {
		return utf8.Valid(data.head)
	}
	_, err := io.Copy(io.Discard, transform.NewReader(o.spool.reader(data), encoding.UTF8Validator))
	return err == nil
}

// escaper writes the inside of a JSON string. It works on bytes, so a write may end within a character.
type escaper struct{ out io.Writer }

var jsonEscapes = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`}
	for control := range rune(' ') {
		pairs = append(pairs, string(control), fmt.Sprintf(`\u%04x`, control))
	}
	return strings.NewReplacer(pairs...)
}()

func (e escaper) Write(data []byte) (int, error) {
	_, err := io.WriteString(e.out, jsonEscapes.Replace(string(data)))
	return len(data), err
}

func (r *runner) printJSON(t *task) error {
	fields := struct {
		ID        string       `json:"id"`
		State     string       `json:"state"`
		ExitCode  *int         `json:"exit_code"`
		Truncated bool         `json:"truncated"`
		Killed    []string     `json:"killed,omitempty"`
		Output    any          `json:"output"` // only functions have one
		Error     string       `json:"error"`
		ErrorCode string       `json:"error_code"`
		Worker    string       `json:"worker"`
		BootID    reply.BootID `json:"boot_id"`
		Attempt   int          `json:"attempt"`
		Queued    float64      `json:"queued_ms"`
		Ran       float64      `json:"run_ms"`
		reply.Usage
	}{
		ID: t.result.ID, State: t.result.State.String(), Worker: t.result.Worker, BootID: reply.BootID(t.result.Boot), Attempt: t.result.Attempt,
		Queued: milliseconds(t.result.Queued), Ran: milliseconds(t.result.Ran), Usage: reply.UsageOf(t.result.Used),
	}
	if p := t.result.Process; p != nil {
		fields.ExitCode, fields.Truncated, fields.Killed = &p.ExitCode, p.Truncated, p.Killed
	}
	if fault := t.result.Fault; fault != nil {
		fields.Error, fields.ErrorCode = fault.Message, fault.Code
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	o := r.newObject(t)
	fmt.Fprintf(o.out, ",%s", text[1:len(text)-1])
	o.bytes("stdout", &t.outputs[job.Stdout])
	o.bytes("stderr", &t.outputs[job.Stderr])
	return o.end()
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
