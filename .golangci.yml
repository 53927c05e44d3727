version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - rowserrcheck
    - unconvert
    - unparam
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush, os.Remove and fmt.Fprint

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
