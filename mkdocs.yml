site_name: embedscore
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # so that the pages load nothing from other hosts
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { warnings: false } # a line may describe several arguments
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Walk-throughs:
      - guides/evaluating.md
      - guides/reward.md
      - guides/rag.md
      - guides/serving.md
      - guides/edge.md
  - Metrics:
      - correctness.md
      - faithfulness.md
      - metrics.md
      - other-metrics.md
      - agreement.md
  - Reference:
      - install.md
      - usage.md
      - files.md
      - analysis.md
      - dtypes.md
      - gpu.md
      - rewards.md
      - server.md
      - ray.md
      - recipes.md
      - migration.md
      - benchmarks.md
      - formats.md
      - api.md
      - glossary.md
  - Inside:
      - architecture.md
      - kernel.md
      - contributing.md
