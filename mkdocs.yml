site_name: Ogive
site_description: Regression with R's formulas and R's numbers, and whole predictive distributions
use_directory_urls: false  # so that the site also opens from a folder

exclude_docs: "*.py"

theme:
  name: material
  font: false  # the default fonts come from the network
  features: [content.code.copy, navigation.footer]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/api/fence_examples.py]
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_options: {warnings: false}
            docstring_section_style: list

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Home: index.md
  - from-r.md
  - Lessons:
      - lessons/1-least-squares.md
      - lessons/2-simple.md
      - lessons/3-simulate.md
      - lessons/4-overfitting.md
      - lessons/5-beyond.md
  - Models:
      - formulas.md
      - lm.md
      - glm.md
      - rq.md
      - loess.md
      - variance.md
      - distreg.md
      - groups.md
  - Results:
      - distributions.md
      - inference.md
      - validation.md
      - plots.md
      - explore.md
      - report.md
      - saving.md
  - Data and tools:
      - files.md
      - describe.md
      - simulation.md
      - cli.md
      - sklearn.md
      - scale.md
  - About:
      - differences.md
      - benchmarks.md
      - internals.md
  - API reference:
      - api/models.md
      - api/fits.md
      - api/inference.md
      - api/data.md
      - api/dist.md
      - api/plot.md
