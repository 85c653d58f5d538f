repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff and mypy
        entry: make lint
        language: system
        types_or: [python, markdown, toml]
        pass_filenames: false
