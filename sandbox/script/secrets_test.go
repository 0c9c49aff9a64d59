package script

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func secretCases() cases {
	const token = `Sw0rd"fish/+`
	withToken := func(j *job, commands string) step {
		j.Helper()
		skill := j.skill(files{"main.sh": commands, "skill.runtime.json": `{"secrets": ["TOKEN", "OTHER"]}`})
		return j.run(Request{Skills: []Skill{skill}, Script: "main.sh", Secrets: map[string]string{"TOKEN": token}})
	}
	return cases{
		"given, and masked": func(j *job) {
			s := withToken(j, `echo ${#TOKEN} "<$TOKEN>"; printf %s "$TOKEN" | base64; printf %s "$TOKEN" >&2; printf Sw0`).prints("12 <***>\n***\nSw0")
			equal(j, s.stderr, "***")
		},
		"overwritten in a text file": func(j *job) {
			s := withToken(j, `head -c 262140 /dev/zero | tr '\0' x > long; echo "$TOKEN" >> long
				mkdir d; echo "key=$TOKEN;" > d/a.env; printf %s "$TOKEN" | base64 > d/b; chmod 400 d/a.env; chmod 500 d`).prints("")
			equal(j, strings.Count(s.stderr, "was overwritten"), 3)
			j.shell("cat d/a.env d/b; tail -c 14 long").prints("key=************;\n****************\nx************").yields()
		},
		"a file that cannot be edited is not stored": func(j *job) {
			j.needs("python3")
			s := withToken(j, `printf '\0%s' "$TOKEN" > raw; echo "$TOKEN$TOKEN$TOKEN" > t; gzip -k t; python3 -m zipfile -c t.xlsx t; rm t
				ln -s "$TOKEN" link; mkdir -p "d/$TOKEN/below"; chmod 500 d; printf '\0' > kept; echo fine | gzip > kept.gz`)
			s.fails("wrote a secret into", "$TMPDIR").yields("kept", "kept.gz")
			for _, e := range s.Changes {
				if strings.Contains(e.Path+e.Target+s.stderr+s.Failure.Message, token) {
					j.Errorf("the secret is in %+v, or in the messages", e)
				}
			}
		},
		"also when the skill's copy cannot be taken in": func(j *job) {
			skill := j.skill(files{"skill.runtime.json": `{"secrets": ["TOKEN"], "working_dir": "skill"}`, "main.sh": `
				echo 1 > both; cd "$SKILL_OUTPUT_DIR"; mkdir from-skill; echo "$TOKEN" | tee both > from-skill/both`})
			j.run(Request{Skills: []Skill{skill}, Script: "main.sh", Secrets: map[string]string{"TOKEN": token}}).fails("exists already", "")
			j.shell("cat runs/1/both").prints("************")
		},
		"asking is not enough": func(j *job) {
			withToken(j, `test -n "$OTHER"`).fails("secret OTHER, which is not granted", "kraal skill grant demo --secret OTHER")
		},
	}
}

// The texts are what Python 3.11, Node 20 and Go print for the secret.
func TestMaskingKnowsEachLibrarysEncoding(t *testing.T) {
	s := newSecrets(Request{Secrets: map[string]string{"TOKEN": `Zq9/x+y z"k<é~>?77!`}})
	for text, want := range map[string]string{
		`"Zq9/x+y z\"k<\u00e9~>?77!"`:                `"***"`,
		`"Zq9/x+y z\"k<é~>?77!"`:                     `"***"`,
		`"Zq9/x+y z\"k\u003cé~\u003e?77!"`:           `"***"`,
		`Zq9/x%2By%20z%22k%3C%C3%A9~%3E%3F77%21`:     `***`,
		`Zq9%2Fx%2By%20z%22k%3C%C3%A9~%3E%3F77%21`:   `***`,
		`Zq9%2Fx%2By+z%22k%3C%C3%A9~%3E%3F77%21`:     `***`,
		`Zq9%2Fx%2By%20z%22k%3C%C3%A9~%3E%3F77!`:     `***`,
		`Zq9/x+y%20z%22k%3C%C3%A9~%3E?77!`:           `***`,
		`k=Zq9%2Fx%2By+z%22k%3C%C3%A9%7E%3E%3F77%21`: `k=***`,
		`WnE5L3greSB6Ims8w6l-Pj83NyE=`:               `***=`,
		`bWU6WnE5L3greSB6Ims8w6l+Pj83NyEK`:           `bWU6***K`,
		`Ym9iOlpxOS94K3kgeiJrPMOpfj4/Nzch`:           `Ym9iOl***`,
		`dXNlcjpacTkveCt5IHoiazzDqX4+Pzc3IQ==`:       `dXNlcjp***Q==`,
	} {
		equal(t, s.mask(text), want)
	}
}

// However a stream is cut into writes, exactly the secrets' bytes are hidden.
func TestMaskingAcrossWrites(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		check(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[ab]{2,5}`), 1, 3).Draw(t, "secrets")
		writes := rapid.SliceOf(rapid.StringMatching(`[abc]{0,6}`)).Draw(t, "writes")
		var got strings.Builder
		m := masker{to: &got}
		text := strings.Join(writes, "")
		starred := []byte(text)
		for _, value := range values {
			m.secrets = append(m.secrets, []byte(value))
			for i := range text {
				if strings.HasPrefix(text[i:], value) {
					copy(starred[i:], strings.Repeat("*", len(value)))
				}
			}
		}
		for _, w := range writes {
			_, _ = m.Write([]byte(w))
		}
		_ = m.flush(false)
		if want := regexp.MustCompile(`\*+`).ReplaceAllString(string(starred), masked); got.String() != want {
			t.Fatalf("got %q, want %q", got.String(), want)
		}
	})
}

func TestMaskHoldsBackOnlyWhatMayBeASecret(t *testing.T) {
	var got strings.Builder
	m := masker{secrets: secrets{[]byte("swordfish")}, to: &got}
	_, err := m.Write([]byte("50% done, swordf"))
	check(t, err)
	equal(t, got.String(), "50% done, ")
	check(t, m.flush(true))
	equal(t, got.String(), "50% done, ***")
}
