package egress

import _ "embed" // for NodePreload

// NodePreload is a CommonJS module for node --require. It sends fetch, http and
// https through the proxy in the releases that lack NODE_USE_ENV_PROXY.
//
//go:embed preload.cjs
var NodePreload string
