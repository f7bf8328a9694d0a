package harrier

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
)

var errNotUTF8 = errors.New("it has a string that is not UTF-8, which JSON would alter; use []byte for it, or WithCodec")

var replaced = []byte(`\ufffd`)

// marshalJSON refuses a string that json.Marshal would silently change. That writes each bad byte
// as an escaped replacement character, and a real one as it is. Raw JSON inside the value may have
// the same escape, but then it survives the way back.
func marshalJSON(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil || !bytes.Contains(data, replaced) {
		return data, err
	}
	back := reflect.New(reflect.TypeOf(value)).Interface()
	if json.Unmarshal(data, back) == nil {
		if again, err := json.Marshal(back); err == nil && bytes.Count(again, replaced) < bytes.Count(data, replaced) {
			return nil, errNotUTF8
		}
	}
	return data, nil
}
