package api

import "github.com/kraal/kraal/library"

// KindDream is the kind of a job that reflects on an agent's recent jobs, and
// reviews its lessons. Only Kraal makes one.
const KindDream = "dream"

// The operations of dreaming.
var (
	Dream       = Op[DreamRequest, Job]{"lesson.dream", Admins}
	ReadDossier = Op[ClaimID, Dossier]{"work.dossier", Workers}
	Learn       = Op[Learning, Learned]{"work.learn", Workers}
)

// DreamRequest starts an agent's round of dreaming now, as the job ID.
type DreamRequest struct {
	ID    string `json:"id,omitempty"`
	Agent string `json:"agent,omitempty"`
}

// Dossier is what a dream has to go on.
type Dossier struct {
	Jobs    []*Record        `json:"jobs"`    // the evidence, oldest first
	Lessons []library.Lesson `json:"lessons"` // all of the agent's
	Due     []library.Lesson `json:"due"`
}

// Learning is a dream's reflection, for the gates to judge.
type Learning struct {
	ClaimID
	library.Reflection
}

// Learned is the result of a dream.
type Learned struct {
	Added   int      `json:"added"`
	Renewed int      `json:"renewed"`
	Retired int      `json:"retired"`
	Dropped []string `json:"dropped"` // each with its reason
}
