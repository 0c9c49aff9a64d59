package library

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kraal/kraal/internal/userfile"
)

// Budget limits the use of a model. A zero field sets no limit.
type Budget struct {
	Turns  int               `json:"turns,omitempty" yaml:"turns"`
	Tokens int64             `json:"tokens,omitempty" yaml:"tokens"`
	Time   userfile.Duration `json:"time,omitempty" yaml:"time"`
}

// Validate refuses a negative limit.
func (b Budget) Validate() error {
	if b.Turns < 0 || b.Tokens < 0 || b.Time < 0 {
		return invalid("a budget cannot be negative").WithHint("leave a limit out for its default")
	}
	return nil
}

// Or fills the limits that b leaves out from other.
func (b Budget) Or(other Budget) Budget {
	return Budget{cmp.Or(b.Turns, other.Turns), cmp.Or(b.Tokens, other.Tokens), cmp.Or(b.Time, other.Time)}
}

// Share is one of n equal parts of what u leaves of b. No limit of it is zero.
func (b Budget) Share(u Usage, n int) Budget {
	span := (time.Duration(b.Time-u.Time) / time.Duration(n)).Truncate(time.Second)
	return Budget{max(1, (b.Turns-u.Turns)/n), max(1, (b.Tokens-u.Tokens())/int64(n)), userfile.Duration(max(time.Second, span))}
}

// Beyond is the budget of which b is left after u.
func (b Budget) Beyond(u Usage) Budget {
	return Budget{b.Turns + u.Turns, b.Tokens + u.Tokens(), b.Time + u.Time}
}

// Reached names a limit that u has reached, such as "200 turns", or is "".
func (b Budget) Reached(u Usage) string {
	switch {
	case b.Turns > 0 && u.Turns >= b.Turns:
		return fmt.Sprintf("%d turns", b.Turns)
	case b.Tokens > 0 && u.Tokens() >= b.Tokens:
		return fmt.Sprintf("%d tokens", b.Tokens)
	case b.Time > 0 && u.Time >= b.Time:
		return time.Duration(b.Time).String() + " of running time"
	}
	return ""
}

// Usage is what was spent on a model. A turn is one call of it.
type Usage struct {
	Turns  int               `json:"turns"`
	Input  int64             `json:"input_tokens"`  // not read from the provider's cache
	Cached int64             `json:"cached_tokens"` // read from it
	Output int64             `json:"output_tokens"`
	Time   userfile.Duration `json:"time,omitempty"` // running, as opposed to queued or parked
}

// Tokens is what counts against a budget. A cached token costs a fraction of
// another, and every turn reads the whole conversation, so those do not.
func (u Usage) Tokens() int64 { return u.Input + u.Output }

// Plus returns the sum.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Turns + v.Turns, u.Input + v.Input, u.Cached + v.Cached, u.Output + v.Output, u.Time + v.Time}
}
