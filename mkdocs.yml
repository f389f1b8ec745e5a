site_name: envloom
site_description: One make_env for reinforcement learning
strict: true
use_directory_urls: false
dev_addr: 127.0.0.1:8000
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, CONTRIBUTING.md, examples, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # web fonts would come from the network
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.integrate]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal

extra_css: [site.css]

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2

hooks: [docs/tools/site_pages.py]

plugins:
  - search:
      separator: '[\s\-,:.()/`"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/tools/docstring_examples.py]
            docstring_section_style: table
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Port your make_env: migration.md
      - Bring your own environment: own-environment.md
      - Make it fast: dynamics.md
      - Reproduce a paper: reproduce.md
      - Randomise physics: randomize.md
      - Survive pre-emption: preemption.md
      - Search with snapshots: search.md
      - Scale to a cluster: cluster.md
      - Common mistakes: mistakes.md
  - Environments:
      - options.md
      - protocols.md
      - stages.md
      - vector.md
      - batched.md
      - sources.md
      - snapshots.md
      - multiagent.md
  - Experiments:
      - training.md
      - adapters.md
      - records.md
      - reports.md
      - evaluation.md
      - comparisons.md
  - Suites:
      - atari.md
      - Control: control.md
      - raycast.md
      - minigrid.md
      - crafter-metaworld.md
      - procgen.md
      - doom.md
      - mario.md
      - n64.md
      - vnc.md
      - flash.md
      - unreal.md
      - Toy tasks and models: models.md
  - Reference:
      - commands.md
      - API:
          - envloom: api.md
          - envloom.stages: api-stages.md
          - envloom.adapters: api-adapters.md
          - envloom.models: api-models.md
          - envloom.suites: api-suites.md
          - envloom.testing: api-testing.md
      - performance.md
  - Extending:
      - plugins.md
      - architecture.md
      - atari-core.md
      - contributing.md
