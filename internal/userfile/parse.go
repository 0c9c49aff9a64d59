package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/kraal/kraal/internal/problem"
)

// Limits on one YAML or JSON document.
const (
	MaxSize   = 4 << 20 // bytes
	maxDepth  = 64
	maxValues = 200_000 // with aliases expanded
	maxKeys   = 2000    // in one mapping: yaml.v3 compares every pair of keys
)

// Parse reads one YAML or JSON document within the limits, for a caller that
// gives the keys their meaning itself. An empty document is a null node.
func Parse(name string, data []byte) (*yaml.Node, error) {
	if len(data) > MaxSize {
		return nil, problem.New(problem.TooLarge, "%s is larger than the limit of %s", name, Size(MaxSize)).
			WithHint("move long text into files of its own")
	}
	text, err := Text(data)
	if err != nil {
		return nil, problem.New(problem.Invalid, "%s: %v", name, err).WithHint("save it as UTF-8")
	}
	var root *yaml.Node
	if json.Valid(text) {
		root, err = newJSONReader(text).node()
	} else {
		root, err = yamlNode(text)
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "%s: %s", name, strings.TrimPrefix(err.Error(), "yaml: ")).WithHint("%s", remedy(string(text)))
	}
	values := 0
	if err := measure(root, 0, &values); err != nil {
		return nil, problem.New(problem.TooLarge, "%s: %v", name, err).WithHint("make the document flatter or shorter")
	}
	return root, nil
}

// remedy looks in a document that cannot be parsed for what pasting leaves behind,
// since the parser's words do not name it.
func remedy(text string) string {
	number := 0
	for line := range strings.Lines(text) {
		switch number++; {
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("remove the ``` fence on line %d, and the one that closes it", number)
		case strings.HasPrefix(strings.TrimLeft(line, " \t"), "//"):
			return fmt.Sprintf("remove the // comment on line %d: JSON has none, and YAML's start with #", number)
		case strings.Contains(line, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0"):
			return fmt.Sprintf("replace the no-break spaces on line %d with plain ones", number)
		}
	}
	return `indent with spaces, and put quotes around a value that holds ": " or starts with punctuation`
}

func yamlNode(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1}, nil
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts here, and only one is allowed", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// measure enforces the limits, and replaces each alias by what it names.
func measure(n *yaml.Node, depth int, values *int) error {
	if n.Kind == yaml.AliasNode {
		*n = *n.Alias
	}
	*values += 1 + len(n.Value)/64 // so that aliases cannot multiply long text either
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: nesting is deeper than the limit of %d", n.Line, maxDepth)
	case *values > maxValues:
		return fmt.Errorf("more than the limit of %d values, counting aliases", maxValues)
	case n.Kind == yaml.MappingNode && len(n.Content) > 2*maxKeys:
		return fmt.Errorf("line %d: a mapping has more than the limit of %d keys", n.Line, maxKeys)
	}
	for _, child := range n.Content {
		if err := measure(child, depth+1, values); err != nil {
			return err
		}
	}
	return nil
}

// jsonReader turns JSON into YAML nodes. yaml.v3 cannot read all JSON itself:
// it refuses the escapes \/ and \ud83d\ude00, which common encoders write.
type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	offset  int64
	line    int
}

func newJSONReader(text []byte) *jsonReader {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return &jsonReader{decoder: decoder, text: text, line: 1}
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
		n.Value = "null"
	case string:
		n.Tag, n.Style, n.Value = "!!str", yaml.DoubleQuotedStyle, token
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.node()
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = r.decoder.Token()
	default:
		n.Value = fmt.Sprint(token)
	}
	return n, err
}
