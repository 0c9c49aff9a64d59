#!/bin/sh
# The template is named so that its own files are not taken for evidence.
exec kraal-research collect "$SKILL_DIR/../../workspace-template"
