site_name: qexpress
site_description: Learn properties of quantum states, and prove what each architecture can reach
use_directory_urls: false  # So that the site also opens from the disk.
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false  # It would load from another host.
  navigation_depth: 2

nav:
  - Overview: index.md
  - Install: install.md
  - Tutorials:
      - tutorial.md
      - tutorial-phases.md
  - How-to guides:
      - data.md
      - few-and-noisy.md
      - many-body-data.md
      - tomography.md
      - classical-features.md
      - stalled.md
      - your-own-ansatz.md
      - running-on-a-device.md
      - compression.md
      - export.md
      - scaling.md
      - gpu.md
  - Explanations:
      - training.md
      - structures.md
      - recurrent.md
      - tables-and-shots.md
      - theory.md
      - performance.md
      - architecture.md
  - Reference:
      - reference.md
      - api.md
      - targets.md
      - limits.md
      - conventions.md
      - model-file.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
      extend_pygments_lang:
        - {name: output, lang: text}  # What the block before it printed.
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/plain_docstrings.py]
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
