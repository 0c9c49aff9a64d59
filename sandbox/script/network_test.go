package script

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
)

// Clients that know nothing of Kraal, each printing the page at $1 and trusting
// the certificate in ca.pem.
func clients() map[string][2]string {
	const node = `NODE_EXTRA_CA_CERTS=ca.pem node --no-warnings -e `
	return map[string][2]string{
		"curl":       {"curl", `curl -sS --cacert ca.pem "$1"`},
		"urllib":     {"python3", `SSL_CERT_FILE=ca.pem python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())' "$1"`},
		"node fetch": {"node", node + `'fetch(process.argv[1]).then(r => r.text()).then(console.log)' "$1"`},
		"node get":   {"node", node + `'const u = process.argv[1]; require(u.split(":")[0]).get(u, r => r.pipe(process.stdout))' "$1"`},
	}
}

func networkCases() cases {
	all := cases{
		"a secret in a host's name stays out of the log": func(j *job) {
			j.needs("curl")
			s := j.run(Request{
				Skills: []Skill{j.skill(files{"main.sh": `curl -s "http://$TOKEN.invalid/"`})}, Script: "main.sh",
				Secrets: map[string]string{"TOKEN": "SwordFish"},
			}).fails("may not reach ***.invalid:80", "--host ***.invalid")
			equal(j, s.Receipt.Denied, []string{"***.invalid:80"})
		},
		"Node's word for having no network": func(j *job) {
			j.script(files{"main.sh": `echo "[cause]: Error: getaddrinfo EAI_AGAIN service.invalid" >&2; exit 1`}).
				fails("may not reach service.invalid", "kraal skill grant demo --host service.invalid")
		},
		"a command has no network": func(j *job) {
			j.needs("curl")
			j.shell(`curl -s https://service.invalid/`).fails("may not reach service.invalid:443", "a command has no network")
		},
	}
	for name, client := range clients() {
		all[name] = func(j *job) {
			j.needs(client[0])
			var requests atomic.Int32
			page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				fmt.Fprint(w, "page ", r.URL)
			})
			plain, secure := httptest.NewServer(page), httptest.NewTLSServer(page)
			defer plain.Close()
			defer secure.Close()
			check(j, j.folder.WriteFile("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
			skills := []Skill{j.skill(files{"main.sh": client[1]})}
			get := func(url string, granted ...string) step {
				return j.run(Request{Skills: skills, Script: "main.sh", Args: []string{url}, Hosts: granted})
			}

			for _, server := range []*httptest.Server{plain, secure} {
				host := server.Listener.Addr().String()
				equal(j, get(server.URL+"/a?b=c;d", host).prints("page /a?b=c;d").Receipt.Allowed, []string{host})
				s := get(strings.Replace(server.URL, "127.0.0.1", "localhost", 1), "localhost").
					fails("may not reach localhost:", "kraal skill grant demo --host "+host)
				equal(j, len(s.Receipt.Denied), 1)
			}
			if s := get(plain.URL).fails("exited", ""); name != "urllib" { // whose error names no host
				s.fails("its 127.0.0.1 is not the worker's", "kraal skill grant demo --host 127.0.0.1")
			}
			equal(j, requests.Load(), 2)
		}
	}
	return all
}
