package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kraal/kraal/orchestrator/api"
)

func allPaths() []userPath {
	return []userPath{
		{"cold", 100, "inputs", coldRun},
		{"programs", 20, "steps", programs},
		{"template", 20_000, "files", template},
		{"change", 50_000, "files", oneChange},
		{"artifact", 2000, "MB", largeArtifact},
		{"outputs", 10_000, "files", manyOutputs},
		{"research", 10_000, "documents", deepResearch},
		{"disk", 50, "ms an fsync", slowDisk},
	}
}

func coldRun(u *user, inputs int) {
	u.writeDocuments("in", inputs)
	run := func() { u.kraal("run", "--input", "in", "--out", "out", "--run", "cat in/*/* | wc > count") }
	u.onStop(func() error { return u.command(u.binary(), "shutdown").Run() })
	var first, cold, warm []float64
	for range 5 {
		u.check(os.RemoveAll(u.data()))
		first = append(first, u.time(1, run))
		u.kraal("shutdown")
		cold, warm = append(cold, u.time(1, run)), append(warm, u.time(3, run))
		u.kraal("shutdown")
	}
	u.expect("the output", u.sh("cat out/count"), u.sh("cat in/*/* | wc"))
	served := baseline{"with a server running", median(warm)}
	u.note("kraal run, with no data folder", median(first), served)
	u.note("kraal run, with no server", median(cold), served)
}

// programs times a job of n steps against a shell that runs the same commands.
func programs(u *user, n int) {
	u.start()
	u.check(os.Symlink(u.binary(), filepath.Join(u.dir, "mcporter")))
	for _, p := range []struct{ name, direct, args string }{
		{"sh", "/bin/sh", "-c 'echo 1'"},
		{"mcporter", "./mcporter", "--help"},
		{"python3", u.sh("python3 -c 'import sys; print(sys.executable)'"), "-c 'import csv, json; print(json.dumps(1))'"},
		{"node", u.sh("node -p process.execPath"), "-p 'JSON.stringify(1)'"},
	} {
		directly := u.time(3, func() { u.sh(strings.Repeat(p.direct+" "+p.args+"\n", n)) })
		u.note(p.name, u.time(3, func() { u.job(api.Request{Steps: steps(n, p.name+" "+p.args)}) }), baseline{"run directly", directly})
	}
}

func template(u *user, files int) {
	u.start()
	u.writeDocuments("big/"+templateDir, files)
	u.sh(`echo '{"name": "big", "description": "Many files."}' > big/plugin.json`)
	next, repeats := 0, 3
	if files > 5000 { // deleting each copy takes far longer than making it
		repeats = 1
	}
	copying := baseline{"cp -a", u.time(repeats, func() { next++; u.exec("cp", "-a", "big", fmt.Sprint("copy", next)) })}
	u.note("library add", u.time(1, func() { u.kraal("library", "add", "big") }), copying)
	run := func(agent string) {
		u.kraal("run", "--agent", agent, "--template", "big", "--out", "out", "--run", "wc < 0/7.md > count")
	}
	u.note("a worker's first job", u.time(1, func() { run("first") }), copying)
	u.note("an agent's first job", u.time(repeats, func() { next++; run(fmt.Sprint("agent", next)) }), copying)
	u.note("a later job", u.time(5, func() { run("first") }), copying)
	u.expect("the output", u.sh("cat out/count"), u.sh("wc < copy1/"+templateDir+"/0/7.md"))
}

func oneChange(u *user, files int) {
	u.start()
	u.writeDocuments("in", files)
	const n = 11
	job := u.job(api.Request{Inputs: []string{filepath.Join(u.dir, "in")}, Steps: steps(n, "echo more >> in/0/7.md")})
	if u.expect("the number of artifacts", len(job.Artifacts), 1); u.err != nil {
		return
	}
	step := milliseconds(job.Steps[n-1].FinishedAt.Sub(job.Steps[0].FinishedAt)) / (n - 1)
	u.note("a step that changes one", step, baseline{"find -newer", u.time(3, func() { u.exec("find", "in", "-newer", "in") })})
}

func largeArtifact(u *user, megabytes int) {
	u.start()
	u.startMCP()
	write := fmt.Sprintf("yes 'not zeros, which would be stored as holes' | head -c %d000000 > big", megabytes)
	writing := baseline{"write it, then cp and sync", u.time(1, func() { u.sh(write + "; cp big copy; sync copy") })}
	var want string
	reading := baseline{"read and hash a file", u.time(1, func() { want = u.hashFile("big") })}
	u.sh("rm copy")
	copying := baseline{"cp", u.time(1, func() { u.exec("cp", "big", "copy") })}
	u.sh("rm big copy")

	var job api.Job
	u.note("write and store", u.time(1, func() { job = u.job(api.Request{Steps: steps(1, write)}) }), writing)
	u.note("read and hash, Go", u.time(1, func() {
		if files, err := u.client.Workspace(u.ctx, job.ID, 0); u.check(err) {
			u.expect("the digest", u.hash(files.Open(u.ctx, "big")), want)
		}
	}), reading)
	u.note("read and hash, HTTP", u.time(1, func() {
		sum := sha256.New()
		u.http("GET", "/v1/jobs/"+job.ID+"/files/big", "", sum)
		u.expect("the digest", fmt.Sprintf("%x", sum.Sum(nil)), want)
	}), reading)
	saved := func(name string, save func()) {
		u.note(name, u.time(1, save), copying)
		u.expect("the digest", u.hashFile("big"), want)
		u.sh("rm big")
	}
	saved("save, CLI", func() { u.kraal("job", "checkout", job.ID, ".") })
	saved("save, MCP", func() { u.tool("save_artifact", object{"id": job.ID, "path": "big"}) })
}

func manyOutputs(u *user, files int) {
	u.start()
	u.startMCP()
	write := fmt.Sprintf("for i in $(seq %d); do echo $i > $i.txt; done", files)
	writing := baseline{"write them, then cp -a", u.time(1, func() { u.sh("mkdir own; cd own; " + write + "; cp -a . ../copy") })}
	var out string
	u.note("kraal run", u.time(1, func() { out = u.kraal("run", "--json", "--out", "out", "--run", write) }), writing)
	u.exec("diff", "-r", "own", "out")
	var job api.Job
	u.check(json.Unmarshal([]byte(out), &job))
	listing := baseline{"ls -l", u.time(5, func() { u.exec("ls", "-l", "own") })}
	u.note("show, CLI", u.time(5, func() { u.kraal("job", "show", job.ID) }), listing)
	u.note("show, Go", u.time(5, func() {
		shown, err := u.client.Job(u.ctx, job.ID)
		u.check(err)
		u.expect("the number of artifacts", len(shown.Artifacts), files)
	}), listing)
	u.note("show, HTTP", u.time(5, func() { u.http("GET", "/v1/jobs/"+job.ID, "", io.Discard) }), listing)
	u.note("show, MCP", u.time(5, func() { u.tool("show_background_job_details", object{"id": job.ID}) }), listing)
	u.note("read one, HTTP", u.time(5, func() { u.http("GET", "/v1/jobs/"+job.ID+"/files/7.txt", "", io.Discard) }), listing)
}

func deepResearch(u *user, documents int) {
	u.start()
	u.writeDocuments("in", documents)
	const answer = "The harbour pilot approves the mooring of tankers."
	u.sh("echo " + answer + " >> in/0/7.md")
	copying := baseline{"cp -a, then sha256sum", u.time(1, func() { u.sh("cp -a in copy; find copy -type f -exec sha256sum {} +") })}
	u.note("kraal run", u.time(1, func() {
		u.kraal("run", "--template", "deep-research", "--input", "in", "--out", "out", "Who approves the mooring of tankers?")
	}), copying)
	u.exec("grep", "-F", answer, "out/report/report.md")
}

// slowDisk delays each of the server's fsyncs, so that a time over the baseline is
// about the number of them that is waited for.
func slowDisk(u *user, delay int) {
	u.start("strace", "-D", "-f", "--seccomp-bpf", "-o", os.DevNull, "-e", "trace=fsync,fdatasync",
		"-e", fmt.Sprintf("inject=fsync,fdatasync:delay_enter=%dms", delay))
	u.writeDocuments("in", 1)
	fsync := baseline{"one fsync", float64(delay)}
	for _, c := range []struct {
		name    string
		request api.Request
	}{
		{"a job that leaves nothing", api.Request{Steps: steps(1, ":")}},
		{"a job with an input, output and a file", api.Request{Inputs: []string{filepath.Join(u.dir, "in")}, Steps: steps(1, "wc in/0/0.md | tee count")}},
		{"a job of five such steps", api.Request{Steps: steps(5, "date | tee -a count")}},
		{"a job that writes 20 MB", api.Request{Steps: steps(1, "yes | head -c 20000000 > big")}},
	} {
		u.note(c.name, u.time(3, func() { u.job(c.request) }), fsync)
	}
	u.note("40 jobs at once, with output and a file", u.time(1, func() {
		submitted, err := u.client.SubmitBatch(u.ctx, slices.Repeat([]api.Request{{Steps: steps(1, "date | tee now")}}, 40))
		for i := 0; u.check(err) && i < len(submitted); i++ {
			var job api.Job
			job, err = u.client.Wait(u.ctx, submitted[i].ID)
			u.expect("a job", job.Status, api.Succeeded)
		}
	}), fsync)
}

// writeDocuments writes n Markdown files of about 3 KB, a hundred to a folder, in
// made-up words that are as unevenly common as a language's.
func (u *user) writeDocuments(dir string, n int) {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	words := rand.NewZipf(random, 1.1, 3, 50_000)
	for i := 0; i < n && u.err == nil; i++ {
		text := fmt.Appendf(nil, "# Document %d\n", i)
		for range 2 + random.IntN(12) {
			text = append(text, '\n')
			for range 20 + random.IntN(100) {
				for word := words.Uint64() + 1; word > 0; word /= 60 {
					text = append(text, "bdfgklmnprst"[word%12], "aeiou"[word/12%5])
				}
				text = append(text, ' ')
			}
			text = append(text[:len(text)-1], ".\n"...)
		}
		folder := filepath.Join(u.dir, dir, fmt.Sprint(i/100))
		u.check(os.MkdirAll(folder, 0o755))
		u.check(os.WriteFile(filepath.Join(folder, fmt.Sprint(i%100, ".md")), text, 0o644))
	}
}

func (u *user) hashFile(name string) string { return u.hash(os.Open(filepath.Join(u.dir, name))) }

func (u *user) hash(r io.ReadCloser, err error) string {
	if !u.check(err) {
		return ""
	}
	defer r.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, r)
	u.check(err)
	return fmt.Sprintf("%x", sum.Sum(nil))
}
