package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

func (s *server) addSkillTools() {
	viewer := library.Viewer{Surface: library.Main}
	line := func(skill library.SkillInfo) string {
		return fmt.Sprintf("- %s: %s\n", skill.Name, library.Clip(strings.Join(strings.Fields(skill.Description), " "), 2*rowText))
	}
	add(s, reads, "skill_list", "List the skills that you can use.", func(ctx context.Context, in struct {
		Offset int `json:"offset,omitempty" jsonschema:"how many to skip"`
	}) (any, error) {
		const rows = 2 * rowsInPage
		skills, err := api.ListSkills.Via(ctx, s.invoke, library.ListSkills{Viewer: viewer, Offset: max(in.Offset, 0), Limit: rows + 1})
		if len(skills) == 0 {
			return "No skills.", err
		}
		var text strings.Builder
		for _, skill := range skills[:min(rows, len(skills))] {
			text.WriteString(line(skill))
		}
		if len(skills) > rows {
			fmt.Fprintf(&text, "[more: call again with offset %d, or use skill_search]", max(in.Offset, 0)+rows)
		}
		return text.String(), nil
	})
	add(s, reads, "skill_search", "Find skills by what they do, including some that skill_list leaves out.", func(ctx context.Context, in struct {
		Query string `json:"query"`
	}) (any, error) {
		hits, err := api.SearchSkills.Via(ctx, s.invoke, library.SearchSkills{Viewer: viewer, Query: in.Query})
		if len(hits) == 0 {
			return "No skill matches.", err
		}
		var text strings.Builder
		for _, hit := range hits {
			text.WriteString(line(hit.SkillInfo))
		}
		return text.String(), nil
	})
	add(s, reads, "skill_view", "Read a skill's instructions and lessons, or one of its files.", func(ctx context.Context, in struct {
		Name   string `json:"name"`
		File   string `json:"file,omitempty" jsonschema:"a path from the skill's list of files"`
		Offset int64  `json:"offset,omitempty" jsonschema:"from the previous page"`
	}) (any, error) {
		view, err := api.ViewSkill.Via(ctx, s.invoke, library.ViewSkill{Viewer: viewer, Name: in.Name, File: in.File})
		if err != nil {
			return nil, err
		} else if view.Data != nil {
			return fmt.Sprintf("%s is not text (%d bytes). A job that names the skill can read it.", in.File, len(view.Data)), nil
		}
		return pageOf(view.Text(), in.Offset), nil
	})
}
