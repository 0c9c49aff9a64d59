package userfile_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

type limits struct {
	Memory userfile.Size `yaml:"memory"`
}

type step struct {
	Run  string   `yaml:"run"`
	Args []string `yaml:"args"`
}

type job struct {
	Title    string            `yaml:"title"`
	Timeout  userfile.Duration `yaml:"timeout"`
	Attempts int               `yaml:"max_attempts"`
	Quiet    *bool             `yaml:"quiet"`
	Files    map[string]string `yaml:"files"`
	Steps    []step            `yaml:"steps"`
	Limits   limits            `yaml:",inline"`
	Hidden   string            `yaml:"-"`
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "title: a/é😀\ntimeout: 10m\nmax_attempts: 3\nquiet: true\nmemory: 2GiB\nsteps:\n  - {run: ls, args: [1.10, null, no]}\n"
	want := job{
		Title: "a/é😀", Timeout: userfile.Duration(10 * time.Minute), Attempts: 3, Quiet: new(true), Limits: limits{2 << 30},
		Steps: []step{{"ls", []string{"1.10", "null", "no"}}},
	}
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"clean":     clean,
		"BOM":       "\ufeff" + clean,
		"UTF-16 LE": utf16(unicode.LittleEndian),
		"UTF-16 BE": utf16(unicode.BigEndian),
		"CRLF":      strings.ReplaceAll(clean, "\n", "  \r\n"),
		"fences":    "\n---\n" + clean + "---\n",
		"quoted":    strings.NewReplacer("true", `"Yes"`, ": 3", `: "3"`, "10m", "10 M", "2GiB", "2 gib").Replace(clean),
		"merged":    strings.Replace(clean, "run: ls", "<<: [{run: ls}]", 1),
		"JSON": "{\n\t\"title\": \"a\\/\\u00e9\\ud83d\\ude00\", \"timeout\": \"10m\", \"max_attempts\": 3, \"quiet\": true, \"files\": null,\n" +
			"\t\"memory\": 2147483648, \"steps\": [{\"run\": \"ls\", \"args\": [1.10, \"null\", \"no\"]}]}",
	} {
		var got job
		if err := userfile.YAML("job.yaml", []byte(text), &got); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	kept := job{Attempts: 7}
	if err := userfile.YAML("job.yaml", []byte("# nothing yet\n"), &kept); err != nil || kept.Attempts != 7 {
		t.Errorf("an empty file gives %+v, %v", kept, err)
	}
}

func TestMistakesAreOneLineWithAHint(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for text, want := range map[string]string{
		"title: a\ntimout: 1m":           `job.yaml: line 2: unknown key "timout" / did you mean "timeout"?`,
		"{\n\"steps\": [{\n\"rn\": 1}]}": `line 3: unknown key "rn" / did you mean "run"?`,
		"hidden: x":                      "the keys here are files, max_attempts, memory, quiet",
		"title: a\ntitle: b":             `line 2: key "title" is already set on line 1`,
		"timeout: 10":                    `line 1: "timeout": "10" is not a length of time / write a number with a unit`,
		"timeout: -1m":                   "not a length of time",
		"memory: lots":                   "not a size",
		"max_attempts: 2.5":              "must be a whole number",
		"max_attempts: many":             "must be a whole number",
		"quiet: perhaps":                 "must be true or false",
		"title: {a: b}":                  "must be a single value",
		"steps: ls":                      `"steps" must be a list`,
		"steps: [ls]":                    `each item of "steps" must be keys with values`,
		"steps:\n  -\n  - {run: ls}":     "has an empty item",
		"title: a\n---\ntitle: b":        "second document",
		"title: a: b":                    "put quotes around",
		"steps: &s [*s]":                 "nesting is deeper",
		bomb:                             "counting aliases",

		"```yaml\ntitle: a\n```\n":    "fence on line 1",
		"title:\u00a0a\nquiet: true":  "no-break spaces on line 1",
		"// mine\n{\"title\": \"a\"}": "comment on line 1",

		strings.Repeat("[", 100) + strings.Repeat("]", 100): "nesting is deeper",
		strings.Repeat("k: v\n", 2001):                      "limit of 2000 keys",
		strings.Repeat("#", userfile.MaxSize+1):             "limit of 4MiB",
	} {
		p := problem.From(userfile.YAML("job.yaml", []byte(text), new(job)))
		if p == nil || p.Hint == "" || strings.Contains(p.Message, "\n") || !strings.Contains(p.Message+" / "+p.Hint, want) {
			t.Errorf("%.60q gives %#v, want %q", text, p, want)
		}
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]userfile.Size{"0": 0, "17": 17, "512MB": 512e6, "1.5 GiB": 3 << 29, "4k": 4000, "2Mi": 2 << 20} {
		got, err := userfile.ParseSize(text)
		again, _ := userfile.ParseSize(got.String())
		if err != nil || got != want || again != want {
			t.Errorf("%q is %d, %v, and %d after printing; want %d", text, got, err, again, want)
		}
	}
	for _, text := range []string{"", "-1MB", "NaN", "1e30GB", "MB"} {
		if got, err := userfile.ParseSize(text); err == nil {
			t.Errorf("%q is %d, want an error", text, got)
		}
	}
	for _, text := range []string{`"0s"`, `"10s"`, `"10m"`, `"2h"`, `"1h30m"`, `"1m30s"`, `"250ms"`} {
		var d userfile.Duration
		err := json.Unmarshal([]byte(text), &d)
		if again, _ := json.Marshal(d); err != nil || string(again) != text {
			t.Errorf("%s comes back as %s, %v", text, again, err)
		}
	}
}

func TestSuggest(t *testing.T) {
	choices := []string{"title", "timeout", "max_attempts", "key"}
	for word, want := range map[string]string{"titel": "title", "Timeout": "timeout", "maxAttempts": "max_attempts", "kye": "key", "model": "", "": ""} {
		if got := userfile.Suggest(word, choices); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}

func FuzzYAML(f *testing.F) {
	f.Add("title: a\nsteps:\n  - &s {run: ls, args: [a]}\n  - {<<: *s}\n")
	f.Add(`{"files": {"a": "b"}, "quiet": "no", "memory": 1e3}`)
	f.Fuzz(func(t *testing.T, text string) {
		if p := problem.From(userfile.YAML("job.yaml", []byte(text), new(job))); p != nil {
			if p.Code == problem.Internal || strings.Contains(p.Message, "\n") {
				t.Errorf("not a one-line problem: %#v", p)
			}
		}
	})
}
