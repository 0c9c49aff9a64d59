package api

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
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
	// Node is the role of servers, the only one that may write the log. No token has it.
	Node Role = "node"
)

// Roles lists every role that a token can have.
func Roles() []Role { return []Role{Admin, Agent, Worker, Auditor} }

// Validate refuses a word that is no role.
func (r Role) Validate() error {
	if !slices.Contains(Roles(), r) {
		return problem.New(problem.Invalid, "%.40q is not a role", r).WithHint("use one of %v", Roles())
	}
	return nil
}

// Access is the least that a caller must be. An admin may do all that people and workers do.
type Access int

// The levels of access.
const (
	Admins   Access = iota
	Agents          // an agent, on what is its own
	Readers         // likewise, or an auditor
	Auditors        // an auditor
	Workers         // a worker
	Nodes           // a node, and not even an admin
)

// Allows reports whether a role has this access.
func (a Access) Allows(role Role) bool {
	if a == Nodes {
		return role == Node
	}
	return role == Admin || slices.Contains([][]Role{Admins: nil, Agents: {Agent}, Readers: {Agent, Auditor}, Auditors: {Auditor}, Workers: {Worker}}[a], role)
}

// Caller is who sent a command.
type Caller struct {
	Role Role   `json:"role"`
	Name string `json:"name"`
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
	AliasHeader   = "Kraal-Alias"   // tells apart the workers that share a token
	RawHeader     = "Kraal-Raw"     // asks for a Piece's bytes in place of its JSON
	PulseHeader   = "Kraal-Pulse"   // asks for an empty part of the reply every Pulse
	ErrorHeader   = "Kraal-Error"   // the reply's body is an Error with this code
	MoreHeader    = "Kraal-More"    // the reply goes on in the next message
)

// Pulse is how often a server that is asked to says that a reply is still to come.
const Pulse = 400 * time.Millisecond

// Subject returns the subject on which c calls the named operation.
func (c Caller) Subject(op string) string {
	return subjectPrefix + string(c.Role) + "." + token(c.Name) + "." + op
}

// Subjects matches the commands of every caller in this role.
func (r Role) Subjects() string { return subjectPrefix + string(r) + ".>" }

// KeyHolder names the inbox of those who use a data folder's key for a role. They
// choose their own names, whereas a token has one.
const KeyHolder = "_"

const replyPrefix = "kraal.reply."

// Inbox is the prefix of the subjects on which the holders of this role's key get replies.
func (r Role) Inbox() string { return replyPrefix + string(r) + "." + KeyHolder }

// Inbox is the prefix of the subjects on which the holders of c's tokens get replies.
func (c Caller) Inbox() string { return replyPrefix + string(c.Role) + "." + token(c.Name) }

// Owns reports whether c may be answered on a subject. NATS lets a sender name
// any, even one of the log's.
func (c Caller) Owns(reply string) bool {
	return strings.HasPrefix(reply, c.Role.Inbox()+".") || strings.HasPrefix(reply, c.Inbox()+".")
}

// Aliased returns the caller that one of several workers with c's token is.
func (c Caller) Aliased(alias string) Caller {
	if alias != "" && (c.Role == Worker || c.Role == Admin) {
		c.Name += "/" + alias
	}
	return c
}

// ParseSubject is the inverse of Caller.Subject and Caller.StoreSubject.
func ParseSubject(subject string) (c Caller, op string, err error) {
	parts := strings.SplitN(subject, ".", 5)
	if len(parts) != 5 {
		return c, "", fmt.Errorf("%q names no caller and operation", subject)
	}
	c.Role = Role(parts[2])
	c.Name, err = url.QueryUnescape(parts[3])
	return c, parts[4], err
}

// token makes any name one literal token of a subject.
func token(name string) string { return strings.ReplaceAll(url.QueryEscape(name), ".", "%2E") }
