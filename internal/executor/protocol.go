package executor

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	json "github.com/go-json-experiment/json/v1" // several times as fast as encoding/json on large values

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/reply"
)

// maxLine holds the largest output in base64, with room to spare.
const maxLine = job.MaxTaskSize * 3 / 2

var errLongLine = fmt.Errorf("wrote a line of over %d MiB on descriptor 4; store a large output, and return where", maxLine>>20)

// header is a request but for its input.
type header struct {
	ID      uint64 `json:"id"`
	Job     string `json:"job"`
	Index   int    `json:"index"`
	Attempt int    `json:"attempt"`

	Dir        string             `json:"dir,omitempty"`
	SharedFile string             `json:"shared_file,omitempty"`
	Resources  map[string]float64 `json:"resources,omitempty"`
	Units      map[string][]int   `json:"units,omitempty"`
	GPUs       []string           `json:"gpus,omitempty"`
}

// encodeRequest splices the input in, since the encoder would change its spacing and escapes.
func encodeRequest(task *worker.Task, id uint64, input []byte) ([]byte, error) {
	line, err := json.Marshal(header{
		ID: id, Job: task.Job, Index: task.Index, Attempt: task.Attempt, Dir: task.Dir, SharedFile: task.SharedFile,
		Resources: task.Resources, Units: task.Units, GPUs: task.GPUs,
	})
	if err != nil {
		return nil, err
	}
	line = append(line[:len(line)-1], `,"input":`...)
	switch {
	case len(input) == 0:
		line = append(line, "null"...)
	case reply.IsJSONLine(input):
		line = append(line, input...)
	default:
		line = append(line, `null,"input_base64":"`...)
		line = append(base64.StdEncoding.AppendEncode(line, input), '"')
	}
	return append(line, "}\n"...), nil
}

type answer struct {
	ID           json.RawMessage `json:"id"`
	Output       json.RawMessage `json:"output"`
	OutputBase64 []byte          `json:"output_base64"`
	Error        string          `json:"error"`
	Permanent    bool            `json:"permanent"`
	Notice       []byte          `json:"notice_base64"`
	question
	refusal error // of one of its questions
}

// decodeAnswer's errors complete the sentence "the process ...".
func decodeAnswer(line []byte, id uint64) (answer, error) {
	var a answer
	if err := json.Unmarshal(line, &a); err != nil {
		return a, fmt.Errorf(`wrote %.200q on descriptor 4, which is not an answer like {"id":%d,"output":"..."}: %w`, line, id, err)
	}
	if string(a.Output) == "null" {
		a.Output = nil
	}
	switch {
	case string(a.ID) != strconv.FormatUint(id, 10):
		return a, fmt.Errorf("answered request %d with %.200q; copy the request's id into the answer", id, line)
	case a.Output != nil && len(a.OutputBase64) > 0:
		return a, errors.New("answered with both output and output_base64; keep one")
	}
	return a, nil
}

func (a answer) result() ([]byte, error) {
	switch {
	case a.refusal != nil:
		return nil, a.refusal
	case a.Error != "" && a.Permanent:
		return nil, worker.Permanent(errors.New(a.Error))
	case a.Error != "":
		return nil, errors.New(a.Error)
	case a.Output != nil:
		return a.Output, nil
	}
	return a.OutputBase64, nil
}

// readLine skips blank lines, and takes a last line without its newline. The line is good until
// the next read.
func readLine(r *bufio.Reader) ([]byte, error) {
	var long []byte
	for size := 0; ; {
		line, err := r.ReadSlice('\n')
		if size += len(line); size > maxLine {
			return nil, errLongLine
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			long = append(long, line...)
			continue
		}
		if long != nil {
			line, long = append(long, line...), nil
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if err == nil && len(line) == 0 {
			continue
		}
		if err != nil && !json.Valid(line) {
			return nil, err
		}
		return line, nil
	}
}
