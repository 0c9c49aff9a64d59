# What a job on this template does when it has no model.
steps:
  - {skill: "deep-research:collect-sources", script: scripts/collect.sh}
  - {skill: "deep-research:write-brief", script: scripts/brief.sh}

# What must pass before any job on this template succeeds.
checks:
  - {skill: "deep-research:check-quotations", script: scripts/check.sh}
