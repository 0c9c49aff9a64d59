package index

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kraal/kraal/orchestrator/api"
)

// Intersect is slow where two large sets are interleaved and share little, and a
// filter on records is slower still. These further tags serve the usual such questions.

// outcomeTag is the tag of an agent's failed or stopped jobs, and "" for any other
// status: unfinished jobs are few, and most of an agent's others have succeeded.
func outcomeTag(agent string, status api.Status) Tag {
	if status != api.Failed && status != api.Stopped {
		return ""
	}
	return Tag("o" + string(status) + " " + agent)
}

// versionTag is the tag of the jobs that have used one version of a skill.
func versionTag(skill, digest string) Tag { return Tag("v" + skill + "@" + digest) }

// Narrowest returns tags that all of the jobs have which are of an agent, have a
// status, and name a skill and use a version whose digest has a prefix. Any of these
// may be empty. An unfinished job that has no version yet counts as using any.
func (x *Index) Narrowest(agent string, status api.Status, skill, digest string) (tags []Tag, err error) {
	if outcome := outcomeTag(agent, status); agent != "" && outcome != "" {
		tags, agent, status = append(tags, outcome), "", ""
	}
	if status != "" {
		tags = append(tags, StatusTag(status))
	}
	if agent != "" {
		tags = append(tags, AgentTag(agent))
	}
	if skill == "" {
		return tags, nil
	}
	tag := SkillTag(skill)
	if digest != "" {
		tag, err = x.tagOfVersion(skill, digest)
	}
	return append(tags, tag), err
}

// tagOfVersion falls back on the skill's tag if no one version's has all the jobs.
func (x *Index) tagOfVersion(skill, digest string) (Tag, error) {
	if strings.Trim(digest, "0123456789abcdef") != "" {
		return versionTag(skill, "none"), nil
	}
	undecided := false
	for _, status := range slices.DeleteFunc(api.Statuses(), api.Status.Finished) {
		_, err := x.Intersect([]Tag{StatusTag(status), SkillTag(skill)}, "", 0, func(job *api.Record) bool {
			undecided = job.Pins[skill] == ""
			return !undecided
		})
		if err != nil || undecided {
			return SkillTag(skill), err
		}
	}
	return read(x, func(t *table) (Tag, error) {
		prefix := append([]byte{tagRange}, versionTag(skill, digest)...)
		var first, last []byte // the rest of a digest
		take := func(rest *[]byte) func(key, _ []byte) (bool, error) {
			return func(key, _ []byte) (bool, error) {
				*rest = key[:len(key)-1-idSize]
				return false, nil
			}
		}
		err := t.ascend(prefix, nil, take(&first))
		if err == nil {
			err = t.descend(prefix, []byte(lastKey), take(&last))
		}
		if !bytes.Equal(first, last) {
			return SkillTag(skill), err
		}
		return versionTag(skill, digest+string(first)), err
	})
}
