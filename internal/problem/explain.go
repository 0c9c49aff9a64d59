package problem

// Explain returns a problem and its hint as one text, or "" for nil.
func Explain(e *Error) string {
	switch {
	case e == nil:
		return ""
	case e.Hint == "":
		return e.Message
	}
	return e.Message + " (hint: " + e.Hint + ")"
}
