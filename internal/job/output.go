package job

import "unicode/utf8"

// Streams is both of them, in the order in which they are printed.
var Streams = [2]Stream{Stdout, Stderr}

func (s Stream) String() string {
	if s == Stderr {
		return "stderr"
	}
	return "stdout"
}

// Bytes is as much of a stream as is in the result.
func (p *Process) Bytes(stream Stream) []byte {
	if stream == Stderr {
		return p.Stderr
	}
	return p.Stdout
}

// Size is that of a whole stream.
func (p *Process) Size(stream Stream) int64 {
	if stream == Stderr {
		return max(p.StderrSize, int64(len(p.Stderr)))
	}
	return max(p.StdoutSize, int64(len(p.Stdout)))
}

// Cut leaves at most so many bytes of each stream in the result: the start of stdout, and the end
// of stderr, where a program says why it failed. Truncated then says whether any are left out.
func (p *Process) Cut(limit int) {
	p.StdoutSize, p.StderrSize = p.Size(Stdout), p.Size(Stderr)
	p.Stdout, p.Stderr = p.Stdout[:min(limit, len(p.Stdout))], p.Stderr[max(0, len(p.Stderr)-limit):]
	if int64(len(p.Stdout)) < p.StdoutSize {
		p.Truncated, p.Stdout = true, asText(p.Stdout, func(n int) []byte { return p.Stdout[:len(p.Stdout)-n] })
	}
	if int64(len(p.Stderr)) < p.StderrSize {
		p.Truncated, p.Stderr = true, asText(p.Stderr, func(n int) []byte { return p.Stderr[n:] })
	}
}

// DropOutput leaves only the sizes of a command's streams.
func (r *Result) DropOutput() {
	if r.Process != nil {
		r.Process.Cut(0)
	}
}

// asText drops the part of a character that a cut has left, so that text stays text. Other bytes stay as they are.
func asText(data []byte, without func(n int) []byte) []byte {
	for n := range min(utf8.UTFMax, len(data)) {
		if utf8.Valid(without(n)) {
			return without(n)
		}
	}
	return data
}
