package api

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Op is an operation whose request is a Req and whose response is a Resp. Each
// is defined once, in this package, and every front serves that definition.
type Op[Req, Resp any] struct {
	Name   string
	Access Access
}

// Role is what a caller's credentials let it be.
type Role string

// The roles.
const (
	Admin   Role = "admin"
	Agent   Role = "agent"
	Worker  Role = "worker"
	Auditor Role = "auditor"
)

// Access is the least that a caller must be. An admin may do anything.
type Access int

// The levels of access.
const (
	Admins   Access = iota
	Agents          // an agent, on what is its own
	Readers         // likewise, or an auditor
	Auditors        // an auditor
	Workers         // a worker
)

// Allows reports whether a role has this access.
func (a Access) Allows(role Role) bool {
	return role == Admin || slices.Contains([][]Role{Admins: nil, Agents: {Agent}, Readers: {Agent, Auditor}, Auditors: {Auditor}, Workers: {Worker}}[a], role)
}

// Caller is who sent a command.
type Caller struct {
	Role Role
	Name string
}

// Actor is how events name the caller: an admin by name, others as role:name.
func (c Caller) Actor() string {
	if c.Role == Admin {
		return c.Name
	}
	return string(c.Role) + ":" + c.Name
}

// None is the request or response of an operation that needs none.
type None struct{}

// NATS permissions see subjects and not payloads, so the caller is part of the
// subject: kraal.api.<role>.<name>.<operation>.
const (
	subjectPrefix = "kraal.api."
	// Subjects matches every command.
	Subjects = subjectPrefix + ">"
)

// Headers of commands and replies.
const (
	RequestHeader = "Kraal-Request" // the same on each resend of one command
	ReasonHeader  = "Kraal-Reason"  // URL-escaped
	ErrorHeader   = "Kraal-Error"   // the reply's body is an Error with this code
	MoreHeader    = "Kraal-More"    // the reply goes on in the next message
)

// Subject returns the subject on which c calls the named operation.
func (c Caller) Subject(op string) string {
	return subjectPrefix + string(c.Role) + "." + token(c.Name) + "." + op
}

// Subjects matches the commands of every caller in this role.
func (r Role) Subjects() string { return subjectPrefix + string(r) + ".>" }

// Inbox is the prefix of the subjects on which callers in this role get replies.
func (r Role) Inbox() string { return "kraal.reply." + string(r) }

// ParseSubject is the inverse of Caller.Subject.
func ParseSubject(subject string) (c Caller, op string, err error) {
	parts := strings.SplitN(strings.TrimPrefix(subject, subjectPrefix), ".", 3)
	if len(parts) != 3 {
		return c, "", fmt.Errorf("%q names no caller and operation", subject)
	}
	c.Role = Role(parts[0])
	c.Name, err = url.QueryUnescape(parts[1])
	return c, parts[2], err
}

// token makes any name one literal token of a subject.
func token(name string) string { return strings.ReplaceAll(url.QueryEscape(name), ".", "%2E") }
