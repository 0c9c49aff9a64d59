// Package bundled lists the extensions that the kraal command is built with.
package bundled

import (
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled/anthropic"
	"github.com/kraal/kraal/orchestrator/extension/bundled/oidc"
	"github.com/kraal/kraal/orchestrator/extension/bundled/openai"
	"github.com/kraal/kraal/orchestrator/extension/bundled/webhook"
)

// Extensions returns them all. A custom build appends its own.
func Extensions() []extension.Extension {
	return []extension.Extension{openai.Provider{}, anthropic.Provider{}, webhook.Extension{}, oidc.Extension{}}
}
