package api

import (
	"slices"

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
