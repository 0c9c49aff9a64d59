version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    # A package imports only those above it in docs/architecture.md. Tests may import any.
    depguard:
      rules:
        embedded-server:
          files: ["!**/events/embedded/**", "!**/bench/**", "!**/clustertest/**", "!$test"] # a bare server is one of the benchmark's peers
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: only events/embedded runs a NATS server}
        events:
          files: ["**/events/*.go", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: events knows nothing of NATS}
        below-events:
          files: ["**/events/**", "!$test"]
          deny:
            - {pkg: github.com/kraal/kraal/workspace, desc: a lower layer}
        below-workspace:
          files: ["**/events/**", "**/workspace/**", "!$test"]
          deny:
            - {pkg: github.com/kraal/kraal/sandbox, desc: a lower layer}
        below-sandbox:
          files: ["**/events/**", "**/workspace/**", "**/sandbox/**", "!$test"]
          deny:
            - {pkg: github.com/kraal/kraal/library, desc: a lower layer}
        below-library:
          files: ["**/events/**", "**/workspace/**", "**/sandbox/**", "**/library/**", "!$test"]
          deny:
            - {pkg: github.com/kraal/kraal/orchestrator, desc: a lower layer}
        client:
          files: ["**/orchestrator/*.go", "**/orchestrator/api/**", "!$test"]
          deny:
            - {pkg: github.com/kraal/kraal/sandbox, desc: a client links no sandbox}
            - {pkg: github.com/kraal/kraal/orchestrator/internal/core, desc: a client links no server}
        pure:
          files: ["**/orchestrator/internal/core/**", "**/library/*.go", "!$test"]
          deny:
            - {pkg: os$, desc: the rules do no I/O}
            - {pkg: net$, desc: the rules do no I/O}
            - {pkg: github.com/nats-io, desc: the rules do no I/O}
            - {pkg: github.com/kraal/kraal/events/stream, desc: the rules do no I/O}
        below-worker:
          files: ["**/orchestrator/worker/**", "!$test"]
          deny:
            - {pkg: github.com/kraal/kraal/orchestrator/internal/leader, desc: a worker speaks only NATS}
            - {pkg: github.com/kraal/kraal/orchestrator/internal/projection, desc: a worker speaks only NATS}
            - {pkg: github.com/kraal/kraal/orchestrator/internal/service, desc: a worker speaks only NATS}
        cli:
          files: ["**/orchestrator/cli/**", "!$test"]
          deny:
            - {pkg: github.com/kraal/kraal/orchestrator/internal/core, desc: the command holds no rules}
            - {pkg: github.com/kraal/kraal/orchestrator/internal/leader, desc: the command holds no rules}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kraal/kraal]
