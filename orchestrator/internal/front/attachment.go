package front

import (
	"io"
	"mime"
	"net/http"
	"strconv"
)

// Attach begins a response that a browser may save, but neither show as a page
// nor run, since a script wrote it.
func Attach(w http.ResponseWriter, name, mediaType string) {
	header := w.Header()
	header.Set("Content-Type", mediaType)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'; frame-ancestors 'self'")
	header.Set("X-Content-Type-Options", "nosniff")
}

// Send writes a body of a known size.
func Send(w http.ResponseWriter, content io.Reader, size int64) {
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	if _, err := io.Copy(w, content); err != nil {
		Abort()
	}
}

// Abort ends the handler, and shows its client that the body is not whole.
func Abort() { panic(http.ErrAbortHandler) }
