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
  settings:
    misspell:
      ignore-rules:
        - cancelled
        - sufferage
formatters:
  enable:
    - gofmt
