package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// A place says what a scalar without quotes means.
type place int

const (
	inFields place = iota // of a job or a task
	inText                // what was typed, so that [sleep, 1.50] and [true] are commands
	inData                // what YAML says
)

var textFields = []string{"name", "key", "tenant", "id", "command", "env", "dir", "stdin", "func", "after", "prefer", "require", "send", "return"}

func (c place) of(key string) place {
	switch {
	case c == inFields && slices.Contains(textFields, key):
		return inText
	case c == inFields && key != "tasks", c == inText && slices.Contains([]string{"exists", "gt", "gte", "lt", "lte"}, key):
		return inData
	}
	return c
}

// converter writes JSON that has each value on the line that it had.
type converter struct {
	json []byte
	line int
}

func fromYAML(data []byte) ([]byte, error) {
	var document, second yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(data))
	err := documents.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errEmpty
	}
	for err == nil {
		if err = documents.Decode(&second); err == nil && second.Content[0].ShortTag() != "!!null" {
			return nil, fmt.Errorf("line %d: a second document starts here; a file holds one job", second.Line)
		}
	}
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		return nil, malformed(syntax, data)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if _, err := (anchors{}).measure(document.Content[0]); err != nil {
		return nil, err
	}
	c := converter{line: 1}
	if err = c.value(document.Content[0], inFields); len(c.json) > daemon.MaxBody {
		return nil, errTooLarge
	}
	return c.json, err
}

func malformed(e *yaml.LoadError, data []byte) error {
	if e.Mark.Line == 0 {
		return fmt.Errorf("malformed YAML: %s; save it as UTF-8 text", e.Message)
	}
	problem := e.Message
	if e.ContextMsg != "" {
		problem += fmt.Sprintf(", %s from line %d", e.ContextMsg, e.ContextMark.Line)
	}
	// Neither of these can be seen in an editor.
	line := 0
	for text := range bytes.Lines(data) {
		switch line++; {
		case line == e.Mark.Line && bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\t")):
			problem = "it is indented with a tab; use spaces"
		case (line == e.Mark.Line || line == e.Mark.Line-1) && bytes.Contains(text, []byte("\u00A0")):
			problem = fmt.Sprintf("%s; line %d has a no-break space, which YAML takes for a letter", e.Message, line)
		}
	}
	return fmt.Errorf("malformed YAML at %v: %s", e.Mark, problem)
}

func (c *converter) moveTo(n *yaml.Node) {
	for ; c.line < n.Line; c.line++ {
		c.json = append(c.json, '\n')
	}
}

func (c *converter) value(n *yaml.Node, in place) error {
	c.moveTo(n)
	switch n = resolved(n); n.Kind {
	case yaml.SequenceNode:
		return c.group("[]", len(n.Content), func(i int) error { return c.value(n.Content[i], in) })
	case yaml.MappingNode:
		pairs, err := pairsOf(n)
		if err != nil {
			return err
		}
		return c.group("{}", len(pairs), func(i int) error {
			c.moveTo(pairs[i].key)
			c.text(pairs[i].key.Value)
			c.json = append(c.json, ':')
			return c.value(pairs[i].value, in.of(pairs[i].key.Value))
		})
	}
	return c.scalar(n, in)
}

func (c *converter) group(brackets string, members int, member func(int) error) (err error) {
	c.json = append(c.json, brackets[0])
	for i := 0; i < members && err == nil; i++ {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		err = member(i)
	}
	c.json = append(c.json, brackets[1])
	return err
}

type pair struct{ key, value *yaml.Node }

// pairsOf is a mapping's own, and then those that it merges in with << and does not have.
func pairsOf(mapping *yaml.Node) (pairs []pair, err error) {
	var merged []*yaml.Node
	has := map[string]bool{}
	for two := range slices.Chunk(mapping.Content, 2) {
		switch key, value := two[0], two[1]; {
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: a key must be plain text; if a value starts with {, put it in quotes", key.Line)
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case has[key.Value]:
			return nil, fmt.Errorf("line %d: %.60q is given twice; keep one", key.Line, key.Value)
		default:
			pairs, has[key.Value] = append(pairs, pair{key, value}), true
		}
	}
	for _, reference := range merged {
		source := resolved(reference)
		if source.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: << merges only mappings; write it like <<: *defaults", reference.Line)
		}
		inherited, err := pairsOf(source)
		if err != nil {
			return nil, err
		}
		for _, p := range inherited {
			if !has[p.key.Value] {
				pairs, has[p.key.Value] = append(pairs, p), true
			}
		}
	}
	return pairs, nil
}

func (c *converter) text(s string) {
	c.json, _ = jsontext.AppendQuote(c.json, s) // the parser has checked that it is UTF-8
}

func (c *converter) scalar(n *yaml.Node, in place) error {
	tag := n.ShortTag()
	switch number := tag == "!!int" || tag == "!!float"; {
	case !strings.HasPrefix(tag, "!!"):
		return fmt.Errorf("line %d: %.60q is read as a tag; put the value in quotes", n.Line, tag)
	case tag == "!!binary":
		return fmt.Errorf("line %d: !!binary is not taken; put the same text in the field's _base64 twin", n.Line)
	case tag == "!!null":
		c.json = append(c.json, "null"...)
	case in == inText, !number && tag != "!!bool":
		c.text(n.Value)
	case json.Valid([]byte(n.Value)): // with all its digits
		c.json = append(c.json, n.Value...)
	case strings.IndexAny(strings.TrimLeft(n.Value, "+-"), "0") == 0 && !strings.ContainsAny(n.Value, "xob."):
		return fmt.Errorf("line %d: %.60s may be octal or decimal; drop the leading zero, or put it in quotes", n.Line, n.Value)
	default:
		var value any
		err := n.Decode(&value)
		encoded, notJSON := json.Marshal(value)
		if err != nil || notJSON != nil {
			return fmt.Errorf("line %d: %.60q is not a value that JSON has; put it in quotes", n.Line, n.Value)
		}
		c.json = append(c.json, encoded...)
	}
	return nil
}
