package modelloop

import (
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator/api"
)

func TestAHostComesFromTheReceipt(t *testing.T) {
	if text := fact(api.Fault{Error: &api.Error{}, Denied: []string{"api.example.com:443"}}); !strings.Contains(text, "api.example.com:443") {
		t.Errorf("the fact is %q", text)
	}
}

func TestACallInTextIsNoAnswer(t *testing.T) {
	for text, want := range map[string]bool{
		`{"name": "shell", "parameters": {}}`: true, "Let me look.\n<function=shell>": true, `[TOOL_CALLS]shell{}`: true, "<|python_tag|>ls": true,
		`{"name": "Ada"}`: false, "Qwen writes <tool_call> before a call.": false,
	} {
		if noAnswer(text) != want {
			t.Errorf("noAnswer(%q) is not %t", text, want)
		}
	}
}
