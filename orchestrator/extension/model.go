package extension

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"
)

// ModelProvider is the contract for speaking one protocol to language models.
type ModelProvider interface {
	// Protocol is the `provider` by which a model profile chooses it.
	Protocol() string
	// Open returns a model without reaching it. It reads nothing from the
	// environment, so a key goes only where a profile sends it.
	Open(Endpoint) Model
}

// Endpoint is where a model is, and how to be let in.
type Endpoint struct {
	Model string
	URL   string // empty for the provider's own service
	Key   string // may be empty for a local server
}

// Model continues a conversation. It is safe for concurrent use, and tries each
// call once: waiting and trying again are Kraal's, which can do so durably. A
// failure that is not a *ModelError is taken for an outage.
type Model interface {
	Reply(context.Context, Prompt) (Reply, error)
}

// Embedder is a Model that can place texts by their meaning.
type Embedder interface {
	// Embed returns one vector for each text, in order.
	Embed(ctx context.Context, texts []string) ([][]float64, error)
}

// WebSearcher is a Model whose service can search the web.
type WebSearcher interface {
	// SearchWeb makes one search. The Reply is there for its usage.
	SearchWeb(ctx context.Context, query string) ([]Page, Reply, error)
}

// ErrNoSearch is SearchWeb's error when the model replied without searching.
var ErrNoSearch = errors.New("its service made no search")

// Page is a result of a search.
type Page struct{ URL, Title, Content string }

// Prompt is a whole conversation. Each prompt of a job begins with the one
// before, until the conversation is compacted, so a provider should cache it.
type Prompt struct {
	Job       string // the same for prompts that share a beginning
	System    string
	Tools     []Tool
	Messages  []Message
	MaxOutput int // in tokens
}

// Tool is something that a model may call.
type Tool struct {
	Name        string // 1 to 64 letters, digits, _ and -
	Description string
	Parameters  json.RawMessage // a JSON Schema of an object
}

// Speaker is whom a message is from.
type Speaker int

// The speakers. A prompt neither begins nor ends with the model, which never
// speaks twice running. The results of its calls follow directly, in order.
const (
	FromUser Speaker = iota
	FromModel
	FromTool
)

// Message is one contribution to a conversation.
type Message struct {
	From Speaker
	Text string

	Calls []Call // from the model
	// Native is the provider's own form of a model's message, if it must get
	// back more than Text and Calls, as it must signed reasoning.
	Native json.RawMessage

	Answers string // from a tool: the call's ID
	Failed  bool
}

// Call is a model's request to use a tool.
type Call struct {
	ID   string
	Tool string
	Args string // as the model wrote them, so not always JSON
}

// Object returns the call's arguments if they are a JSON object, and else an
// empty one: services refuse a history that holds anything else.
func (c Call) Object() json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(c.Args), &object) != nil || object == nil {
		return json.RawMessage("{}")
	}
	return json.RawMessage(c.Args)
}

// Reply is a model's next message.
type Reply struct {
	Message
	Stop Stop
	// Input counts the tokens of the prompt that were not read from a cache,
	// and Cached those that were.
	Input, Cached, Output int64
}

// Stop is why a reply ended.
type Stop int

// The reasons to stop.
const (
	Complete Stop = iota
	CutShort      // it ran out of tokens, so its calls may be incomplete
	Refused       // the provider withheld it
)

// ModelError is a service's refusal of a call.
type ModelError struct {
	Kind    ModelErrorKind
	Message string
	Wait    time.Duration // how long the service asked to be left alone
}

func (e *ModelError) Error() string { return e.Message }

// ModelErrorKind says what could get past a refusal.
type ModelErrorKind int

// The kinds of refusal.
const (
	Outage    ModelErrorKind = iota // the same call, later
	Overflow                        // a shorter prompt
	Garbled                         // another try by the model, whose output the service could not parse
	Rejection                       // nothing
)

// HTTPError classifies a response by its status, as both official SDKs do, and
// reads how long it asks a client to wait.
func HTTPError(response *http.Response, message string) *ModelError {
	e := &ModelError{Kind: Rejection, Message: strconv.Itoa(response.StatusCode) + " " + message}
	switch status := response.StatusCode; {
	case status == http.StatusRequestEntityTooLarge:
		e.Kind = Overflow
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests,
		status >= http.StatusInternalServerError:
		e.Kind = Outage
	}
	after := response.Header.Get("Retry-After")
	if wait, err := time.ParseDuration(after + "s"); err == nil {
		e.Wait = wait
	} else if at, err := http.ParseTime(after); err == nil {
		e.Wait = time.Until(at)
	}
	return e
}
