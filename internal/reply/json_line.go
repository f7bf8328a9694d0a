package reply

import (
	"bytes"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"
)

// IsJSONLine reports whether data is one line of JSON and nothing else, and so can stand in a
// message as it is. Bytes such as "12\n" only happen to parse, and would arrive changed.
func IsJSONLine(data []byte) bool {
	return len(data) > 0 && len(bytes.TrimSpace(data)) == len(data) &&
		!bytes.ContainsAny(data, "\r\n") && utf8.Valid(data) && json.Valid(data)
}
