package httpapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
)

// usualResult is room enough for the JSON of a result that has little output.
const usualResult = 512

// appendTo gives the bytes that encoding/json would, in a fraction of the time. What is rare, it leaves to that.
func (v *resultView) appendTo(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"index":`...), int64(v.Index), 10)
	b = appendText(append(b, `,"id":`...), v.ID)
	b = appendText(append(b, `,"state":`...), v.State)
	if v.ExitCode == nil {
		b = append(b, `,"exit_code":null`...)
	} else {
		b = strconv.AppendInt(append(b, `,"exit_code":`...), int64(*v.ExitCode), 10)
	}
	b = appendTextOrNull(append(b, `,"stdout":`...), v.Stdout)
	b = appendAnyBytes(b, `,"stdout_base64":"`, v.StdoutBase64)
	b = appendTextOrNull(append(b, `,"stderr":`...), v.Stderr)
	b = appendAnyBytes(b, `,"stderr_base64":"`, v.StderrBase64)
	b = strconv.AppendInt(append(b, `,"stdout_size":`...), v.StdoutSize, 10)
	b = strconv.AppendInt(append(b, `,"stderr_size":`...), v.StderrSize, 10)
	b = strconv.AppendBool(append(b, `,"truncated":`...), v.Truncated)
	if len(v.Killed) > 0 {
		b = appendJSON(append(b, `,"killed":`...), v.Killed)
	}
	b = appendRaw(append(b, `,"output":`...), v.Output)
	b = appendAnyBytes(b, `,"output_base64":"`, v.OutputBase64)
	if len(v.Files) > 0 {
		b = appendJSON(append(b, `,"files":`...), v.Files)
	}
	if v.MoreFiles {
		b = append(b, `,"more_files":true`...)
	}
	b = appendText(append(b, `,"error":`...), v.Error)
	b = appendText(append(b, `,"error_code":`...), v.ErrorCode)
	b = appendText(append(b, `,"worker":`...), v.Worker)
	b = append(v.BootID.AppendTo(append(b, `,"boot_id":"`...)), '"')
	b = strconv.AppendInt(append(b, `,"attempt":`...), int64(v.Attempt), 10)
	b = appendMilliseconds(append(b, `,"queued_ms":`...), v.QueuedMS)
	b = appendMilliseconds(append(b, `,"run_ms":`...), v.RunMS)
	if v.PeakMemory == nil {
		return append(b, `,"peak_memory":null,"cpu_ms":null}`...)
	}
	b = strconv.AppendInt(append(b, `,"peak_memory":`...), *v.PeakMemory, 10)
	b = appendMilliseconds(append(b, `,"cpu_ms":`...), *v.CPUMS)
	return append(b, '}')
}

func appendJSON(b []byte, v any) []byte {
	buffer := bytes.NewBuffer(b)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // no view can fail to encode, nor a buffer to take it
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func appendText(b []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return appendJSON(b, text)
		}
	}
	return append(append(append(b, '"'), text...), '"')
}

func appendTextOrNull(b []byte, text *string) []byte {
	if text == nil {
		return append(b, "null"...)
	}
	return appendText(b, *text)
}

// appendAnyBytes adds a field in base64, unless there are no bytes.
func appendAnyBytes(b []byte, opening string, data []byte) []byte {
	if len(data) == 0 {
		return b
	}
	return append(base64.StdEncoding.AppendEncode(append(b, opening...), data), '"')
}

func appendRaw(b []byte, value json.RawMessage) []byte {
	switch {
	case value == nil:
		return append(b, "null"...)
	case hasSpacing(value):
		return appendJSON(b, value)
	}
	return append(b, value...)
}

// appendMilliseconds takes a whole number of microseconds, and so needs no search for the shortest digits.
func appendMilliseconds(b []byte, ms float64) []byte {
	const exactBelow = 1e11 // well within a float's 15 digits
	if ms < 0 || ms >= exactBelow {
		return appendJSON(b, ms)
	}
	micros := int64(math.Round(ms * 1000))
	b = strconv.AppendInt(b, micros/1000, 10)
	if rest := micros % 1000; rest > 0 {
		b = bytes.TrimRight(append(b, '.', '0'+byte(rest/100), '0'+byte(rest/10%10), '0'+byte(rest%10)), "0")
	}
	return b
}
