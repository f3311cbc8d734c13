site_name: Tractable
strict: true
use_directory_urls: false # the site opens from a folder, with no server
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false # it would come from another host
  navigation_depth: 2

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            heading_level: 3
            line_length: 100
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - README.md
  - Tutorial: docs/tutorial.md
  - Coming from:
      - JAGS: docs/from-jags.md
      - lme4: docs/from-lme4.md
      - PyMC: docs/from-pymc.md
      - Stan: docs/from-stan.md
  - Models:
      - docs/python.md
      - docs/distributions.md
      - docs/formulas.md
      - docs/families.md
      - docs/survival.md
      - docs/smooths.md
      - docs/space.md
      - docs/time.md
      - docs/nonlinear.md
      - docs/responses.md
      - docs/dynamics.md
      - docs/bugs.md
      - docs/density.md
      - docs/data.md
  - Fits:
      - docs/results.md
      - docs/tables.md
      - docs/effects.md
      - docs/command.md
      - docs/methods.md
      - docs/simulation.md
      - docs/checking.md
      - docs/prediction.md
      - docs/saving.md
      - docs/plots.md
      - docs/scale.md
      - docs/large.md
  - Look up:
      - docs/reference.md
      - docs/limits.md
      - docs/calibration.md
      - docs/performance.md
  - The project:
      - docs/architecture.md
      - CONTRIBUTING.md
      - benchmarks/README.md
      - CHANGELOG.md
