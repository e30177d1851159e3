name: workers
runtime:
  name: python
  options:
    virtualenv: venv
