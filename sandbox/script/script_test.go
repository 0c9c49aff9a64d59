package script

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox"
)

func environmentCases() cases {
	return cases{
		"the contract's variables": func(j *job) {
			skill := j.skill(files{"shared": "plugin", "skills/s/own": "skill", "skills/s/main.sh": `
				cat "$SKILL_DIR/own" "$CLAUDE_SKILL_DIR/own" "$PLUGIN_ROOT/shared" "$CLAUDE_PLUGIN_ROOT/shared"
				echo " $JOB_ID $JOB_TASK ${SKILL_OUTPUT_DIR#$WORKSPACE_DIR}"; test "$PWD" = "$WORKSPACE_DIR" && cat`})
			skill.Name, skill.Dir = "my plugin:s", "skills/s"
			j.run(Request{Skills: []Skill{skill}, Script: "./main.sh", JobID: "j1", Task: "$(é) *", Stdin: "given"}).
				prints("skillskillpluginplugin j1 $(é) * /runs/1\ngiven")

			layout, err := j.box.Layout()
			check(j, err)
			j.run(Request{Skills: []Skill{skill}, Shell: `echo "$SKILL_DIR"; cat`}).prints(SkillPathIn(layout, skill))
			equal(j, SkillPathIn(sandbox.Layout{Tier: sandbox.Namespace}, skill), "/skills/my-plugin.s/skills/s")
		},
		"a task too long to pass is left out": func(j *job) {
			j.run(Request{Shell: `echo ${#JOB_TASK}`, Task: strings.Repeat("x", maxText)}).prints("131008")
			j.run(Request{Shell: `echo ${JOB_TASK-unset}`, Task: strings.Repeat("x", 1<<20)}).prints("unset")
		},
		"a command reads its skills, and their files do not bind it": func(j *job) {
			first := j.skill(files{"a": "1", "manifest.json": `{"outputs": [{"path": "x", "required": true}]}`})
			second := j.skill(files{"b": "2"})
			j.run(Request{Skills: []Skill{first, second, first}, Shell: "cat $SKILL_DIR/a \\\r\n ${PYTHONPATH#*:}/b\r\n"}).prints("12")
		},
		"the output folder is fresh": func(j *job) {
			j.shell(`mkdir runs/2; : >runs/2/old`).prints("")
			j.shell(`ls $SKILL_OUTPUT_DIR; basename $SKILL_OUTPUT_DIR`).prints("3")
			j.shell(`rm -r runs; mkdir d; ln -s d runs`).prints("")
			j.shell(`true`).fails(`"runs" in the workspace`, "another name")
		},
		"stopping is an error, not a failure": func(j *job) {
			ctx, stop := context.WithCancel(j.Context())
			started, w := io.Pipe()
			go func() { _, _ = started.Read(make([]byte, 8)); stop() }()
			_, err := Run(ctx, j.box, Request{Folder: j.folder, Shell: "echo; sleep 60", Stdout: w})
			equal(j, errors.Is(err, context.Canceled), true)
		},
	}
}

func interpreterCases() cases {
	runs := func(j *job, name, text string) step {
		j.Helper()
		return j.run(Request{Skills: []Skill{j.skill(files{name: text})}, Script: name, Args: []string{"a b"}})
	}
	return cases{
		"Python is __main__ and imports its neighbours": func(j *job) {
			j.needs("python3")
			skill := j.skill(files{
				"lib/shared.py": "x = 1", "scripts/sibling.py": "y = 2",
				"scripts/main.py": "#!/usr/bin/env -S uv run\r\nimport sibling, lib.shared\r\nprint(__name__, lib.shared.x, sibling.y)\r\n",
			})
			j.run(Request{Skills: []Skill{skill}, Script: "scripts/main.py", WorkingDir: "skill"}).prints("__main__ 1 2").yields()
			runs(j, "tool", "#!/opt/homebrew/bin/python3.99\nprint(6)").prints("6")
		},
		"by shebang": func(j *job) {
			runs(j, "a.js", "#!/bin/sh\necho \"$1\"").prints("a b")
			runs(j, "a", "#! /usr/bin/env sh\necho $#").prints("1")
			runs(j, "a", "#!/usr/bin/env -S X=1 sh\necho $X").prints("1")
			runs(j, "a", "#!/bin/sh -e\nfalse\ntrue").fails("status 1", "")
			equal(j, runs(j, "a", "#!/opt/absent/fish9\n").fails(`no program "/opt/absent/fish9"`, "interpreters").ExitCode, 127)
		},
		"by extension": func(j *job) {
			runs(j, "notes.txt", "echo").fails("nothing says how to run notes.txt", "#!")
			runs(j, "empty.sh", "").prints("")
			j.needs("node")
			runs(j, "a.mjs", "console.log(process.argv[2])").prints("a b")
		},
	}
}

func workingFolderCases() cases {
	return cases{
		"output": func(j *job) {
			content := files{"main.sh": "echo x >out", "skill.runtime.json": `{"working_dir": "output"}`}
			j.script(content).yields("runs/1/out")
			j.run(Request{Skills: []Skill{j.skill(content)}, Script: "main.sh", WorkingDir: "workspace"}).yields("out")
			j.run(Request{Shell: "true", WorkingDir: "home"}).fails(`"home" is not a working folder`, "workspace")
			j.run(Request{Shell: "true", WorkingDir: "skill"}).fails("names no skill", "")
		},
		"a copy of one plugin in a collection": func(j *job) {
			skill := j.skill(files{"other/x": "", "p/shared": "", "p/s/main.sh": `ls "$PLUGIN_ROOT"; : >new`})
			skill.Root, skill.Dir = filepath.Join(skill.Root, "p"), "s"
			j.run(Request{Skills: []Skill{skill}, Script: "main.sh", WorkingDir: "skill"}).prints("s\nshared").yields("runs/1/new")
		},
		"a private copy of the skill": func(j *job) {
			content := files{"state": "0", "skill.runtime.json": `{"working_dir": "skill"}`, "main.sh": `
				ls; cat state; echo 1 >state; mkdir d; echo x >"$(dirname "$0")/d/new"; chmod 555 d
				echo 1 >both; echo 2 >"$SKILL_OUTPUT_DIR/both"`}
			for _, n := range []string{"1", "2"} {
				j.script(content).prints("main.sh\nskill.runtime.json\nstate\n0").
					yields("runs/"+n+"/both", "runs/"+n+"/d/new", "runs/"+n+"/from-skill/both", "runs/"+n+"/state")
			}
		},
	}
}

func argumentCases() cases {
	// resolves runs a script that prints its arguments, with W and S for the
	// workspace and the skill.
	resolves := func(j *job, runtime, args, want string) step {
		j.Helper()
		return j.script(files{
			"skill.runtime.json": runtime, "assets/t.txt": "", "own.txt": "",
			"main.sh": `echo "$*" | sed "s#$WORKSPACE_DIR#W#g; s#$SKILL_DIR#S#g"`,
		}, strings.Fields(args)...).prints(want)
	}
	const earlier = `mkdir -p csv runs/9 runs/10; touch in.csv own.txt runs/9/in.csv runs/9/old.csv runs/9/new.csv runs/10/new.csv runs/9/plain`
	return cases{
		"declared": func(j *job) {
			j.shell(earlier)
			const runtime = `{"scripts": {"./main.sh": {"path_args": [0, "--template"]}}}`
			for args, want := range map[string]string{
				"in.csv in.csv":                   "W/in.csv in.csv",
				"--template old.csv plain":        "--template W/runs/9/old.csv W/runs/9/plain",
				"--template=assets/t.txt new.csv": "--template=S/assets/t.txt W/runs/10/new.csv",
				"--format csv -v in.csv":          "--format csv -v W/in.csv",
				"csv/ --template -":               "W/csv/ --template -",
				"-- -odd":                         "-- W/-odd",
				"https://example.com/a.csv":       "https://example.com/a.csv",
			} {
				resolves(j, runtime, args, want)
			}
			j.script(files{"main.sh": `cat "$1"`, "skill.runtime.json": runtime}, "absent.csv").fails(`"absent.csv" is not in the workspace`, "--input")
		},
		"undeclared": func(j *job) {
			j.shell(earlier)
			s := resolves(j, `{}`, "in.csv plain ./old.csv absent.csv --x=old.csv -i new.csv", "in.csv plain ./old.csv absent.csv --x=old.csv -i W/runs/10/new.csv")
			equal(j, len(s.Rewrites), 1)
			equal(j, s.Rewrites[0].Index, 6)
			equal(j, s.Rewrites[0].From, "new.csv")
			resolves(j, `{"working_dir": "output"}`, "in.csv", "W/in.csv")
			resolves(j, `{"working_dir": "skill"}`, "in.csv own.txt", "W/in.csv own.txt")
		},
	}
}

func outputCases() cases {
	return cases{
		"a script that does nothing changes nothing": func(j *job) {
			equal(j, len(j.shell("true").prints("").Changes), 0)
			j.shell("echo x >f").yields("f")
			equal(j, len(j.shell(`echo x >f; echo y >"$TMPDIR/t"; echo z >~/h`).prints("").Changes), 0)
		},
		"every file, wherever it is": func(j *job) {
			j.shell(`mkdir .d; : >.d/a; : >"$SKILL_OUTPUT_DIR/b"; ln -s "$PWD/.d/a" link`).yields(".d/a", "runs/1/b")
			j.shell(`readlink link; echo more >>.d/a; rm runs/1/b`).prints(".d/a").yields(".d/a")
		},
		"narrowed, though all is saved": func(j *job) {
			s := j.script(files{
				"skill.runtime.json": `{"output_patterns": ["*.csv", "**/*.xlsx"]}`, "manifest.json": `{"outputs": [{"path": "site/"}, {"path": "a[1].txt"}]}`,
				"main.sh": `mkdir d site; touch a.csv d/b.csv d/c.xlsx site/i.html 'a[1].txt' "$SKILL_OUTPUT_DIR/e.csv"`,
			}).yields("a.csv", "a[1].txt", "d/c.xlsx", "runs/1/e.csv", "site/i.html")
			equal(j, len(s.Changes), 10)
		},
		"required": func(j *job) {
			const manifest = `{"outputs": [{"path": "r.txt", "required": true}, {"path": "z", "required": true, "script": "other.sh"}]}`
			requires := func(commands string) step { return j.script(files{"manifest.json": manifest, "main.sh": commands}) }
			requires(`true`).fails("did not write the required output r.txt", "manifest.json")
			requires(`ln -s elsewhere r.txt`).fails("required output", "")
			requires(`rm r.txt; echo x >"$SKILL_OUTPUT_DIR/r.txt"`).prints("").yields("runs/3/r.txt")
			j.shell(`echo x >r.txt; touch -t 200001010000 r.txt`)
			requires(`true`).fails("required output", "")
			requires(`echo x >r.txt`).prints("").yields("r.txt")
		},
	}
}

func failureCases() cases {
	return cases{
		"exit codes": func(j *job) {
			s := j.shell("echo x >partial; exit 3").fails("the command exited with status 3", "logs").yields("partial")
			equal(j, s.ExitCode, 3)
			content := files{"main.sh": "exit $1", "skill.runtime.json": `{"success_exit_codes": [0], "scripts": {"main.sh": {"success_exit_codes": [1]}}}`}
			j.script(content, "1").prints("")
			j.script(content, "0").fails("status 0", "")
		},
		"failure pattern": func(j *job) {
			says := func(commands string) step {
				return j.script(files{"main.sh": commands, "skill.runtime.json": `{"failure_pattern": "^FAILURE$"}`})
			}
			says(`echo no FAILURE`).prints("no FAILURE")
			says(`echo ok; printf FAIL; printf 'URE\r\n'; seq 5000`).fails("failure_pattern", "")
			says(`printf FAILURE >&2`).fails("failure_pattern", "")
		},
		"time limit": func(j *job) {
			content := files{"main.sh": "sleep $1", "skill.runtime.json": `{"timeout": "20ms"}`}
			equal(j, j.script(content, "60").fails("20ms", "").Failure.Code, problem.Limit)
			j.run(Request{Skills: []Skill{j.skill(content)}, Script: "main.sh", Args: []string{"0.05"}, Timeout: time.Minute}).prints("")
			j.run(Request{Skills: []Skill{j.skill(content)}, Script: "main.sh", Args: []string{"60"}, DefaultTimeout: time.Hour}).fails("20ms", "")
			j.run(Request{Shell: "sleep 60", DefaultTimeout: 30 * time.Millisecond}).fails("30ms", "")
		},
		"no such script": func(j *job) {
			skills := []Skill{j.skill(files{"scripts/convert.py": ""})}
			for _, name := range []string{"convert.py", "convert", "scripts/covnert.py", "covnert.py"} {
				equal(j, j.run(Request{Skills: skills, Script: name}).fails("demo has no script", `"scripts/convert.py"?`).ExitCode, 127)
			}
			for _, name := range []string{"scripts", "../" + filepath.Base(j.skill(files{"a.sh": ""}).Root) + "/a.sh"} {
				j.run(Request{Skills: skills, Script: name}).fails("demo has no script", "")
			}
		},
		"saved on Windows": func(j *job) {
			j.script(files{"main.sh": "#!/bin/bash\r\necho x >out\r\n"}).fails("CRLF", "dos2unix").yields()
			j.script(files{"main.sh": "\ufeffcd d\necho x >out\n"}).fails("byte order mark", "dos2unix").yields()
		},
		"a write to the skill": func(j *job) {
			j.script(files{"main.sh": `echo x >"$SKILL_DIR/out"`}).fails("read-only", "--working-dir skill")
			j.script(files{"main.sh": `echo "$0: line 1: /elsewhere/out: Read-only file system"; exit 1`}).fails("status", "logs")
			j.needs("python3")
			j.script(files{"main.sh": `python3 -c "open('$SKILL_DIR/out', 'w')"`}).fails("read-only", "--working-dir skill")
		},
		"what only the namespace tier can run": func(j *job) {
			expect := func(s step) {
				if s.Receipt.Tier == sandbox.Landlock {
					s.fails("/tmp and /dev/shm are shut", "kraal doctor")
				} else {
					s.prints("")
				}
			}
			expect(j.shell(`: >/tmp/kraal-test-file`))
			j.needs("python3")
			expect(j.shell(`python3 -c 'open("/tmp/kraal-test-file", "w")'`))
			expect(j.shell(`python3 -c 'import multiprocessing as m; m.Lock()'`))
		},
		"missing program or module": func(j *job) {
			j.shell(`pandoc9 x`).fails("no program pandoc9", "interpreters")
			j.needs("python3")
			j.shell(`python3 -c 'import absent_pkg.sub'`).fails("Python module absent_pkg is not", "virtual environment")
			j.needs("node")
			j.shell(`node -e 'require("@a/absent")'`).fails("Node package @a/absent is not", "npm")
		},
		"files of another shape are ignored": func(j *job) {
			content := files{"main.sh": ": >f; exit $1", "manifest.json": `{"manifest_version": 3}`, "skill.runtime.json": `{"workingdir": "output"}`}
			j.script(content, "0").prints("").yields("f")
			j.script(content, "1").fails("status 1", "skill.runtime.json was ignored")
		},
		"a workspace past the limits": func(j *job) {
			j.shell(`p=d; for i in 1 2 3 4 5 6 7 8 9; do p=$p/$p; done; mkdir -p $p`).fails("folders deep", "fewer")
		},
	}
}
