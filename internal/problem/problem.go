// Package problem is the error that Kraal shows to people and programs: a code
// to branch on, one line that names the cause, and a hint at what to do next.
// It crosses the wire and the log unchanged.
package problem

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// Code is the kind of a problem. Codes are part of the JSON contract.
type Code string

// The kinds of problem.
const (
	Invalid     Code = "invalid"     // the request or a file in it is malformed
	NotFound    Code = "not_found"   // it names something that does not exist
	Ambiguous   Code = "ambiguous"   // a short name fits several things
	Conflict    Code = "conflict"    // it contradicts what is already recorded
	Disabled    Code = "disabled"    // a library rule bars the skill or template
	Forbidden   Code = "forbidden"   // the caller's role does not allow it
	TooLarge    Code = "too_large"   // it passes a stated limit of size or nesting
	Full        Code = "full"        // the queue or the store has no room
	Stale       Code = "stale"       // the worker's claim is no longer the job's
	Failed      Code = "failed"      // a script or handler failed
	Limit       Code = "limit"       // a run hit a limit of time or resources
	Damaged     Code = "damaged"     // stored data fails its checks
	Unavailable Code = "unavailable" // a needed part is missing or out of reach
	Internal    Code = "internal"    // anything else
)

// Error is a problem. Message and Hint are one line each, with no full stop.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// New returns a problem without a hint.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint returns a copy of e that says what to do next.
func (e *Error) WithHint(format string, args ...any) *Error {
	return &Error{Code: e.Code, Message: e.Message, Hint: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Brief returns e, which may be nil, as valid UTF-8 that is short enough for a
// log that is kept for good.
func (e *Error) Brief() *Error {
	if e == nil {
		return nil
	}
	cut := func(text string) string {
		const limit = 2 << 10
		if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) > limit {
			return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
		}
		return text
	}
	return &Error{Code: e.Code, Message: cut(e.Message), Hint: cut(e.Hint)}
}

// From turns any error into a problem. The message is the whole of err's; the
// code and hint are those of the first problem that it wraps. From(nil) is nil.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	kind := kindOf(err)
	return &Error{Code: kind.Code, Message: err.Error(), Hint: kind.Hint}
}

// Is reports whether err is, or wraps, a problem with the given code.
func Is(err error, code Code) bool { return err != nil && kindOf(err).Code == code }

func kindOf(err error) Error {
	if inner, ok := errors.AsType[*Error](err); ok {
		return *inner
	} else if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return Error{Code: Full, Hint: "free some space on that disk"}
	}
	return Error{Code: Internal}
}
