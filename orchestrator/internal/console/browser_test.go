package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// browser is one tab of headless Chromium.
type browser struct {
	testing.TB
	ctx  context.Context
	base string
}

func launch(t testing.TB) *browser {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && path == "" {
			path = found
		}
	}
	if path == "" && os.Getenv("KRAAL_TEST_BROWSER") != "" {
		t.Fatal("KRAAL_TEST_BROWSER is set, and there is no Chromium on the PATH")
	} else if path == "" {
		t.Skip("there is no Chromium on the PATH")
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	must(0, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)))
	return &browser{TB: t, ctx: ctx}
}

const browserPatience = 90 * time.Second

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserPatience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.Fatalf("%v, on a page that says:\n%s", err, b.eval("document.body.innerText"))
	}
}

func (b *browser) signIn(link string) {
	b.base, _, _ = strings.Cut(link, "signin?")
	b.do(chromedp.Navigate(link))
}

func (b *browser) open(path string)      { b.Helper(); b.do(chromedp.Navigate(b.base + path)) }
func (b *browser) click(selector string) { b.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }
func (b *browser) keys(selector, text string) {
	b.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// eval returns a script's value as text. While a page loads, that is an error's.
func (b *browser) eval(script string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		return err.Error()
	}
	return value
}

// until waits for a script to be true, across any loading of pages.
func (b *browser) until(script string) {
	b.Helper()
	for deadline := time.Now().Add(browserPatience); b.eval(`document.readyState == "complete" && Boolean(`+script+")") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\non a page that says:\n%s", script, b.eval("document.body.innerText"))
		}
	}
}

func (b *browser) sees(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.querySelector(%s)?.textContent.includes(%s)", must(json.Marshal(selector)), must(json.Marshal(text))))
}

func TestInABrowser(t *testing.T) {
	t.Parallel()
	b, r := launch(t), start(t)
	r.install(bank)
	b.signIn(linkFor(r.Client))
	for _, story := range []struct {
		name string
		tell func(*rig, *browser)
	}{
		{"upload a skill and override it for one agent", uploadAndOverride}, {"run a job and watch it finish", runAndWatch},
		{"edit and approve a call", editAndApprove}, {"retire a lesson", retireLesson}, {"markup does not run", markupStaysText},
	} {
		t.Run(story.name, func(t *testing.T) { story.tell(&rig{t, r.Kraal}, &browser{t, b.ctx, b.base}) })
	}
}

func uploadAndOverride(r *rig, b *browser) {
	archive := zipped(map[string]string{"rates/SKILL.md": skill("rates", "Looks up rates."), "rates/skill.runtime.json": `{"network": ["rates.example.com"]}`})
	b.open("library/skills")
	b.until(fmt.Sprintf(`(() => {
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([Uint8Array.from(atob(%s), (c) => c.charCodeAt(0))], "rates.zip"));
		return !document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
	})()`, must(json.Marshal(archive))))
	b.click("#upload .primary")
	b.sees("#uploaded .diagnostics", "asks for rates.example.com")

	b.open("library/skills?agent=analyst")
	b.click("#skill-rates [value=disable]")
	b.sees("#skill-rates", "Disabled by an override for agent analyst")
	b.do(chromedp.Focus(chromedp.CSS(".scope select")), chromedp.KeyEvent("G"))
	b.until(`!location.search.includes("analyst")`)
	b.sees("#skill-rates", "Enabled by its package's default")
	b.eval("history.back()")
	b.until(`location.search.includes("analyst") && document.querySelector(".scope select").value == "analyst"`)
	b.open("library/skills")

	b.click("#skill-rates h2 a")
	b.sees("#access", "Host, requested")
	b.click("#access li button")
	b.sees("#access", "Host, granted")
	if k := call(r, api.ExamineSkill, api.Named{Agent: "analyst", Name: "rates"}); k.Enabled || len(k.Hosts) != 1 {
		r.Errorf("the analyst has %+v", k.SkillInfo)
	}
}

func runAndWatch(r *rig, b *browser) {
	input := filepath.Join(r.TempDir(), "sales.csv")
	must(0, os.WriteFile(input, []byte("west,3\neast,4\n"), 0o600))
	b.open("jobs/new")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=inputs]"), []string{input}))
	b.click("label:has([value=file])")
	b.keys("[name=yaml]", "steps: [run: sort sales.csv > s.csv, ask: Done]")
	b.keys("[name=timeout]", "soon\r")
	b.sees(".refusal", `Timeout cannot be "soon"`)
	b.do(chromedp.SetValue(chromedp.CSS("[name=timeout]"), "1m"))
	b.click("form .primary") // with all else as it was typed
	b.sees("#status", "Needs a person")
	b.eval("window.stayed = true")
	must(r.Send(r.Context(), r.newest().ID, "yes"))
	b.sees("#status", "Succeeded")
	b.sees(".sheet th", "east")
	b.until("window.stayed")

	b.open("jobs/" + must(r.Submit(r.Context(), api.Request{Steps: commands("echo $((6*7)); sleep 600")})).ID)
	b.sees("#step-1.running .log", "42")
	b.eval("window.confirm = () => true")
	b.click(".head .danger")
	b.sees("#status", "Stopped")
}

func editAndApprove(r *rig, b *browser) {
	job := r.refund()
	b.open("approvals")
	b.sees(".ask", "Who gets the money")
	b.until(`(() => {
		const payee = document.querySelector("[name=arg0]");
		payee.value += "\n".repeat(30) + "and another";
		const whole = payee.scrollHeight <= payee.clientHeight;
		payee.form.reset();
		return whole;
	})()`)
	b.do(chromedp.SetValue(chromedp.CSS("input[name=arg1]"), "49.5"))
	other := r.run(api.Request{Steps: []api.Step{{Ask: "Go on?"}}})
	b.sees("#cards", "Go on?") // so the page has been updated under what was typed
	b.click("[value=approve]")
	b.until(`!document.querySelector("[value=approve]")`)
	if job = must(r.Wait(r.Context(), job.ID)); !strings.Contains(string(job.Result), `\"payee\":\"Ada Works Ltd\",\"sum\":49.5}`) {
		r.Errorf("the job %s with %s", job.Status.Phrase(), job.Result)
	}
	b.keys(".ask textarea", "yes")
	b.click(".ask .primary")
	b.sees("#cards", "Nothing is waiting")
	if other = must(r.Wait(r.Context(), other.ID)); string(other.Result) != `"yes\n"` {
		r.Errorf("the answer was %s", other.Result)
	}
}

func retireLesson(r *rig, b *browser) {
	b.open("library/skills/bank:reconcile?agent=analyst")
	b.keys("#teach textarea", "Mind fees")
	b.click("#teach button")
	b.sees(".lessons", "Mind fees")
	b.click(".lessons summary")
	b.click(".lessons .danger")
	b.sees("#retired", "Mind fees")
	if lessons := call(r, api.ListLessons, api.Named{Agent: "analyst"}); len(lessons) != 1 || lessons[0].RetiredReason != library.HumanRevoked {
		r.Errorf("the lessons are %+v", lessons)
	}
}

func markupStaysText(r *rig, b *browser) {
	outside := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { r.Errorf("the browser asked for %s", request.URL) }))
	defer outside.Close()
	const run = `localStorage.ran=1`
	markup := `</textarea></pre><script>` + run + `</script><img class=planted src=x onerror="` + run + `">`
	markdown := markup + "\n\n[press](javascript:" + run + ") <javascript:" + run + "> ![](" + outside.URL + "/pixel)\n"
	r.install(map[string]string{"odd/SKILL.md": "---\ndescription: '" + markup + "'\n---\n" + markdown})
	call(r, api.AddLesson, library.AddLesson{ID: api.NewID(), Skill: "odd", Text: markup})
	job := r.run(api.Request{Title: markup, Steps: commands(`cat in.txt; for to in a.md b.csv d.html; do cp in.txt $to; done; cp svg.txt c.svg`), Files: map[string]string{
		"in.txt": markdown, "svg.txt": `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="` + run + `"><script>` + run + `</script></svg>`,
	}})
	at := "jobs/" + job.ID
	for _, path := range []string{"jobs", at + "/file?path=d.html", "library/skills/odd", at} {
		b.open(path)
		b.sees("main", "<script>"+run)
		b.until(`!document.querySelector("main script, .planted, [href^=javascript]")`)
	}
	b.do(chromedp.ScrollIntoView(chromedp.CSS("img.preview")))
	b.until(`document.querySelector("img.preview").naturalWidth == 9`)
	// Were markup to slip through, the policy would still keep it from running.
	b.eval(`document.body.append(Object.assign(document.createElement("script"), {text: "` + run + `"}))`)
	b.until(`!localStorage.ran`)
}
