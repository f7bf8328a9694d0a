version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: internal/node/.*_test\.go # these import their helpers from nodetest
        text: dot-imports
  settings:
    misspell:
      ignore-rules:
        - cancelled
        - sufferage
formatters:
  enable:
    - gofmt
