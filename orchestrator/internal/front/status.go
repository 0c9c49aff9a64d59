package front

import (
	"net/http"

	"github.com/kraal/kraal/internal/problem"
)

// StatusOf returns the HTTP status of any error.
func StatusOf(err error) int { return status(problem.From(err).Code) }

// status returns the HTTP status of a problem. JetStream's errors use them too.
func status(code problem.Code) int {
	switch code {
	case problem.Invalid, problem.Ambiguous:
		return http.StatusBadRequest
	case problem.Forbidden, problem.Disabled:
		return http.StatusForbidden
	case problem.NotFound:
		return http.StatusNotFound
	case problem.Conflict, problem.Stale:
		return http.StatusConflict
	case problem.TooLarge:
		return http.StatusRequestEntityTooLarge
	case problem.Limit:
		return http.StatusTooManyRequests
	case problem.Full:
		return http.StatusInsufficientStorage
	case problem.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
